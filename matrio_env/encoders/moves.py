"""The encoders that describe each legal move by a game's features."""

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import verbs
from matrio_env.core.features import Features
from matrio_env.core.game import Game
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import RUNNING
from matrio_env.encoders.base import Encoding
from matrio_env.encoders.decisions import Decisions, Observation
from matrio_env.games.variant import Variant

_LEGAL = Block("legal", (1,), "1 in a row that is used. Every other row is all zeros.")
_USUAL_CANDIDATES = 32


def features_of(game: Game) -> Features:
    """A game that declares none is summarised by its observation, and its actions are one-hot."""
    actions = len(game.actions)
    return game.features or Features(
        game.observation, Layout(Block("action", (actions,), "Which action it is.")), actions
    )


class Actions(Encoding):
    """A summary, and a row for each action, which is all zeros unless the action is legal."""

    _key = "actions"
    # Which verbs write the rows. None, unlike False, keeps the others from being compiled.
    _whole: bool | None = None
    _in_detail: bool | None = None

    def __init__(self, variant: Variant, features: Features | None = None) -> None:
        self._features = features = features or features_of(variant.game)
        is_by_action = self._key == "actions"
        self._rows = len(variant.game.actions) if is_by_action else features.most_candidates
        row = Layout(*features.candidate.blocks, _LEGAL)
        layout = Layout(*features.summary.blocks, row=row)
        low, high = (np.tile(bound, (self._rows, 1)) for bound in (row.low, row.high))
        parts = {"summary": layout.space(), self._key: spaces.Box(low, high)}
        if not is_by_action:
            parts["first_action"] = spaces.Box(-1, len(variant.game.actions) - 1, (self._rows,))
        super().__init__(variant, layout, spaces.Dict(dict(parts)))

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        return self.padded(self.decisions(states, seats, rows))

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
        return {"actions": self._laid(decisions, decisions.actions), "summary": decisions.summaries}

    def _laid(self, decisions: Decisions, places: np.ndarray) -> np.ndarray:
        """Each candidate in its place among its decision's rows."""
        shape = len(decisions), self._rows, self._features.candidate.size + 1
        rows, owners = np.zeros(shape, np.float32), decisions.owners
        rows[owners, places, :-1], rows[owners, places, -1] = decisions.candidates, 1
        return rows


class Candidates(Actions):
    """A summary, and a row for each whole move, with the action that begins it."""

    _key = "candidates"
    _whole: bool | None = True

    def padded(self, decisions: Decisions) -> Observation:
        owners = decisions.owners
        places = np.arange(len(owners)) - decisions.starts[owners]
        first_action = np.full((len(decisions), self._rows), -1, np.float32)
        first_action[owners, places] = decisions.actions
        rows = self._laid(decisions, places)
        return {"candidates": rows, "first_action": first_action, "summary": decisions.summaries}


class Detailed(Candidates):
    """`Candidates` with the game's further blocks, if it has any."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(variant, variant.game.details)
        if variant.game.details:
            self._whole, self._in_detail = None, True


class Brief(Encoding):
    """One vector: the summary, and a few columns of every action's row."""

    def __init__(self, variant: Variant) -> None:
        self._actions, features = Actions(variant), features_of(variant.game)
        columns = np.arange(features.candidate.size)
        kept = [columns[features.candidate.slices[block]] for block in features.brief]
        self._columns = np.concatenate([columns[:0], *kept])
        layout = features.briefly(len(variant.game.actions))
        super().__init__(variant, layout, layout.space())

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        decisions = self._actions.decisions(states, seats, rows)
        shape = len(self._columns), len(self._variant.game.actions)
        brief = np.zeros((len(rows), *shape), np.float32)
        brief[decisions.owners, :, decisions.actions] = decisions.candidates[:, self._columns]
        return np.hstack([decisions.summaries, brief.reshape(len(rows), shape[0] * shape[1])])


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
