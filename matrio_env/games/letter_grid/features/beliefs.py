"""What a Letter Grid player's placements say of its labels, and what hangs on them.

There are six labellings that a player may have. Each is weighted by how well it explains the
placements, under a model of how often that player bluffs.
"""

import math

import numpy as np

from matrio_env.compiler.bits import BitSet, members, only
from matrio_env.compiler.jit import jit
from matrio_env.games.letter_grid.pieces import (
    ALL_SQUARES,
    BEARS,
    LETTER_OF,
    NUMBER,
)
from matrio_env.games.letter_grid.rules import State, placer_of, role_of

# The last bluffs with its small cards, and seldom with its large ones.
PLAIN, BLUFFING, GUARDED = range(3)
# By model and card: how much less likely it is to go where it would not be doubled.
_BLUFF_ODDS = np.stack(np.broadcast_arrays(0.03, 0.4, np.exp(-0.25 * np.array(NUMBER))))
_LARGEST_LEAD = 3 * 18
_PROSPECT = np.fromfunction(
    np.vectorize(
        lambda unsettled, held, lead: math.tanh(
            (lead - _LARGEST_LEAD + 0.3 * held - 0.45) / (0.1 + 9 * unsettled)
        )
    ),
    (4, 4, 2 * _LARGEST_LEAD + 1),
)

Belief = tuple[float, ...]


@jit
def prospect(unsettled: int, held: int, lead: int) -> float:
    """From -1 to 1, by the counting squares that are empty, those held, and the lead on them."""
    return float(_PROSPECT[unsettled, held, lead + _LARGEST_LEAD])


@jit
def placing_chance(
    role: int, labelling: int, card: int, square: int, empty: BitSet, model: int
) -> float:
    total, odds = 0.0, float(_BLUFF_ODDS[model, card])
    for other in members(empty):
        total += 1.0 if BEARS[card, LETTER_OF[role, labelling, other]] else odds
    return (1.0 if BEARS[card, LETTER_OF[role, labelling, square]] else odds) / total


@jit
def _likelihood(state: State, placer: int, labelling: int, model: int) -> float:
    index, empty, likelihood = state.this_round, ALL_SQUARES, 1.0
    role = role_of(placer, index)
    for turn in range(state.placed):
        card, square = state.placed_cards[index, turn], state.placed_squares[index, turn]
        if placer_of(state, index, turn) == placer:
            likelihood *= placing_chance(role, labelling, card, square, empty, model)
        empty &= ~only(square)
    return likelihood


@jit
def belief_in(state: State, placer: int, model: int) -> Belief:
    """The chance of each labelling for `placer`, from the board alone."""
    a, b = _likelihood(state, placer, 0, model), _likelihood(state, placer, 1, model)
    c, d = _likelihood(state, placer, 2, model), _likelihood(state, placer, 3, model)
    e, f = _likelihood(state, placer, 4, model), _likelihood(state, placer, 5, model)
    total = a + b + c + d + e + f
    return a / total, b / total, c / total, d / total, e / total, f / total
