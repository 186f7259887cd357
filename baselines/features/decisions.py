"""A batch of decisions as the networks see them: a summary each, and ragged candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from matrio_env.baselines.features import Features, list_candidates, summarise
from matrio_env.batch import GameBatch
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Array

_USUAL_CANDIDATES = 32


@dataclass(frozen=True)
class Decisions:
    """N decisions with M candidates in all, those of one decision side by side."""

    summaries: Array  # (N, summary_size)
    counts: Array  # (N,)
    candidates: Array  # (M, candidate_size)
    actions: Array  # (M,): the action that each candidate begins with

    @classmethod
    def awaiting(cls, features: Features, batch: GameBatch, rows: Array) -> "Decisions":
        """Those of the movers in `rows` of `batch`."""
        seats = batch.player[rows]
        counts, scratch = np.empty(len(rows), np.int64), batch.raw_states([0])
        room, most = _USUAL_CANDIDATES * len(rows), features.most_candidates
        while True:
            candidates = np.empty((room + most, features.candidate_size), np.float32)
            actions = np.empty(room + most, np.int64)
            size = batch.apply(_list_all, rows, scratch, room, counts, actions, candidates)
            if size >= 0:
                summaries = summaries_of(features, batch, rows, seats)
                return cls(summaries, counts, candidates[:size], actions[:size])
            room *= 2

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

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
        return Decisions(self.summaries[chosen], counts, candidates, self.actions[rows])

    def probabilities(self, scores: Array, action_count: int) -> Array:
        """(N, actions), from a softmax over each decision's candidates."""
        peaks = np.maximum.reduceat(scores, self.starts)
        weights = np.exp(scores - peaks[self.owners], dtype=np.float64)
        weights /= np.add.reduceat(weights, self.starts)[self.owners]
        places = self.owners * action_count + self.actions
        return np.bincount(places, weights, len(self) * action_count).reshape(-1, action_count)


def summaries_of(features: Features, batch: GameBatch, rows: Array, seats: Array) -> Array:
    summaries = np.empty((len(rows), features.summary_size), np.float32)
    batch.apply(_summarise_all, rows, seats, summaries)
    return summaries


@kernel
def _list_all(
    states: Array,
    rows: Array,
    scratch: Array,
    room: int,
    counts: Array,
    actions: Array,
    candidates: Array,
) -> int:
    """The number of candidates, or -1 if there might not be room for them."""
    size = 0
    for index in range(len(rows)):
        if size > room:
            return -1
        state = states[rows[index]]
        counts[index] = list_candidates(state, scratch, actions[size:], candidates[size:])
        size += counts[index]
    return size


@kernel
def _summarise_all(states: Array, rows: Array, seats: Array, summaries: Array) -> None:
    for index in range(len(rows)):
        summarise(states[rows[index]], seats[index], summaries[index])
