"""Means and 95% intervals from running sums, with the deal as the unit of sampling."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]
TAIL = 0.025
"""How often the truth may lie beyond each end of an interval."""
_FIRST_T_QUANTILES = (12.706, 4.303, 3.182, 2.776)
# Poisson's one-sided 95% lower bounds for 0 to 4 events.
_FEWEST_EXPECTED = (0.0, 0.0513, 0.355, 0.818, 1.366)
# Skew costs Student's interval coverage in proportion to 1 / count. This many deals restore it.
_SKEW = 3


def _t_quantile(freedom: int, tail: float = TAIL) -> float:
    """Student's point, to 0.1% at TAIL. SciPy would double the size of the base install."""
    if freedom <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[freedom - 1] * math.pow(TAIL / tail, 1 / freedom)
    z = NormalDist().inv_cdf(1 - tail)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def wilson(share: float, trials: float, freedom: int = 10**9, tail: float = TAIL) -> Interval:
    """With Poisson's bound after very few wins or losses (Brown, Cai and DasGupta, 2001)."""
    pull = _t_quantile(freedom, tail) ** 2 / trials

    def lowest(share: float) -> float:
        half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        fewest = float(np.interp(share * trials, range(5), _FEWEST_EXPECTED, right=math.inf))
        fewest *= math.pow(tail / TAIL, 1 / max(share * trials, 1))
        return max(min((share + pull / 2 - half) / (1 + pull), fewest / trials, share), 0.0)

    return lowest(share), max(1 - lowest(1 - share), share)


def spanning(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


@dataclass
class Moments:
    """The count, sum and sum of squares of a sample."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, sample: np.ndarray) -> "Moments":
        return cls(sample.size, float(sample.sum()), float((sample**2).sum()))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0.0) / max(self.count - 1, 1)

    def interval(self, bound: float) -> Interval:
        """Student's interval for the mean of values from -`bound` to `bound`."""
        if self.count < 2:
            return -bound, bound
        half = _t_quantile(self.count - 1) * math.sqrt(self.variance / self.count)
        return max(self.mean - half, -bound), min(self.mean + half, bound)

    def lead_interval(self, swing: float = 1.0) -> Interval:
        """For differences of shares. Made-up deals at ±`swing` keep ties honest."""
        padded = (self + Moments(2, 0.0, 2 * swing**2)).interval(1.0)
        return spanning(padded, self._with_unseen(-swing, swing))

    def score_interval(self, unit: float) -> Interval:
        """For values without known bounds, in which a game's result counts for about `unit`."""
        half = (self.interval(math.inf)[1] - self.mean) * math.sqrt(1 + _SKEW / self.count)
        unseen = self._with_unseen(self.mean - unit, self.mean + unit)
        return spanning((self.mean - half, self.mean + half), unseen)

    def bounded_interval(self, low: float, high: float) -> Interval:
        """`share_interval` for values from `low` to `high`."""
        count, span = self.count, high - low
        squares = self.squares - 2 * low * self.total + count * low**2
        total = min(max((self.total - count * low) / span, 0), count)
        ends = Moments(count, total, squares / span**2).share_interval()
        return spanning((low + span * ends[0], low + span * ends[1]), (self.mean, self.mean))

    def _with_unseen(self, low: float, high: float) -> Interval:
        """The mean, had a kind of deal at `low` or `high` been missed. No spread can show one."""
        missed = 1 - math.pow(2 * TAIL, 1 / max(self.count, 1))  # about 3 / count
        return self.mean - missed * (self.mean - low), self.mean + missed * (high - self.mean)

    @property
    def effective_trials(self) -> float:
        """For shares from 0 to 1: how many independent wins or losses would say as much."""
        if self.variance < 1e-12:
            return self.count
        return max(self.count * self.mean * (1 - self.mean) / self.variance, self.count - 1, 1)

    def share_interval(self, tail: float = TAIL) -> Interval:
        """Wilson's interval on the effective trials, which stays honest near 0 and 1."""
        if self.count < 2:
            return 0.0, 1.0
        found = wilson(self.mean, self.effective_trials, self.count - 1, tail)
        return spanning(found, self._with_unseen(0, 1))
