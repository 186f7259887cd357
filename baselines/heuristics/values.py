"""What each game's script knows of a position's value."""

import numpy as np

from matrio_env.baselines.heuristics import letter_grid
from matrio_env.compiler.jit import kernel
from matrio_env.core.verbs import potential, progress
from matrio_env.encoders.moves import Moves
from matrio_env.envs.batch import GameBatch

# For a game of several `rounds`: what the value of one round means for the match.
MATCH_VALUES = {"letter_grid_v0": letter_grid.match_values}


def potentials_of(batch: GameBatch, rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """The potentials that a learner with the batch's encoder is shaped by."""
    # The other encoders have a script to point the way, and networks that were trained without it.
    with_progress = isinstance(batch.encoding, Moves)
    potentials = np.empty(len(rows))
    batch.apply(_write_potentials, rows, seats, with_progress, potentials)
    return potentials


@kernel
def _write_potentials(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, with_progress: bool, out: np.ndarray
) -> None:
    for index in range(len(rows)):
        state, seat = states[rows[index]], seats[index]
        out[index] = potential(state, seat) + with_progress * progress(state, seat)
