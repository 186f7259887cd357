"""A policy's probabilities and values, and estimating them where it can only be sampled."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.baselines.policies.turns import Turns
from matrio_env.envs.indices import action_array

MODES = ("sample", "argmax")
ROWS_REPEATED = 2048
"""A policy with a generator of its own is found out by asking about so many decisions again."""
_MOST_REPEATS = 32
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Opinion:
    """What a policy makes of N decisions."""

    probabilities: np.ndarray  # (N, actions)
    values: np.ndarray | None = None  # (N,): the reward that the mover can expect
    exact: bool = True  # or else the probabilities are how often each action was drawn

    @classmethod
    def certain(
        cls, actions: ArrayLike, turns: Turns, values: np.ndarray | None = None
    ) -> "Opinion":
        """For a policy that would always take these actions."""
        every_action = np.arange(turns.action_mask.shape[1])
        return cls((action_array(actions, len(turns))[:, None] == every_action) * 1.0, values)


def estimated(
    draw: Callable[[Turns], Opinion], turns: Turns, draws: int, rows_repeated: int = _MOST_REPEATS
) -> Opinion:
    """The mean of `draws` opinions, unless `draw` always says and remembers the same."""
    untouched, numbers = turns.copy(), turns.generators.tobytes()
    # A coin that is tossed at a forced pick matters only if it is remembered.
    at_stake = np.count_nonzero((untouched.action_mask.sum(axis=1) > 1) | (turns.memory.size > 0))
    first = draw(turns)
    if not (at_stake and first.exact):
        return first
    is_random = turns.generators.tobytes() != numbers
    repeats = min(math.ceil(rows_repeated / at_stake), _MOST_REPEATS)
    said = np.array(first.probabilities, np.float64)  # a copy, since a policy may reuse its array
    values = None if first.values is None else np.array(first.values)
    total, drawn = said, 1
    while (drawn < draws) if is_random else (drawn <= repeats):
        again = draw(other := untouched.copy())
        is_random = is_random or not (
            again.exact
            and are_alike(again.probabilities, said)
            and are_alike(other.memory, turns.memory)
        )
        total, drawn = total + np.asarray(again.probabilities), drawn + 1
    return Opinion(total / drawn if is_random else said, values, exact=not is_random)


def are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Equal but for rounding, which may differ from call to call where threads share a sum."""
    return np.array_equal(one, other) or np.allclose(one, other, atol=_ROUNDING, equal_nan=True)


def softmax(scores: np.ndarray) -> np.ndarray:
    """A row of probabilities for each row of `scores`, in which -inf marks an illegal action."""
    weights: np.ndarray = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def pick(probabilities: np.ndarray, turns: Turns, mode: str) -> np.ndarray:
    """An action from each row, by one of MODES."""
    return turns.sample(probabilities) if mode == "sample" else probabilities.argmax(axis=1)
