"""Matches: one policy against another, in every seat of the same deals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from matrio_env.baselines.intervals import Interval, Moments
from matrio_env.baselines.loading import PolicyLike, load_policy
from matrio_env.baselines.tables import Tables
from matrio_env.core import engine
from matrio_env.core.errors import whole_number
from matrio_env.core.jit import kernel
from matrio_env.core.record import Array
from matrio_env.variant import Variant


@dataclass
class MatchResult:
    games: int
    win_rate: float
    ci95: Interval
    fair_share: float


def evaluate(
    game: str,
    policy: PolicyLike,
    against: PolicyLike = "random",
    *,
    games: int = 1000,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> MatchResult:
    variant = Variant(game, options or {})
    players, seed = variant.game.players, whole_number("seed", seed, 0, 2**32 - 1)
    deals = -(-whole_number("games", games, 1, 10**12) // players)
    policies = [load_policy(policy, game), load_policy(against, game)]
    wins = Moments()
    for first in range(0, deals, 256):
        seeds = np.arange(first, min(first + 256, deals), dtype=np.uint64) + np.uint64(seed << 32)
        tables = Tables(variant, len(seeds) * players, policies)
        seats = np.tile(np.arange(players), len(seeds))
        tables.seating[:] = np.arange(players) != seats[:, None]
        tables.deal(np.arange(len(seats)), seeds.repeat(players), seats)
        tables.play_policies()
        shares = np.empty(len(seats))
        _write_shares(tables.states, seats, shares)
        wins += Moments.of(shares.reshape(-1, players).mean(axis=1))
        if progress:
            progress(wins.count * players, deals * players)
    return MatchResult(wins.count * players, wins.mean, wins.share_interval(), 1 / players)


@kernel
def _write_shares(states: Array, seats: Array, shares: Array) -> None:
    for row in range(len(states)):
        shares[row] = engine.win_share(states[row], seats[row])
