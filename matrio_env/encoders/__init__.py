"""Encoders: the forms in which an observation can be handed over."""

import functools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import COMPILED, kernel
from matrio_env.core.errors import InputError, brief, one_of
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import observe, recall
from matrio_env.encoders.decisions import Decisions, Observation, select
from matrio_env.encoders.moves import FEATURE_ENCODERS, FeatureEncoder, legal_actions
from matrio_env.games.variant import Variant

__all__ = ["Encoder", "Observation", "select"]

_LONGEST_BROADCAST_AXIS = 24
_HISTORY_LACKING = (
    "This game was staged in mid-play, so its history lacks the earlier moves. "
    "To carry them, use clone(), take() or a game record."
)


class Encoder(ABC):
    """Turns the named blocks of what one player knows into an observation.

    It is handed nothing else, so it cannot leak hidden information.
    """

    wants_history: ClassVar[bool] = False
    """Whether to be handed the perfect-recall blocks too."""

    @abstractmethod
    def space(self, layout: Layout) -> spaces.Box | spaces.Dict:
        """The space of one observation. Called once, before `encode`."""

    @abstractmethod
    def encode(self, blocks: Mapping[str, np.ndarray]) -> Observation:
        """N observations from N players' blocks: every array, in and out, has N rows."""


class _Named(Encoder):
    def space(self, layout: Layout) -> spaces.Dict:
        return spaces.Dict(
            {block.name: spaces.Box(block.low, block.high, block.shape) for block in layout.blocks}
        )

    def encode(self, blocks: Mapping[str, np.ndarray]) -> Observation:
        return dict(blocks)


def _plane_sources(layout: Layout) -> np.ndarray:
    """For each (channel, row, column), its index in the flat vector, or -1 for none."""
    places = [place for block in layout.blocks for place in block.places] or [(0, 0)]
    height, width = (max(axis) + 1 for axis in zip(*places, strict=True))
    planes = []
    for block, indices in zip(
        layout.blocks, layout.split(np.arange(layout.size)).values(), strict=True
    ):
        for line in indices.reshape(-1, block.shape[-1]):
            if block.places:
                plane = np.full((1, height, width), -1)
                plane[0][tuple(zip(*block.places, strict=True))] = line
            elif len(line) > _LONGEST_BROADCAST_AXIS:
                plane = np.full((math.ceil(len(line) / (height * width)), height, width), -1)
                plane.flat[: len(line)] = line
            else:
                plane = np.broadcast_to(line[:, None, None], (len(line), height, width)).copy()
            planes.append(plane)
    return np.concatenate(planes)


class Encoding:
    """An encoder, bound to one variant of one game. It never changes, so envs can share one."""

    NAMES = ("flat", "compact", "dict", "planes", "history", *FEATURE_ENCODERS)

    def __init__(self, encoder: str | Encoder, variant: Variant) -> None:
        if not isinstance(encoder, str | Encoder):
            raise InputError(
                f"encoder must be one of {', '.join(self.NAMES)} or an instance of "
                f"matrio_env.Encoder, not {brief(encoder)}."
            )
        game, self._variant = variant.game, variant
        self._name = (
            one_of("encoder", encoder, self.NAMES) if isinstance(encoder, str) else "custom"
        )
        self._custom = (
            _Named() if encoder == "dict" else None if isinstance(encoder, str) else encoder
        )
        self._flat_size = game.observation.size
        self._layout = game.observation
        if encoder == "history" or (self._custom and self._custom.wants_history):
            if game.history is None:
                raise InputError(f"{game.title} has no history encoder. Use flat, dict or planes.")
            self._layout = Layout(*game.observation.blocks, *game.history(variant.options).blocks)
        if encoder == "compact" and not game.writes_compact:
            self._layout = self._layout.scaled_to_fit()
        is_packed = encoder == "compact" and game.writes_compact and COMPILED
        self._written_as = np.dtype(np.int8 if is_packed else np.float32)
        self._direct_row = self._flat_size * (is_packed or self.is_flat), self._written_as
        self._planes = _plane_sources(self._layout) if encoder == "planes" else None
        self.space: spaces.Box | spaces.Dict = self._layout.space()
        self._features = (
            FeatureEncoder(self._name, game) if self._name in FEATURE_ENCODERS else None
        )
        if self._features:
            self._layout, self.space = self._features.layout, self._features.space
        elif self._custom:
            self.space = self._custom.space(self._layout)
            if not isinstance(self.space, spaces.Space):
                raise InputError(
                    f"{type(self._custom).__name__}.space must return a Gymnasium space, such as "
                    f"a Box, not {brief(self.space)}."
                )
        elif encoder == "compact":
            low, high = self._layout.compact(np.stack([self._layout.low, self._layout.high]))
            self.space = spaces.Box(low, high, dtype=np.int8)
        elif self._planes is not None:
            low, high = self._arrange(np.stack([self._layout.low, self._layout.high]))
            self.space = spaces.Box(low, np.where(self._planes < 0, np.float32(1), high))

    @property
    def variant(self) -> Variant:
        return self._variant

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def is_flat(self) -> bool:
        return self._name == "flat"

    @property
    def direct_row(self) -> tuple[int, np.dtype[Any]]:
        """The length and type of a row that `observe` fills. It is empty if `of` has more to do."""
        return self._direct_row

    @property
    def is_custom(self) -> bool:
        return self._name == "custom"

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        """What each of `seats` observes in `rows` of `states`. The caller has checked them."""
        if self._features:
            return self._features.padded(self._features.decisions(states, seats, rows))
        vectors = np.empty((len(rows), self._layout.size), self._written_as)
        _observe_rows(states, rows, seats, vectors)
        if self._layout.size > self._flat_size:
            _recall_rows(states, rows, seats, vectors, self._flat_size)
            lacks_history = self._variant.game.lacks_history
            if lacks_history and lacks_history(states)[rows].any():
                warnings.warn(_HISTORY_LACKING, stacklevel=1)
        if self._custom:
            return self._checked(
                self._custom.encode(self._layout.split(vectors)), self.space, len(rows)
            )
        if self._name == "compact" and vectors.dtype != np.int8:
            return self._layout.compact(vectors)
        return vectors if self._planes is None else self._arrange(vectors)

    def decisions(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Decisions:
        """The same, with the legal moves and without padding."""
        if self._features and self._layout.row:
            return self._features.decisions(states, seats, rows)
        actions = len(self._variant.game.actions)
        return legal_actions(self.of(states, seats, rows), states, seats, rows, actions)

    def padded(self, decisions: Decisions) -> Observation:
        """The observations that `decisions` stand for."""
        if self._features and self._layout.row:
            return self._features.padded(decisions)
        return decisions.summaries

    def _arrange(self, vectors: np.ndarray) -> np.ndarray:
        assert self._planes is not None
        return np.pad(vectors, ((0, 0), (0, 1))).take(self._planes, axis=1)

    def _checked(self, encoded: Observation, space: spaces.Space[Any], rows: int) -> Observation:
        culprit = f"{type(self._custom).__name__}.encode"
        if isinstance(space, spaces.Dict):
            if not isinstance(encoded, Mapping) or set(encoded) != set(space.spaces):
                raise InputError(
                    f"{culprit} must return a dict with the keys {list(space.spaces)}."
                )
            return {key: self._checked(encoded[key], part, rows) for key, part in space.items()}
        wanted = (rows, *(space.shape or ()))
        if np.shape(encoded) != wanted:
            raise InputError(f"{culprit} returned shape {np.shape(encoded)}, not {wanted}.")
        return np.asarray(encoded, space.dtype)


def encoding_of(encoder: str | Encoder | Encoding, variant: Variant) -> Encoding:
    if not isinstance(encoder, Encoding):
        return Encoding(encoder, variant)
    if encoder.variant != variant:
        raise InputError(f"That encoding is for {encoder.variant}, not {variant}.")
    return encoder


@functools.lru_cache(64)
def shared_encoding(encoder: str, variant: Variant) -> Encoding:
    return Encoding(encoder, variant)


@kernel
def _observe_rows(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, vectors: np.ndarray
) -> None:
    for index in range(len(rows)):
        observe(states[rows[index]], seats[index], vectors[index])


@kernel
def _recall_rows(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, vectors: np.ndarray, offset: int
) -> None:
    for index in range(len(rows)):
        recall(states[rows[index]], seats[index], vectors[index, offset:])
