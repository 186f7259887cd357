"""The encoders that are made of a game's features."""

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import verbs
from matrio_env.core.features import Features
from matrio_env.core.game import Game
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import RUNNING, count_legal, nth_legal
from matrio_env.encoders.decisions import Decisions, Observation

FEATURE_ENCODERS = ("features", "actions", "candidates", "detailed")
_LEGAL = Block("legal", (1,), "1 in a row that is used. Every other row is all zeros.")
_USUAL_CANDIDATES = 32


def features_of(game: Game) -> Features:
    """A game that declares none is summarised by its observation, and its actions are one-hot."""
    actions = len(game.actions)
    return game.features or Features(
        game.observation, Layout(Block("action", (actions,), "Which action it is.")), actions
    )


class FeatureEncoder:
    def __init__(self, name: str, game: Game) -> None:
        features = (game.details if name == "detailed" else None) or features_of(game)
        self._features, actions = features, len(game.actions)
        self._name = name = "candidates" if name == "detailed" else name
        self._rows = features.most_candidates if name == "candidates" else actions
        # None compiles the other verbs out.
        self._in_detail = True if features is game.details else None
        self._whole = True if name == "candidates" and not self._in_detail else None
        self.space: spaces.Box | spaces.Dict
        if name == "features":
            self.layout = features.briefly(actions)
            self.space = self.layout.space()
            columns = np.arange(features.candidate.size)
            brief = [columns[features.candidate.slices[block]] for block in features.brief]
            self._brief = np.concatenate([columns[:0], *brief])
            return
        row = Layout(*features.candidate.blocks, _LEGAL)
        self.layout = Layout(*features.summary.blocks, row=row)
        low, high = (np.tile(bound, (self._rows, 1)) for bound in (row.low, row.high))
        parts = {"summary": self.layout.space(), name: spaces.Box(low, high)}
        if name == "candidates":
            parts["first_action"] = spaces.Box(-1, actions - 1, (self._rows,))
        self.space = spaces.Dict(dict(parts))

    def decisions(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Decisions:
        features = self._features
        summaries = np.empty((len(rows), features.summary.size), np.float32)
        counts, scratch = np.empty(len(rows), np.int64), empty_records(2, states.dtype)
        observers = states, rows, seats, scratch, self._in_detail
        _summarise_all(*observers, summaries)
        room, most = _USUAL_CANDIDATES * len(rows), features.most_candidates
        while True:
            candidates = np.empty((room + most, features.candidate.size), np.float32)
            actions = np.empty(room + most, np.int64)
            size = _list_all(*observers, self._whole, room, counts, actions, candidates)
            if size >= 0:
                return Decisions(summaries, counts, candidates[:size], actions[:size])
            room *= 2

    def padded(self, decisions: Decisions) -> Observation:
        size, owners, places = len(decisions), decisions.owners, decisions.actions
        if self._name == "features":
            brief = np.zeros((size, len(self._brief), self._rows), np.float32)
            brief[owners, :, places] = decisions.candidates[:, self._brief]
            width = len(self._brief) * self._rows
            return np.concatenate([decisions.summaries, brief.reshape(size, width)], axis=1)
        rows = np.zeros((size, self._rows, self._features.candidate.size + 1), np.float32)
        observation = {self._name: rows, "summary": decisions.summaries}
        if self._name == "candidates":
            places = np.arange(len(owners)) - decisions.starts[owners]
            observation["first_action"] = np.full((size, self._rows), -1, np.float32)
            observation["first_action"][owners, places] = decisions.actions
        rows[owners, places, :-1], rows[owners, places, -1] = decisions.candidates, 1
        return dict(sorted(observation.items()))


def legal_actions(
    observations: Observation,
    states: np.ndarray,
    seats: np.ndarray,
    rows: np.ndarray,
    action_count: int,
) -> Decisions:
    """Decisions for an encoder that says nothing of each move."""
    counts, actions = np.empty(len(rows), np.int64), np.empty(len(rows) * action_count, np.int64)
    size = _list_legal(states, rows, seats, counts, actions)
    return Decisions(observations, counts, np.empty((size, 0), np.float32), actions[:size].copy())


@kernel
def _summarise_all(
    states: np.ndarray,
    rows: np.ndarray,
    seats: np.ndarray,
    scratch: np.ndarray,
    in_detail: bool | None,
    summaries: np.ndarray,
) -> None:
    for index in range(len(rows)):
        if in_detail is None:
            verbs.summarise(states[rows[index]], seats[index], summaries[index])
        else:
            verbs.summarise_in_detail(states[rows[index]], seats[index], scratch, summaries[index])


@kernel
def _list_all(
    states: np.ndarray,
    rows: np.ndarray,
    seats: np.ndarray,
    scratch: np.ndarray,
    in_detail: bool | None,
    whole: bool | None,
    room: int,
    counts: np.ndarray,
    actions: np.ndarray,
    candidates: np.ndarray,
) -> int:
    """The number of candidates, or -1 if there might not be room for them."""
    size = 0
    for index in range(len(rows)):
        if size > room:
            return -1
        state, free = states[rows[index]], (actions[size:], candidates[size:])
        if state.status != RUNNING or state.player != seats[index]:
            counts[index] = 0
        elif in_detail is not None:
            counts[index] = verbs.list_in_detail(state, scratch, *free)
        elif whole is not None:
            counts[index] = verbs.list_candidates(state, scratch, *free)
        else:
            counts[index] = verbs.describe_actions(state, scratch, *free)
        size += counts[index]
    return size


@kernel
def _list_legal(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, counts: np.ndarray, actions: np.ndarray
) -> int:
    size = 0
    for index in range(len(rows)):
        state = states[rows[index]]
        counts[index] = count_legal(state) * (
            state.status == RUNNING and state.player == seats[index]
        )
        for place in range(counts[index]):
            actions[size + place] = nth_legal(state, place)
        size += counts[index]
    return size
