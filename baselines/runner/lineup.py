"""Who sits in the seats that a learner, or an evaluated policy, does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.mixtures import checked_weights
from matrio_env.baselines.runner.runner import CALLER
from matrio_env.compiler.jit import kernel
from matrio_env.core.chance import uniform, weighted
from matrio_env.core.errors import InputError, located
from matrio_env.games.variant import Variant

__all__ = ["Opponents"]


@dataclass(frozen=True)
class Pairs:
    """A pool as pairs, for loaded policies, which may not be fit to be a dict's keys."""

    pairs: Sequence[tuple[PolicyLike, float]]

    def items(self) -> Sequence[tuple[PolicyLike, float]]:
        return self.pairs


Pool = PolicyLike | Pairs
Opponents = Pool | Sequence[Pool | None]
LEARNER: Any = object()
"""In a pool: the learner itself, so that the caller plays that seat too."""


class Lineup:
    """The probability of each policy in each seat, wherever the learner sits."""

    def __init__(
        self,
        opponents: Opponents,
        variant: Variant,
        learner_seats: Sequence[int],
        seed: int | None = None,
    ) -> None:
        players = variant.game.players
        is_list = isinstance(opponents, list | tuple)
        entries: Sequence[Any] = opponents if is_list else [opponents]  # type: ignore[assignment]
        if is_list and len(entries) not in (players - 1, players):
            raise InputError(
                f"A list of opponents for {variant.game.title} has {players} entries, one for each "
                f"seat, or {players - 1}, for the other seats in order. "
                f"This one has {len(entries)}."
            )
        places = {
            (learner, seat): seat - (len(entries) < players and seat > learner) if is_list else 0
            for learner in learner_seats
            for seat in range(players)
            if seat != learner
        }
        pools = {entry: _weights(entries[entry]) for entry in places.values()}
        named: list[PolicyLike] = []
        for pool in pools.values():
            named += [policy for policy, _ in pool if policy not in named]
        others = [policy for policy in named if policy is not LEARNER]
        with located("An opponent" * (is_list or isinstance(opponents, Mapping))):
            self.policies = [load_policy(policy, variant.name, seed) for policy in others]
        self.pools = [
            [(self.policies[others.index(p)], weight) for p, weight in pools[entry] if p in others]
            for entry in sorted(pools)
        ]
        """Each entry that is used, as its policies with their weights."""
        self._seated = np.array([others.index(p) if p in others else CALLER for p in named])
        self._weights = np.zeros((players, players, len(named)))
        for place, entry in places.items():
            heaviest = max(weight for _, weight in pools[entry])
            for policy, weight in pools[entry]:
                self._weights[(*place, named.index(policy))] += weight / heaviest

    def seat(
        self, seating: np.ndarray, rows: np.ndarray, learners: np.ndarray, generators: np.ndarray
    ) -> None:
        """Draw the opponents of the next game in each of `rows`. The learner's seat is CALLER."""
        _draw_seating(rows, learners, generators, self._weights, self._seated, seating)

    def seat_alike(
        self, seating: np.ndarray, rows: np.ndarray, learners: np.ndarray, draws: np.ndarray
    ) -> None:
        """As `seat`, with one number from [0, 1) for all the other seats of a game.

        `learners` and `draws` have an entry for each of `rows`.
        """
        _seat_alike(rows, learners, draws, self._weights, self._seated, seating)


def _weights(pool: Any) -> list[tuple[PolicyLike, float]]:
    return checked_weights(pool.items() if isinstance(pool, Mapping | Pairs) else [(pool, 1.0)])


@kernel
def _draw_seating(
    rows: np.ndarray,
    learners: np.ndarray,
    generators: np.ndarray,
    weights: np.ndarray,
    seated: np.ndarray,
    seating: np.ndarray,
) -> None:
    for row in rows:
        for seat in range(seating.shape[1]):
            policy = weighted(weights[learners[row], seat], uniform(generators[row]))
            seating[row, seat] = CALLER if seat == learners[row] else seated[policy]


@kernel
def _seat_alike(
    rows: np.ndarray,
    learners: np.ndarray,
    draws: np.ndarray,
    weights: np.ndarray,
    seated: np.ndarray,
    seating: np.ndarray,
) -> None:
    for index, learner in enumerate(learners):
        for seat in range(seating.shape[1]):
            policy = weighted(weights[learner, seat], draws[index])
            seating[rows[index], seat] = CALLER if seat == learner else seated[policy]
