"""Ratings from a league's matches, by Luce's choice model.

Each seat wins in proportion to its policy's strength. So one policy among n - 1 copies of another
wins at odds of (its strength) to (n - 1) × (theirs), and ratings mean the same at any table size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matrio_env.baselines.arena.intervals import Interval
from matrio_env.baselines.arena.results import MatchResult
from matrio_env.compiler.record import Array
from matrio_env.core.errors import import_extra

_ELO = 400 / math.log(10)
_RESAMPLES = 400
_PRIOR_GAMES = 0.5  # keeps a policy that never loses at a finite rating


@dataclass(frozen=True)
class Rating:
    """On Elo's scale, with the league's mean at 0: 400 more is ten times the strength."""

    policy: str
    rating: float
    ci95: Interval


def rate(names: Sequence[str], matches: Sequence[MatchResult]) -> list[Rating]:
    """Best first. The intervals come from redrawing every match's result."""
    choix = import_extra("choix", "league")
    first = [names.index(match.policy) for match in matches]
    second = [names.index(match.against) for match in matches]
    fair = matches[0].fair_share
    trials = np.array([match.effective_trials for match in matches])
    shares = np.array([match.win_rate for match in matches])
    wins = trials * shares + _PRIOR_GAMES * fair
    losses = trials * (1 - shares) + _PRIOR_GAMES * (1 - fair)

    def fit(won: Array) -> Array:
        beats = np.zeros((len(names), len(names)))
        np.add.at(beats, (first, second), (wins + losses) * won)
        np.add.at(beats, (second, first), (wins + losses) * (1 - won) * fair / (1 - fair))
        ratings: Array = _ELO * choix.ilsr_pairwise_dense(beats, max_iter=10_000, tol=1e-6)
        return ratings

    redrawn = np.random.default_rng(0).beta(wins, losses, (_RESAMPLES, len(matches)))
    lows, highs = np.percentile([fit(won) for won in redrawn.clip(1e-7, 1 - 1e-7)], [2.5, 97.5], 0)
    ratings = [
        Rating(name, float(rating), (float(min(low, rating)), float(max(high, rating))))
        for name, rating, low, high in zip(
            names, fit(wins / (wins + losses)), lows, highs, strict=True
        )
    ]
    return sorted(ratings, key=lambda each: -each.rating)
