"""Letter Grid's cards, labels and squares, and the actions that name them."""

from itertools import permutations

from matrio_env.compiler.bits import set_of
from matrio_env.compiler.record import table
from matrio_env.core.actions import ActionBlock, Actions, Names

PLAYERS = 2
DECK_SIZE = 6
SQUARE_COUNT = 9
ALL_SQUARES = set_of(range(SQUARE_COUNT))
NO_CARD = -1
# Every round stays in the state for the history encoder, and a state must stay under 2 KB.
MAX_ROUNDS = 40
MAX_INVENTORY = 64

_LETTER_SETS = ("A", "B", "C", "AB", "AC", "BC", "ABC")
_KINDS = [(number, letters) for number in range(1, 10) for letters in _LETTER_SETS]
CARDS = Names("card", [f"{number}{letters}" for number, letters in _KINDS])
KIND_COUNT = len(CARDS)
NUMBER = table([number for number, _ in _KINDS])
BEARS = table([[letter in letters for letter in "ABC"] for _, letters in _KINDS])
POINTS = table([[number * (1 + (each in letters)) for each in "ABC"] for number, letters in _KINDS])

# The small games give each player the first few of these, face up.
OPEN_DECK = table([CARDS.parse(name) for name in ("6A", "4B", "3C")])

LABELS = Names("labelling", ["".join(order) for order in permutations("ABC")])
LABELLING_COUNT = len(LABELS)
LETTER_AT = table(list(permutations(range(3))))

SQUARES = Names("square", [f"r{row}c{column}" for row in "123" for column in "123"])
SQUARE_PLACES = tuple(divmod(square, 3) for square in range(SQUARE_COUNT))
# The six ways in which three squares can count: one in each row and each column.
PATTERNS = table(
    [[3 * row + column for row, column in enumerate(order)] for order in LETTER_AT.tolist()]
)

CHALLENGER, CHALLENGED = range(2)
# By role: from the challenger's frame to the player's own, and equally back.
FRAME = table([range(SQUARE_COUNT), [6, 7, 8, 3, 4, 5, 0, 1, 2]])
# By role, labelling and square in the challenger's frame: the letter that the player gave it.
LETTER_OF = table(
    [
        [[order[column] for _, column in SQUARE_PLACES] for order in LETTER_AT.tolist()],
        [[order[2 - row] for row, _ in SQUARE_PLACES] for order in LETTER_AT.tolist()],
    ]
)
# By role, labelling and letter: the line that the player gave it, in the player's own frame.
LINE_OF = table(
    [
        [
            [line << step * order.index(letter) for letter in range(3)]
            for order in LETTER_AT.tolist()
        ]
        for line, step in ((0o111, 1), (0o007, 3))
    ]
)

ACTIONS = Actions(
    ActionBlock("card", CARDS.names, "Add this card to your deck, or pick it to be placed."),
    ActionBlock("labels", LABELS.names, "Label your columns from the left, or rows from your top."),
    ActionBlock("square", SQUARES.names, "Put the picked card here. Row 1 is your own top row."),
)
FIRST_CARD = ACTIONS.first("card")
FIRST_LABELS = ACTIONS.first("labels")
FIRST_SQUARE = ACTIONS.first("square")
