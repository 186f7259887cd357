"""What an encoder is: the class that users extend, and the one that the envs call."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import kernel
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING, count_legal, nth_legal
from matrio_env.encoders.decisions import Decisions, Observation
from matrio_env.games.variant import Variant


class Encoder(ABC):
    """Turns the named blocks of what one player knows into an observation.

    It is handed nothing else, so it cannot leak hidden information.
    """

    wants_history: ClassVar[bool] = False
    """Whether to be handed the perfect-recall blocks too."""
    wants_moves: ClassVar[bool] = False
    """Whether to be handed those of `moves` too: `summary_NAME`, `move_NAME`, `first_action`."""

    @abstractmethod
    def space(self, layout: Layout) -> spaces.Box | spaces.Dict:
        """The space of one observation. Called once, before `encode`."""

    @abstractmethod
    def encode(self, blocks: Mapping[str, np.ndarray]) -> Observation:
        """N observations from N players' blocks: every array, in and out, has N rows."""


class Encoding(ABC):
    """One form of observation, for one variant of one game. It never changes, so envs share it.

    Its methods take `states`, and a seat for each of `rows` in them. The caller has checked those.
    """

    def __init__(self, variant: Variant, layout: Layout, space: spaces.Box | spaces.Dict) -> None:
        self._variant, self._layout, self.space = variant, layout, space

    @property
    def variant(self) -> Variant:
        return self._variant

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def direct_row(self) -> tuple[int, np.dtype[Any]]:
        """The length and type of the observation if the verb `observe` alone writes it, or 0."""
        return 0, np.dtype(np.float32)

    @abstractmethod
    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        """What each seat observes."""

    def refill(
        self, earlier: Observation, states: np.ndarray, seats: np.ndarray, rows: np.ndarray
    ) -> Observation:
        """`of`, which may write over its `earlier` result for as many rows, if it had one."""
        return self.of(states, seats, rows)

    def decisions(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Decisions:
        """The same, with the legal moves and without padding."""
        counts = np.empty(len(rows), np.int64)
        actions = np.empty(len(rows) * len(self._variant.game.actions), np.int64)
        size = _list_legal(states, rows, seats, counts, actions)
        no_columns = np.empty((size, 0), np.float32)
        return Decisions(self.of(states, seats, rows), counts, no_columns, actions[:size].copy())

    def padded(self, decisions: Decisions) -> Observation:
        """The observations that `decisions` stand for."""
        return decisions.summaries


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
