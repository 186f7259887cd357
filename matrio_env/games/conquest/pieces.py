"""Matrix Conquest's squares, cards and factions, and the actions that name them."""

from collections.abc import Iterable

import numpy as np

from matrio_env.compiler.bits import set_of
from matrio_env.compiler.record import table
from matrio_env.core.actions import ActionBlock, Actions, Names

PLAYERS = 4
TOKENS = 64
FIRST_AGENTS = 4
FACTIONS = Names("faction", ["architect", "smith", "merovingian", "zion"])
ARCHITECT, SMITH, MEROVINGIAN, ZION = range(len(FACTIONS))

SQUARES = Names("square", [file + rank for rank in "12345678" for file in "abcdefgh"])
SQUARE_COUNT = len(SQUARES)
NOWHERE = -1
SQUARE_PLACES = tuple((7 - square // 8, square % 8) for square in range(SQUARE_COUNT))
CORNERS = table([SQUARES.parse(name) for name in ("a1", "a8", "h8", "h1")])
FIRST_RANK, A_FILE = set_of(range(8)), set_of(range(0, 64, 8))
RISING_DIAGONAL, FALLING_DIAGONAL = set_of(range(0, 64, 9)), set_of(range(7, 57, 7))

LONGEST_ROLL = 6
_LENGTHS = range(1, LONGEST_ROLL + 1)


def _at_distance(square: int, length: int) -> int:
    rank, file = divmod(square, 8)
    steps = (-length, 0, length)
    return set_of(
        8 * (rank + up) + file + right
        for up in steps
        for right in steps
        if (up or right) and 0 <= rank + up < 8 and 0 <= file + right < 8
    )


# By square and length: where a straight move ends.
AT_DISTANCE = table([[_at_distance(square, n) for n in range(7)] for square in range(SQUARE_COUNT)])
# By square and a set of lengths (halved, as no roll is 0): where one of those moves ends.
REACH = table(
    np.bitwise_or.reduce(
        np.array(AT_DISTANCE)[:, None, 1:] * (np.arange(64)[:, None] >> np.arange(6) & 1), axis=2
    )
)
# By length: the squares that have such a move.
CAN_START = table(
    [set_of(square for square in range(SQUARE_COUNT) if AT_DISTANCE[square, n]) for n in range(7)]
)

_RANKS = ("A", *map(str, range(2, 11)), "J", "Q", "K")
RANK_COUNT = len(_RANKS)
CARDS = Names("card", [rank + suit for suit in "SDCH" for rank in _RANKS])
CARD_COUNT = len(CARDS)
ALL_CARDS = set_of(range(CARD_COUNT))
# By card: the four of its rank.
SAME_RANK = table(
    [set_of(range(card % RANK_COUNT, CARD_COUNT, RANK_COUNT)) for card in range(CARD_COUNT)]
)
KINGS = int(SAME_RANK[CARDS.parse("KS")])
FIGHT_CARDS = int(SAME_RANK[CARDS.parse("6S")] | SAME_RANK[CARDS.parse("QS")])

_STRAIGHTS = [
    [RANK_COUNT * suit + (low + step) % RANK_COUNT for step in range(5)]
    for suit in range(4)
    for low in range(10)
]
STRAIGHT_COUNT = len(_STRAIGHTS)
STRAIGHTS = table([set_of(cards) for cards in _STRAIGHTS])
# By card: the set of straight flushes that it is part of.
STRAIGHTS_WITH = table(
    [
        set_of(index for index, cards in enumerate(_STRAIGHTS) if card in cards)
        for card in range(CARD_COUNT)
    ]
)


def _block(name: str, choices: Iterable[object], meaning: str) -> ActionBlock:
    return ActionBlock(name, [f"{name} {choice}" for choice in choices], meaning)


def _single(name: str, meaning: str) -> ActionBlock:
    return ActionBlock(name, [name], meaning)


ACTIONS = Actions(
    _block("recruit", SQUARES.names, "Add an agent here."),
    _block("from", SQUARES.names, "Start a move here."),
    _block("to", SQUARES.names, "End the move here, which spends a roll of that length."),
    _block("move", range(1, TOKENS + 1), "This many agents set out."),
    _block("escape", SQUARES.names, "Zion: one escaping agent goes here."),
    _block("sacrifice", SQUARES.names, "Zion: give up an agent here to draw a card."),
    ActionBlock("card", CARDS.names, "Play, discard or keep this card, as the stage requires."),
    _block("owner", ["+0", "+1", "+2", "+3"], "Merovingian: move this seat's agents. +0 is you."),
    _block("drop", range(1, LONGEST_ROLL), "Leave one agent this many squares along the way."),
    _single("draw", "Draw from the deck."),
    _single("take", "Take the top discard."),
    _single("peek", "Zion: discard the card that you pick next, to see seven of the deck."),
    _single("pair", "Smith: discard the two cards that you pick next, to draw three."),
    _single("trio", "Discard the three cards that you pick next, to draw three."),
    _block(
        "revolution",
        [f"{CARDS[cards[0]]}-{CARDS[cards[-1]]}" for cards in _STRAIGHTS],
        "Play this straight flush.",
    ),
    _block("target", ["+1", "+2", "+3"], "Overthrow, or look at, the player so many seats on."),
    _block("plan", _LENGTHS, "Architect: name a roll for the next turn."),
    ActionBlock("faction", FACTIONS.names, "Pick this faction."),
    _single("pass", "Play no card, drop no more agents, or end the phase."),
)
(
    FIRST_RECRUIT,
    FIRST_FROM,
    FIRST_TO,
    FIRST_MOVE,
    FIRST_ESCAPE,
    FIRST_SACRIFICE,
    FIRST_CARD,
    FIRST_OWNER,
    FIRST_DROP,
    DRAW,
    TAKE,
    PEEK,
    PAIR,
    TRIO,
    FIRST_REVOLUTION,
    FIRST_TARGET,
    FIRST_PLAN,
    FIRST_FACTION,
    PASS,
) = (actions.start for actions in ACTIONS.ranges.values())
