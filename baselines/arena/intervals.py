"""Means and 95% intervals from running sums, with the deal as the unit of sampling."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from matrio_env.compiler.record import Array

Interval = tuple[float, float]
_Z = NormalDist().inv_cdf(0.975)
_FIRST_T_QUANTILES = (12.706, 4.303, 3.182, 2.776)


def _t_quantile(freedom: int) -> float:
    """Student's 97.5% point, to 0.1%. SciPy would double the size of the base install."""
    if freedom <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[max(freedom, 1) - 1]
    return _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3


@dataclass
class Moments:
    """The count, sum and sum of squares of a sample."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, sample: Array) -> "Moments":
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

    def lead_interval(self) -> Interval:
        """For differences of shares. One made-up deal of the widest spread keeps ties honest."""
        low, high = (self + Moments(1, 0.0, 1.0)).interval(1.0)
        return min(low, self.mean), max(high, self.mean)

    @property
    def effective_trials(self) -> float:
        """For shares from 0 to 1: how many independent wins or losses would say as much."""
        if self.variance < 1e-12:
            return self.count
        return max(self.count * self.mean * (1 - self.mean) / self.variance, self.count - 1, 1)

    def share_interval(self) -> Interval:
        """Wilson's interval on the effective trials, which stays honest near 0 and 1."""
        if self.count < 2:
            return 0.0, 1.0
        pull = _t_quantile(self.count - 1) ** 2 / self.effective_trials
        centre = (self.mean + pull / 2) / (1 + pull)
        half = math.sqrt(pull * self.mean * (1 - self.mean) + pull**2 / 4) / (1 + pull)
        return min(max(centre - half, 0.0), self.mean), max(min(centre + half, 1.0), self.mean)
