"""Who sits in the seats that the learner does not."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from matrio_env.baselines.loading import PolicyLike, load_policy
from matrio_env.baselines.policy import Policy
from matrio_env.baselines.tables import CALLER, Tables
from matrio_env.core.chance import next_bits
from matrio_env.core.errors import InputError, brief, real_number
from matrio_env.core.game import Game
from matrio_env.core.jit import kernel
from matrio_env.core.record import Array

Pool = PolicyLike | Mapping[Any, float]
"""A policy or its name, or a dict from those to weights."""
Opponents = Pool | Sequence[Pool | None]


class Lineup:
    """The chance of each policy in each seat, wherever the learner sits."""

    def __init__(self, opponents: Opponents, game: Game, learner_seats: Sequence[int]) -> None:
        pools = {
            (learner, seat): _weights(_pool_of(opponents, game, learner, seat))
            for learner in learner_seats
            for seat in range(game.players)
            if seat != learner
        }
        named = list(dict.fromkeys(policy for pool in pools.values() for policy in pool))
        self._policies = [load_policy(policy, game.name) for policy in named]
        self._weights = np.zeros((game.players, game.players, len(named)))
        for place, pool in pools.items():
            self._weights[place] = [pool.get(policy, 0.0) for policy in named]

    def install(self, tables: Tables) -> None:
        """Give `tables` these policies first. Of its others, keep those that are still seated."""
        policies = list(self._policies)
        seating = tables.seating.copy()
        for index in np.unique(seating[seating != CALLER]):
            if tables.policies[index] not in policies:
                policies.append(tables.policies[index])
            tables.seating[seating == index] = policies.index(tables.policies[index])
        tables.policies = policies

    def seat(self, tables: Tables, rows: Array, learners: Array, dice: Array) -> None:
        """Draw the opponents of the next game in each of `rows`."""
        _draw_seating(rows, learners, dice, self._weights, tables.seating)


def _pool_of(opponents: Opponents, game: Game, learner: int, seat: int) -> object:
    if not isinstance(opponents, list | tuple):
        return opponents
    if len(opponents) not in (game.players - 1, game.players):
        raise InputError(
            f"A list of opponents for {game.title} has {game.players} entries, one for each seat, "
            f"or {game.players - 1}, for the other seats in order. This one has {len(opponents)}."
        )
    return opponents[seat - (len(opponents) < game.players and seat > learner)]


def _weights(pool: object) -> dict[PolicyLike, float]:
    weights = {}
    for policy, weight in pool.items() if isinstance(pool, Mapping) else [(pool, 1.0)]:
        if not isinstance(policy, str | Policy):
            raise InputError(
                "An opponent is a policy, a policy's name, or a dict from those to weights, "
                f"not {brief(policy)}."
            )
        weights[policy] = real_number("An opponent's weight", weight, 0, sys.float_info.max)
    if not any(weights.values()):
        raise InputError("A pool of opponents needs at least one with a weight above 0.")
    return {policy: weight / max(weights.values()) for policy, weight in weights.items()}


@kernel
def _draw_seating(
    rows: Array, learners: Array, dice: Array, weights: Array, seating: Array
) -> None:
    for row in rows:
        for seat in range(seating.shape[1]):
            # The learner's own seat has no weights, so it stays the caller's.
            pool, seating[row, seat], total = weights[learners[row], seat], CALLER, 0.0
            for weight in pool:
                total += weight
            rest = total * (next_bits(dice[row]) >> np.uint64(11)) / 2.0**53
            for policy in range(len(pool)):
                if pool[policy] > 0 and rest >= 0:
                    rest, seating[row, seat] = rest - pool[policy], policy
