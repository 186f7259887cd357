"""Generalised advantage estimation, along each seat's own transitions."""

import numpy as np

from matrio_env.baselines.runner.transitions import link
from matrio_env.compiler.jit import kernel


def gae(
    seats: np.ndarray, visits: np.ndarray, values: np.ndarray, discount: float, gae_lambda: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The decisions whose outcome is known, with their advantages and value targets.

    `visits` are a `SeatStream`'s, in order of time. Decisions are numbered among themselves.
    """
    links = link(seats, visits["first"], visits["leaving"])
    starts, ends = links.starts, links.ends
    advantages = visits["reward"][ends] + discount * values[ends] - values[starts]
    _accumulate(advantages, links.goes_on, discount * gae_lambda)
    in_order = np.argsort(starts)
    kept = in_order[~visits["leaving"][starts[in_order]]]
    decisions = np.cumsum(~visits["leaving"])[starts[kept]] - 1
    return decisions, advantages[kept], (advantages + values[starts])[kept]


@kernel
def _accumulate(errors: np.ndarray, goes_on: np.ndarray, decay: float) -> None:
    for index in range(len(errors) - 2, -1, -1):
        if goes_on[index]:
            errors[index] += decay * errors[index + 1]
