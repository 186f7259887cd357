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

_ELO = 400 / math.log(10)
_RESAMPLES = 1000
_MOST_STEPS, _SETTLED = 200, 1e-6
_LEAST_SHARE = 1e-7
_DOUBTED_TRIALS = 8  # effective trials are estimates, so a short match is trusted less
_PRIOR_GAMES = 0.5  # keeps a policy that never loses at a finite rating


@dataclass(frozen=True)
class Rating:
    """On Elo's scale, with the league's mean at 0: 400 more is ten times the strength."""

    policy: str
    rating: float
    ci95: Interval


def rate(names: Sequence[str], matches: Sequence[MatchResult]) -> list[Rating]:
    """Best first. The intervals come from redrawing every match's result."""
    first = np.array([names.index(match.policy) for match in matches])
    second = np.array([names.index(match.against) for match in matches])
    fair = matches[0].fair_share
    trials = np.array([match.effective_trials for match in matches])
    shares = np.array([match.win_rate for match in matches])

    def with_prior(trials: np.ndarray, games: float) -> tuple[np.ndarray, np.ndarray]:
        return trials * shares + games * fair, trials * (1 - shares) + games * (1 - fair)

    wins, losses = with_prior(trials, _PRIOR_GAMES)
    weights = wins + losses
    fitted = _likeliest(first, second, fair, weights, (wins / weights)[None], np.zeros(len(names)))[
        0
    ]
    # Half a game in each of many matches would add up to evidence that nobody is far ahead.
    spread = with_prior(
        trials**2 / (trials + _DOUBTED_TRIALS), _PRIOR_GAMES * len(names) / len(matches) / 2
    )
    redrawn = np.random.default_rng(0).beta(*spread, (_RESAMPLES, len(matches)))
    redrawn = redrawn.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    refitted = [
        _likeliest(first, second, fair, weights, part, fitted) for part in np.split(redrawn, 10)
    ]
    lows, highs = np.percentile(_ELO * np.concatenate(refitted), [2.5, 97.5], 0)
    ratings = [
        Rating(name, float(rating), (float(min(low, rating)), float(max(high, rating))))
        for name, rating, low, high in zip(names, _ELO * fitted, lows, highs, strict=True)
    ]
    return sorted(ratings, key=lambda each: -each.rating)


def _likeliest(
    first: np.ndarray,
    second: np.ndarray,
    fair: float,
    trials: np.ndarray,
    shares: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """Log-strengths with mean 0 for each row of `shares`, (rows, matches), by Newton's method.

    The model is a logistic regression whose offset is the log-odds of the fair share.
    """
    size, strengths = len(start), np.tile(start, (len(shares), 1))
    weights, won = np.zeros((size, size)), np.zeros((len(shares), size, size))
    weights[first, second], won[:, first, second] = trials / trials.max(), shares
    for _ in range(_MOST_STEPS):
        logits = strengths[:, :, None] - strengths[:, None] + math.log(fair / (1 - fair))
        expected = (1 + np.tanh(logits / 2)) / 2
        surprise, information = weights * (won - expected), weights * expected * (1 - expected)
        information = information + information.swapaxes(1, 2)
        # Only differences are identified, so without the 1 / size it would be singular.
        hessian = np.eye(size) * (information.sum(axis=2)[:, None] + 1e-14) - information + 1 / size
        gradient = surprise.sum(axis=2) - surprise.sum(axis=1)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        # A full step can overshoot. This share of it always raises the likelihood.
        reach = np.ptp(step, axis=1, keepdims=True) + 1e-12
        strengths += step * np.log1p(reach) / reach
        if reach.max() < _SETTLED:
            break
    centred: np.ndarray = strengths - strengths.mean(axis=1, keepdims=True)
    return centred
