"""Observations without their padding: a row for each legal move, and none for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matrio_env.compiler.record import Array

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
    counts: Array  # (N,)
    candidates: Array  # (M, columns)
    actions: Array  # (M,): the action that each candidate begins with

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        names = ("summaries", "counts", "candidates", "actions")
        return cls(*(_joined([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> Array:
        """(N,): each decision's first candidate."""
        starts: Array = np.cumsum(self.counts) - self.counts
        return starts

    @cached_property
    def owners(self) -> Array:
        """(M,): each candidate's decision."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, chosen: Array) -> "Decisions":
        counts = self.counts[chosen]
        shifts = self.starts[chosen] - (np.cumsum(counts) - counts)
        rows = np.repeat(shifts, counts) + np.arange(counts.sum())
        candidates = self.candidates.take(rows, axis=0)
        return Decisions(select(self.summaries, chosen), counts, candidates, self.actions[rows])

    def probabilities(self, scores: Array, action_count: int) -> Array:
        """(N, actions), from a softmax over each decision's candidates."""
        peaks = np.maximum.reduceat(scores, self.starts)
        weights = np.exp(scores - peaks[self.owners], dtype=np.float64)
        weights /= np.add.reduceat(weights, self.starts)[self.owners]
        places = self.owners * action_count + self.actions
        return np.bincount(places, weights, len(self) * action_count).reshape(-1, action_count)


def select(observations: Observation, rows: Any) -> Observation:
    """`observations[rows]`, for an array or a dict of arrays."""
    if isinstance(observations, dict):
        return {key: select(part, rows) for key, part in observations.items()}
    return observations[rows]


def _joined(parts: Sequence[Observation]) -> Observation:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)
