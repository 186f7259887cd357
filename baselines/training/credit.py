"""Credit for turn-based play: each seat's decisions form a chain of their own."""

import numpy as np

from matrio_env.core.jit import kernel
from matrio_env.core.record import Array

_NONE = -1


class Ledger:
    """Links each decision to the same seat's next one, however many others come between."""

    def __init__(self, envs: int, players: int, room: int) -> None:
        self.size = 0
        self._latest = np.full((envs, players), _NONE)
        self._following = np.full(room, _NONE)
        self._is_last = np.zeros(room, np.bool_)
        self._values, self._potentials = np.zeros(room), np.zeros(room)
        self._payoffs, self._final_values = np.zeros(room), np.zeros(room)

    def add(self, rows: Array, seats: Array, values: Array, potentials: Array) -> None:
        """Note one decision in each of `rows`."""
        added = np.arange(self.size, self.size + len(rows))
        earlier = self._latest[rows, seats]
        self._following[earlier[earlier != _NONE]] = added[earlier != _NONE]
        self._latest[rows, seats] = added
        self._values[added], self._potentials[added] = values, potentials
        self.size += len(rows)

    def open_chains(self) -> Array:
        """(envs, players): the seats whose last decision awaits its outcome."""
        is_open: Array = self._latest != _NONE
        return is_open

    def close(self, rows: Array, seats: Array, payoffs: Array, final_values: Array) -> None:
        """End these seats' chains. `final_values` are 0, except where a game was cut short."""
        last = self._latest[rows, seats]
        self._is_last[last] = True
        self._payoffs[last], self._final_values[last] = payoffs, final_values
        self._latest[rows, seats] = _NONE

    def advantages(self, discount: float, gae_lambda: float) -> tuple[Array, Array, Array]:
        """The decisions whose outcome is known, with their GAE advantages and value targets."""
        following, is_last = self._following[: self.size], self._is_last[: self.size]
        values = self._values[: self.size]
        # Shaping pays the rise in potential, which is the same as adding it to the values.
        worth = values + self._potentials[: self.size]
        next_worth = np.where(is_last, self._final_values[: self.size], worth[following])
        is_known = is_last | (following != _NONE)
        advantages = (self._payoffs[: self.size] + discount * next_worth - worth) * is_known
        _accumulate(advantages, following, discount * gae_lambda)
        known = is_known.nonzero()[0]
        return known, advantages[known], (advantages + values)[known]


@kernel
def _accumulate(errors: Array, following: Array, decay: float) -> None:
    for index in range(len(errors) - 1, -1, -1):
        if following[index] != _NONE:
            errors[index] += decay * errors[following[index]]
