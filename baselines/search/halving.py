"""Sequential halving: spending a search's budget on the actions that are still in the running."""

import math
import time
from collections.abc import Iterator

import numpy as np


class SequentialHalving:
    """One decision's remaining actions, and their rewards so far. The favourite comes first."""

    def __init__(
        self,
        root: np.ndarray,
        row: int,
        seed: np.uint64,
        actions: np.ndarray,
        handicaps: np.ndarray,
        caution: float,
    ) -> None:
        """An action's mean reward counts for so much less as its handicap."""
        self.row, self.seed, self.actions = row, seed, actions
        self.seat, self.players = int(root["player"]), int(root["players"])
        self.worlds = 0
        self._handicaps, self._caution = handicaps, caution
        self._rewards = np.zeros((len(actions), self.players))
        self._squared_leads = np.zeros(len(actions))

    @property
    def choice(self) -> int:
        return int(self.actions[0])

    @property
    def values(self) -> np.ndarray:
        values: np.ndarray = self._rewards[0] / self.worlds
        return values

    def add(self, rewards: np.ndarray) -> None:
        """(worlds, actions, players)"""
        self.worlds += len(rewards)
        self._rewards += np.add.reduce(rewards)
        if self._caution:
            own = rewards[:, :, self.seat]
            self._squared_leads += ((own - own[:, :1]) ** 2).sum(axis=0)

    def rounds(self, simulations: int, seconds: float | None, step: int) -> Iterator[int]:
        """Yields how many more worlds to `add`, until one action is left."""
        started, spent = time.perf_counter(), 0
        rounds = max(math.ceil(math.log2(len(self.actions))), 1)
        for done in range(1, rounds + 1):
            arms = len(self.actions)
            if seconds:
                yield step
                while time.perf_counter() < started + seconds * done / rounds:
                    yield step * (1 + self.worlds // 8)
            else:
                worlds = max((simulations * done // rounds - spent) // arms, int(done == 1))
                yield worlds
                spent += worlds * arms
            self._keep(max(-(-arms // 2), 2) if done < rounds else 1)

    def _keep(self, size: int) -> None:
        """Keep the best actions. With caution, the favourite stays to the last comparison."""
        leads = self._rewards[:, self.seat] - self._rewards[0, self.seat]
        if self._caution and size == 1:
            spread = np.maximum(self._squared_leads - leads**2 / self.worlds, 0)
            leads -= self._caution * np.sqrt(spread)
        elif self._caution:
            leads[0] = np.inf
        kept = (self.worlds * self._handicaps - leads).argsort(kind="stable")[:size]
        self.actions, self._rewards = self.actions[kept], self._rewards.take(kept, axis=0)
        self._handicaps, self._squared_leads = self._handicaps[kept], self._squared_leads[kept]


Wanted = list[tuple[SequentialHalving, int]]
"""Halvings, and how many more worlds each wants."""
