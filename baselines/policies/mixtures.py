"""A mixture of policies as one policy."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from matrio_env.baselines.policies.asking import checked_opinion
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.scripted import described
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, real_number
from matrio_env.envs.indices import action_array

Member = TypeVar("Member")


def checked_weights(pairs: Iterable[tuple[Member, Any]]) -> list[tuple[Member, float]]:
    weights = [
        (member, real_number("A weight in a pool", weight, 0, sys.float_info.max))
        for member, weight in pairs
    ]
    if not any(weight for _, weight in weights):
        raise InputError("A pool needs at least one policy with a weight above 0.")
    return weights


def name_of(pool: Sequence[tuple[Policy, float]]) -> str:
    return ", ".join(f"{policy.name}: {weight:g}" for policy, weight in pool).join("{}")


def settings_of(pool: Sequence[tuple[Policy, float]]) -> list[dict[str, Any]]:
    return [
        {"name": policy.name, "weight": weight, "policy": described(policy)}
        for policy, weight in pool
    ]


class Mixture(Policy):
    """Each seat draws one member at its first pick, and keeps it for the game.

    Its memory is the drawn member's number, counted from 1, and then each member's own memory.
    """

    def __init__(
        self, pool: Sequence[tuple[Policy, float]], game: str, seed: int | None = None
    ) -> None:
        self._pool = [(member, weight) for member, weight in checked_weights(pool) if weight]
        super().__init__(game, seed, name_of(self._pool))
        self.members, weights = zip(*self._pool, strict=True)
        self.shares = np.divide(weights, max(weights))
        self.shares /= self.shares.sum()
        self._starts = np.cumsum([1, *(member.memory_size for member in self.members)])
        self.memory_size = int(self._starts[-1])
        self.deals_at_once = min(member.deals_at_once for member in self.members)
        self.values_are_wins = all(member.values_are_wins for member in self.members)

    @property
    def settings(self) -> dict[str, Any]:
        return {"members": settings_of(self._pool)}

    def choose(self, turns: Turns) -> np.ndarray:
        drawn, actions = turns.memory[:, 0], np.empty(len(turns), np.int64)
        if len(rows := np.flatnonzero(drawn == 0)):
            # Only these rows draw, since a language model knows a half-made move by its stream.
            with self._shown_to(0, turns, rows) as own:
                drawn[rows] = 1 + own.sample(np.tile(self.shares, (len(rows), 1)))
        for index, member in enumerate(self.members):
            if len(rows := np.flatnonzero(drawn == index + 1)):
                with self._shown_to(index, turns, rows) as own:
                    actions[rows] = action_array(member.choose(own), len(rows))
        return actions

    def weigh(self, turns: Turns) -> Opinion:
        """The drawn member's opinion. A seat that has drawn none gets their mean, as a guess."""
        drawn, exact = turns.memory[:, :1], bool(turns.memory[:, 0].all())
        shares = np.where(drawn, drawn == 1 + np.arange(len(self.members)), self.shares)
        probabilities, values = np.zeros(turns.action_mask.shape), np.zeros(len(turns))
        for index, member in enumerate(self.members):
            if len(rows := np.flatnonzero(shares[:, index])):
                with self._shown_to(index, turns, rows) as own:
                    found, share = checked_opinion(member, own), shares[rows, index]
                probabilities[rows] += share[:, None] * found.probabilities
                values[rows] += share * (np.nan if found.values is None else found.values)
                exact &= found.exact
        return Opinion(probabilities, None if np.isnan(values).any() else values, exact)

    def _shown_to(
        self, index: int, turns: Turns, rows: np.ndarray
    ) -> AbstractContextManager[Turns]:
        encoding = self.members[index].encoding_for(turns.variant)
        return turns.part(rows, encoding, slice(*self._starts[index : index + 2]))
