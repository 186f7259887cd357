"""What a Letter Grid card is worth to its holder."""

from matrio_env.compiler.bits import BitSet, members, only
from matrio_env.compiler.jit import jit
from matrio_env.games.letter_grid.pieces import POINTS
from matrio_env.games.letter_grid.rules import State, empty_squares, letter_for


@jit
def strength(card: int) -> int:
    """A card's points summed over the three letters."""
    return POINTS[card, 0] + POINTS[card, 1] + POINTS[card, 2]


@jit
def keep_best(best: int, choices: BitSet, merit: int, choice: int) -> tuple[int, BitSet]:
    """The highest merit so far, and the choices that have it."""
    if merit < best:
        return best, choices
    return merit, only(choice) | (choices if merit == best else 0)


@jit
def best_squares(state: State, card: int) -> tuple[int, BitSet]:
    """The most that the mover's `card` could score, and the empty squares where it would."""
    best = squares = 0
    for square in members(empty_squares(state)):
        points = POINTS[card, letter_for(state, state.player, square)]
        best, squares = keep_best(best, squares, points, square)
    return best, squares
