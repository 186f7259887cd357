"""Potential-based reward shaping (Ng, Harada and Russell, 1999)."""

import numpy as np

from matrio_env.baselines.heuristics.values import potentials_of
from matrio_env.core.errors import InputError, real_number
from matrio_env.core.game import Game
from matrio_env.core.verbs import potential
from matrio_env.envs.batch import GameBatch

MAX_WEIGHT = 1000


class Shaping:
    """Pays a seat gamma × (its potential now) − (its potential when it was last paid)."""

    def __init__(self, game: Game, games: int, weight: float, gamma: float | None) -> None:
        self.weight = real_number("shaping", weight, 0, MAX_WEIGHT)
        self._gamma = 1.0 if gamma is None else real_number("gamma", gamma, 0, 1)
        if self.weight and gamma is None:
            raise InputError("Shaping needs gamma, the discount that the learner trains with.")
        if self.weight and not potential.is_defined(game.state.dtype):
            raise InputError(f"{game.title} has no potential to shape rewards with.")
        self._last = np.zeros((games, game.players))

    def pay(
        self, batch: GameBatch, rows: np.ndarray, seats: np.ndarray, terminated: np.ndarray
    ) -> np.ndarray:
        """A `terminated` seat has no potential. A truncated one keeps its own, for bootstrapping.

        At a seat's first decision the result means nothing, and is to be dropped.
        """
        now = np.where(terminated, 0.0, self.weight * potentials_of(batch, rows, seats))
        rewards: np.ndarray = self._gamma * now - self._last[rows, seats]
        self._last[rows, seats] = now
        return rewards
