"""Observations without their padding: a row for each legal move, and none for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import InputError

__all__ = ["Decisions"]

Observation = Any
"""An array, or a dict of arrays."""


@dataclass(frozen=True)
class Decisions:
    """N decisions with M candidate moves in all, those of one decision side by side.

    With an encoder that has no rows for moves, the summaries are its observations, and each legal
    action is a candidate with no columns.
    """

    summaries: Observation  # (N, ...)
    counts: np.ndarray  # (N,)
    candidates: np.ndarray  # (M, columns)
    actions: np.ndarray  # (M,): the action that each candidate begins with

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        names = ("summaries", "counts", "candidates", "actions")
        return cls(*(_joined([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        """(N,): each decision's first candidate."""
        starts: np.ndarray = np.cumsum(self.counts) - self.counts
        return starts

    @cached_property
    def owners(self) -> np.ndarray:
        """(M,): each candidate's decision."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, chosen: np.ndarray) -> "Decisions":
        counts = self.counts[chosen]
        shifts = self.starts[chosen] - (np.cumsum(counts) - counts)
        rows = np.repeat(shifts, counts) + np.arange(counts.sum())
        candidates = self.candidates.take(rows, axis=0)
        return Decisions(select(self.summaries, chosen), counts, candidates, self.actions[rows])

    def part(self, start: int, stop: int) -> "Decisions":
        """`take` of a run of decisions, as views."""
        rows = slice(*(int(self.counts[:end].sum()) for end in (start, stop)))
        summaries, counts = select(self.summaries, slice(start, stop)), self.counts[start:stop]
        return Decisions(summaries, counts, self.candidates[rows], self.actions[rows])

    def probabilities(self, scores: np.ndarray, action_count: int) -> np.ndarray:
        """(N, actions), from a softmax over each decision's candidates."""
        probabilities = np.zeros((len(self), action_count))
        given = np.array(scores, np.float64)
        # Copies, since compiled code checks them once.
        counts, actions = (np.array(each, np.int64) for each in (self.counts, self.actions))
        if not (given.shape == actions.shape and _softmax(given, counts, actions, probabilities)):
            raise InputError(
                f"Expected a score for each of {len(actions)} candidates, with actions below "
                f"{action_count}. The scores have shape {given.shape}."
            )
        return probabilities


@kernel
def _softmax(
    scores: np.ndarray, counts: np.ndarray, actions: np.ndarray, probabilities: np.ndarray
) -> bool:
    """False if the arrays do not fit each other."""
    start = 0
    for row in range(len(counts)):
        if not 0 <= counts[row] <= len(scores) - start:
            return False
        stop, peak, total = start + counts[row], -math.inf, 0.0
        for index in range(start, stop):
            if not 0 <= actions[index] < probabilities.shape[1]:
                return False
            peak = max(peak, scores[index])
        for index in range(start, stop):
            weight = math.exp(scores[index] - peak)
            probabilities[row, actions[index]] += weight
            total += weight
        for action in range(probabilities.shape[1] if stop > start else 0):
            probabilities[row, action] *= 1 / total
        start = stop
    return True


def select(observations: Observation, rows: Any) -> Observation:
    """`observations[rows]`, for an array or a dict of arrays."""
    if isinstance(observations, dict):
        return {key: select(part, rows) for key, part in observations.items()}
    return observations[rows]


def _joined(parts: Sequence[Observation]) -> Observation:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)
