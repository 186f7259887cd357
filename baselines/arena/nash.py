"""Nash averaging (Balduzzi and others, 2018): the equilibrium of a league's cross-play table."""

import numpy as np

from matrio_env.baselines.policies.opinions import softmax

_SLACKS = np.logspace(0, -9, 28)
_MOST_STEPS, _SETTLED = 50, 1e-8
_NEGLIGIBLE = 1e-5


def margins_of(table: list[list[float | None]]) -> np.ndarray:
    """A zero-sum game: half of how much better the row does among the column than the reverse."""
    rates = np.nan_to_num(np.array(table, float))
    margins: np.ndarray = (rates - rates.T) / 2
    return margins


def maxent_nash(margins: np.ndarray) -> np.ndarray:
    """Of the mixtures p that no row beats, so that `margins @ p <= 0`, that with the most entropy.

    By duality, p is `softmax(margins @ y)` for the y >= 0 that minimises their log-sum-exp. That y
    may be infinite, so the constraints get a slack, which shrinks with a log barrier on y.
    """
    payoffs, prices = margins / (np.abs(margins).max() or 1), np.ones(len(margins))
    for slack in _SLACKS:
        for _ in range(_MOST_STEPS):
            mixture: np.ndarray = softmax((payoffs @ prices)[None])[0]
            # Newton's step, in units of each price.
            scaled = payoffs * prices
            centred = scaled - mixture @ scaled
            gradient = mixture @ scaled / slack + prices - 1
            hessian = centred.T * mixture @ centred / slack + np.eye(len(prices))
            step = np.linalg.solve(hessian, -gradient)
            if -gradient @ step < _SETTLED:
                break
            prices = prices * (1 + step / (1 + np.sqrt(-gradient @ step)))
    mixture[mixture < _NEGLIGIBLE] = 0
    mixture /= mixture.sum()
    return mixture
