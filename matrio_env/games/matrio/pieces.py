"""MatriO's cards, trays and cells, and the actions that name them."""

from matrio_env.compiler.bits import set_of
from matrio_env.compiler.record import table
from matrio_env.core.actions import ActionBlock, Actions, Names

PLAYERS = 4
HAND_SIZE = 13
SUITS = "SDCH"
NO_CARD = -1

_RANKS = {"A": 1, **{str(number): number for number in range(2, 11)}, "J": 10, "Q": 10, "K": 10}
_VALUES = {
    rank + suit: -value if suit in "DH" else value
    for suit in SUITS
    for rank, value in _RANKS.items()
    if rank + suit not in ("4C", "10D")
} | {"QS": 13, "X1": 0, "X2": 0}

CARDS = Names("card", list(_VALUES))
CARD_COUNT = len(CARDS)
ALL_CARDS = set_of(range(CARD_COUNT))
TWO_OF_CLUBS = CARDS.parse("2C")
JOKERS = set_of(map(CARDS.parse, ("X1", "X2")))
VALUE = table(list(_VALUES.values()))
SUIT = table([SUITS.find(name[-1]) for name in CARDS.names])
OF_SUIT = table([set_of(c for c in range(CARD_COUNT) if SUIT[c] == suit) for suit in range(4)])

LINES = ("r1", "r2", "r3", "c1", "c2", "c3")
TRAYS = Names("tray", [line + suit for line in LINES for suit in SUITS])
TRAY_COUNT = len(TRAYS)
ALL_TRAYS = set_of(range(TRAY_COUNT))
TRAYS_OF_SUIT = table([set_of(range(suit, TRAY_COUNT, 4)) for suit in range(4)])

CELL_COUNT = 9
ALL_CELLS = set_of(range(CELL_COUNT))
ROW_TRAY = table([[4 * (cell // 3) + suit for suit in range(4)] for cell in range(CELL_COUNT)])
COLUMN_TRAY = table(
    [[12 + 4 * (cell % 3) + suit for suit in range(4)] for cell in range(CELL_COUNT)]
)
_EIGHT_TRAYS = [
    row + column for row, column in zip(ROW_TRAY.tolist(), COLUMN_TRAY.tolist(), strict=True)
]
TRAYS_OF_CELL = table([set_of(trays) for trays in _EIGHT_TRAYS])

# A tray's line crosses three others: the cell at each crossing, and the tray that it multiplies.
_CROSSINGS = [
    [
        (cell, trays[trays.index(tray) ^ 4])
        for cell, trays in enumerate(_EIGHT_TRAYS)
        if tray in trays
    ]
    for tray in range(TRAY_COUNT)
]
CROSSING_CELL = table([[cell for cell, _ in crossings] for crossings in _CROSSINGS])
PARTNER_TRAY = table([[partner for _, partner in crossings] for crossings in _CROSSINGS])

# Rows and columns on the table, which is seven cards high and wide.
TRAY_PLACES = (
    *((4 + row, suit) for row in range(3) for suit in range(4)),
    *((suit, 4 + column) for column in range(3) for suit in range(4)),
)
CELL_PLACES = tuple((4 + cell // 3, 4 + cell % 3) for cell in range(CELL_COUNT))

ACTIONS = Actions(
    ActionBlock("card", CARDS.names, "Pick a card from your hand."),
    ActionBlock("tray", TRAYS.names, "Put the picked card on this tray."),
)
FIRST_CARD = ACTIONS.first("card")
FIRST_TRAY = ACTIONS.first("tray")
