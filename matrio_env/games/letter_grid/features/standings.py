"""How a Letter Grid round stands under each labelling that the other player may have."""

from itertools import permutations

from matrio_env.compiler.bits import BitSet, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import table
from matrio_env.games.letter_grid.pieces import LETTER_OF, POINTS, SQUARE_COUNT
from matrio_env.games.letter_grid.rules import State, empty_squares, letter_for, role_of

Standings = tuple[tuple[BitSet, int], ...]

_ORDERS = list(permutations(range(3)))
# By the first square's letter and line: each labelling's number on the turned board.
TURNED = table(
    [
        [
            [
                _ORDERS.index(tuple((order[(line + step) % 3] - letter) % 3 for step in range(3)))
                for order in _ORDERS
            ]
            for line in range(3)
        ]
        for letter in range(3)
    ]
)


@jit
def their_line(state: State, seat: int, square: int) -> int:
    """Which of the lines that the other labels runs through `square`."""
    return int(LETTER_OF[role_of(1 - seat, state.this_round), 0, square])


@jit
def _standing(state: State, seat: int, labelling: int) -> tuple[BitSet, int]:
    """The three squares that count if the other has this labelling, and the lead on them."""
    role, squares, lead = role_of(1 - seat, state.this_round), 0, 0
    for square in range(SQUARE_COUNT):
        counts = LETTER_OF[role, labelling, square] == letter_for(state, seat, square)
        squares |= only(square) if counts else 0
    for square in members(squares & ~empty_squares(state)):
        worth = POINTS[state.board[square], letter_for(state, seat, square)]
        lead += worth if has(state.squares[seat], square) else -worth
    return squares, lead


@jit
def standings_of(state: State, seat: int) -> Standings:
    a, b, c = _standing(state, seat, 0), _standing(state, seat, 1), _standing(state, seat, 2)
    return a, b, c, _standing(state, seat, 3), _standing(state, seat, 4), _standing(state, seat, 5)
