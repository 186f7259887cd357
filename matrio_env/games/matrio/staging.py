"""Set deals and mid-game positions of MatriO."""

from itertools import chain

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, set_of
from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import InputError
from matrio_env.core.game import Options
from matrio_env.core.positions import (
    read_hands,
    read_list,
    read_mapping,
    read_seat,
    refuse_repeats,
)
from matrio_env.core.state import NOBODY
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    CARDS,
    CELL_COUNT,
    HAND_SIZE,
    PLAYERS,
    SUIT,
    SUITS,
    TRAYS,
    TRAYS_OF_CELL,
    TRAYS_OF_SUIT,
    TWO_OF_CLUBS,
)
from matrio_env.games.matrio.rules import State, claim, hand_of, playable_cards, put

POSITION_KEYS = ("hands", "trays", "owners", "discarded", "to_move", "starter", "picked")


def stage(states: np.ndarray, position: Options) -> None:
    state: State = states[0]
    if "hands" not in position:
        raise InputError("A MatriO position needs 'hands': four lists of card names.")
    hands = read_hands("hands", position["hands"], CARDS, PLAYERS)
    discarded = read_hands("discarded", position.get("discarded", [[]] * PLAYERS), CARDS, PLAYERS)
    trays = read_mapping("trays", position.get("trays", {}), TRAYS)
    tops = {tray: CARDS.parse(card) for tray, card in trays.items() if card is not None}
    refuse_repeats(CARDS, chain(*hands, *discarded, tops.values()))
    unplayed = set_of(chain(*hands, *discarded))
    _check_hand_sizes(hands, ALL_CARDS & ~unplayed, is_deal=not tops)

    for tray, card in tops.items():
        _put(states, card, tray)
    state.seen = ALL_CARDS & ~unplayed
    _claim_cells(states, position.get("owners"))
    for seat in range(PLAYERS):
        if hands[seat] if has(state.out, seat) else discarded[seat]:
            raise InputError(
                f"player_{seat} is {'out' if has(state.out, seat) else 'still in'}, and cards "
                "belong under 'discarded' exactly when their holder owns no cell on a full board."
            )
        state.hands[seat] = set_of(hands[seat] + discarded[seat])
        if count(state.hands[seat]) > HAND_SIZE:
            raise InputError(f"player_{seat} cannot have discarded more than {HAND_SIZE} cards.")
    _check_trays_can_fill(state, unplayed)
    _set_turn(state, position)


def _check_hand_sizes(hands: list[list[int]], unlisted: BitSet, *, is_deal: bool) -> None:
    if is_deal and unlisted:
        missing = " ".join(CARDS[card] for card in members(unlisted))
        raise InputError(f"A deal needs all 52 cards, 13 in each hand. Missing: {missing}.")
    for seat, hand in enumerate(hands):
        if len(hand) > HAND_SIZE:
            raise InputError(f"hands[{seat}] has {len(hand)} cards, but a hand holds {HAND_SIZE}.")


def _claim_cells(states: np.ndarray, owners: object) -> None:
    rows = [[None] * 3] * 3 if owners is None else read_list("owners", owners, 3)
    flat = [owner for row in rows for owner in read_list("each row of owners", row, 3)]
    for cell in range(CELL_COUNT):
        name = f"owners[{cell // 3}][{cell % 3}]"
        if TRAYS_OF_CELL[cell] & ~int(states[0].filled):
            if flat[cell] is not None:
                raise InputError(f"{name} must be None, since its row or column is not full.")
        else:
            owner = read_seat(f"{name}, whose row and column are full,", flat[cell], PLAYERS)
            _claim(states, cell, owner)


def _check_trays_can_fill(state: State, unplayed: BitSet) -> None:
    for suit, letter in enumerate(SUITS):
        empty = count(TRAYS_OF_SUIT[suit] & ~int(state.filled))
        held = sum(SUIT[card] == suit for card in members(unplayed))
        if held < empty:
            raise InputError(
                f"{empty} trays of suit {letter} are empty but the hands hold {held} such cards, "
                "so the board could stay unfinished. Add cards or fill trays."
            )


def _set_turn(state: State, position: Options) -> None:
    holder = next((seat for seat in range(PLAYERS) if has(state.hands[seat], TWO_OF_CLUBS)), NOBODY)
    opener = NOBODY if state.filled else holder
    starter, to_move = position.get("starter"), position.get("to_move")
    state.starter = opener if starter is None else read_seat("starter", starter, PLAYERS)
    state.player = max(opener, 0) if to_move is None else read_seat("to_move", to_move, PLAYERS)
    if (holder != NOBODY and state.starter not in (NOBODY, holder)) or opener not in (
        NOBODY,
        state.player,
    ):
        raise InputError(f"player_{holder} holds 2C, and so must be the one who starts.")
    if not hand_of(state, state.player):
        raise InputError(f"player_{state.player} has no card to play. Set 'to_move' to another.")
    if position.get("picked") is not None:
        state.picked = CARDS.parse(position["picked"])
        if not has(playable_cards(state), state.picked):
            raise InputError(f"player_{state.player} cannot have picked {CARDS[state.picked]}.")


@kernel
def _put(states: np.ndarray, card: int, tray: int) -> None:
    put(states[0], card, tray)


@kernel
def _claim(states: np.ndarray, cell: int, owner: int) -> None:
    claim(states[0], cell, owner)
