"""The encoders that describe each legal move by a game's features."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import jit, kernel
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


def features_of(game: Game, declared: Features | None) -> Features:
    """A game that declares none is summarised by its observation, and its actions are one-hot."""
    actions = len(game.actions)
    return declared or Features(
        game.observation, Layout(Block("action", (actions,), "Which action it is.")), actions
    )


class Described(Encoding):
    """A summary, and under `key` a row for each move, padded with rows of zeros."""

    def __init__(
        self, variant: Variant, key: str, features: Features | None, summarise: Any, describe: Any
    ) -> None:
        """`summarise` and `describe` are the verbs that write the `features`."""
        self._key, self._features = key, features_of(variant.game, features)
        self._verbs = summarise.__name__, describe.__name__
        self._room_each = 16  # candidates for each decision; it grows to what the game needs
        actions = len(variant.game.actions)
        # `actions` has a row for each action, and so needs no column to say which that is.
        self._rows = actions if key == "actions" else self._features.most_candidates
        row = Layout(*self._features.candidate.blocks, _LEGAL)
        layout = Layout(*self._features.summary.blocks, row=row)
        low, high = (np.tile(bound, (self._rows, 1)) for bound in (row.low, row.high))
        parts = {"summary": layout.space(), key: spaces.Box(low, high)}
        if key != "actions":
            parts["first_action"] = spaces.Box(-1, actions - 1, (self._rows,))
        super().__init__(variant, layout, spaces.Dict(dict(parts)))

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        return self.padded(self.decisions(states, seats, rows))

    def decisions(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Decisions:
        counts, scratch = np.empty(len(rows), np.int64), empty_records(2, states.dtype)
        most, width = self._features.most_candidates, self._features.candidate.size
        while True:
            room = self._room_each * len(rows)
            candidates = np.empty((room + most, width), np.float32)
            actions = np.empty(room + most, np.int64)
            size = self._lister(states, rows, seats, scratch, counts, actions, candidates, room, 0)
            if size >= 0:
                summaries = self._summaries(states, seats, rows)
                return Decisions(summaries, counts, candidates[:size], actions[:size])
            self._room_each = min(2 * self._room_each, most)

    def padded(self, decisions: Decisions) -> Observation:
        rows = self._zeros(len(decisions))
        first_action = np.full(rows.shape[:2], -1, np.float32)
        moves = decisions.counts, decisions.actions, decisions.candidates
        _spread(*moves, self._key == "actions", rows, first_action)
        parts = {"first_action": first_action, self._key: rows, "summary": decisions.summaries}
        return {key: parts[key] for key in self.space}  # type: ignore[union-attr]

    @property
    def _lister(self) -> Callable[..., int]:
        return _lister(self._verbs[1])

    def _summaries(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        summaries = np.empty((len(rows), self._features.summary.size), np.float32)
        _summariser(self._verbs[0])(states, rows, seats, empty_records(2, states.dtype), summaries)
        return summaries

    def _zeros(self, count: int) -> np.ndarray:
        # Fresh zeros cost nothing until they are touched, and most are never touched.
        return np.zeros((count, self._rows, self._features.candidate.size + 1), np.float32)


class Moves(Described):
    """No move is pruned or reordered, so each is written straight into its padded row."""

    def __init__(self, variant: Variant) -> None:
        writers = verbs.describe_position, verbs.describe_moves
        super().__init__(variant, "moves", variant.game.moves, *writers)

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        return self._written(self._zeros(len(rows)), states, seats, rows)

    def refill(
        self, earlier: Observation, states: np.ndarray, seats: np.ndarray, rows: np.ndarray
    ) -> Observation:
        moves = earlier["moves"].base if earlier else self._zeros(len(rows))
        observation = self._written(moves, states, seats, rows)
        # Only the rows that were used are cleared, so the padding must stay as it is.
        observation["moves"] = moves.view()
        observation["moves"].flags.writeable = False
        return observation

    def _written(
        self, moves: np.ndarray, states: np.ndarray, seats: np.ndarray, rows: np.ndarray
    ) -> Observation:
        counts, scratch = np.empty(len(rows), np.int64), empty_records(2, states.dtype)
        actions, in_line = np.empty(moves.shape[:2], np.int64), moves.reshape(-1, moves.shape[2])
        written = counts, actions.ravel(), in_line
        self._lister(states, rows, seats, scratch, *written, len(in_line), self._rows)
        first_action = np.full(actions.shape, -1, np.float32)
        _copy_starts(counts, actions, first_action)
        summaries = self._summaries(states, seats, rows)
        return {"first_action": first_action, "moves": moves, "summary": summaries}


def actions(variant: Variant) -> Described:
    game = variant.game
    return Described(variant, "actions", game.features, verbs.summarise, verbs.describe_actions)


def candidates(variant: Variant) -> Described:
    game = variant.game
    return Described(variant, "candidates", game.features, verbs.summarise, verbs.list_candidates)


def detailed(variant: Variant) -> Described:
    if not (details := variant.game.details):
        return candidates(variant)
    writers = verbs.summarise_in_detail, verbs.list_in_detail
    return Described(variant, "candidates", details, *writers)


class Brief(Encoding):
    """One vector: the summary, and a few columns of every action's row."""

    def __init__(self, variant: Variant) -> None:
        self._actions, features = actions(variant), features_of(variant.game, variant.game.features)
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


# Each verb has a loop of its own, so that one encoder never compiles another's.


@functools.cache
def _summariser(name: str) -> Callable[..., None]:
    verb, takes_scratch = getattr(verbs, name), name == "summarise_in_detail"

    def with_scratch(state: Any, seat: int, scratch: np.ndarray, row: np.ndarray) -> None:
        verb(state, seat, row)

    write = verb if takes_scratch else jit(with_scratch)

    def loop(
        states: np.ndarray,
        rows: np.ndarray,
        seats: np.ndarray,
        scratch: np.ndarray,
        out: np.ndarray,
    ) -> None:
        for index in range(len(rows)):
            write(states[rows[index]], seats[index], scratch, out[index])

    loop.__name__ = name  # its file in the cache
    return kernel(loop)


@functools.cache
def _lister(name: str) -> Callable[..., int]:
    verb = getattr(verbs, name)

    def loop(
        states: np.ndarray,
        rows: np.ndarray,
        seats: np.ndarray,
        scratch: np.ndarray,
        counts: np.ndarray,
        actions: np.ndarray,
        candidates: np.ndarray,
        room: int,
        stride: int,
    ) -> int:
        """The number of candidates, or -1 if there might not be room for them.

        With a `stride`, each decision has so many rows, whose last column marks those in use.
        """
        start = 0
        for index in range(len(rows)):
            if start > room:
                return -1
            state, own = states[rows[index]], candidates[start:]
            is_mover = state.status == RUNNING and state.player == seats[index]
            counts[index] = verb(state, scratch, actions[start:], own) if is_mover else 0
            if stride:
                _mark_used(own[:stride], counts[index])
            start += stride or counts[index]
        return start

    loop.__name__ = name
    return kernel(loop)


@jit
def _mark_used(rows: np.ndarray, count: int) -> None:
    """Mark the first rows, and clear those after them that an earlier step used."""
    for place in range(count):
        rows[place, -1] = 1
    for place in range(count, len(rows)):
        if not rows[place, -1]:
            break
        rows[place].fill(0)


@kernel
def _copy_starts(counts: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    for owner in range(len(counts)):
        for place in range(counts[owner]):
            target[owner, place] = source[owner, place]


@kernel
def _spread(
    counts: np.ndarray,
    actions: np.ndarray,
    candidates: np.ndarray,
    by_action: bool,
    rows: np.ndarray,
    first_action: np.ndarray,
) -> None:
    """Put each decision's candidates in its rows: in order, or each in its action's."""
    start, width = 0, candidates.shape[1]
    for owner in range(len(counts)):
        for index in range(counts[owner]):
            place = actions[start + index] if by_action else index
            row, candidate = rows[owner, place], candidates[start + index]
            for column in range(width):
                row[column] = candidate[column]
            row[width], first_action[owner, place] = 1, actions[start + index]
        start += counts[owner]
