"""The encoders that arrange a game's named blocks."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import COMPILED, kernel
from matrio_env.core.errors import InputError, brief
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import observe, recall
from matrio_env.encoders.base import Encoder, Encoding
from matrio_env.encoders.decisions import Observation
from matrio_env.games.variant import Variant

_LONGEST_BROADCAST_AXIS = 24
_HISTORY_LACKING = (
    "This game was staged in mid-play, so its history lacks the earlier moves. "
    "To carry them, use clone(), take() or a game record."
)


class Flat(Encoding):
    def __init__(self, variant: Variant) -> None:
        super().__init__(variant, variant.game.observation, variant.game.observation.space())

    @property
    def direct_row(self) -> tuple[int, np.dtype[Any]]:
        return self._layout.size, np.dtype(np.float32)

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _observed(states, seats, rows, self._layout.size)


class Compact(Encoding):
    def __init__(self, variant: Variant) -> None:
        game = variant.game
        layout = game.observation if game.writes_compact else game.observation.scaled_to_fit()
        low, high = layout.compact(np.stack([layout.low, layout.high]))
        super().__init__(variant, layout, spaces.Box(low, high, dtype=np.int8))
        self._is_written_packed = game.writes_compact and COMPILED

    @property
    def direct_row(self) -> tuple[int, np.dtype[Any]]:
        if self._is_written_packed:
            return self._layout.size, np.dtype(np.int8)
        return super().direct_row

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self._is_written_packed:
            return _observed(states, seats, rows, self._layout.size, np.int8)
        return self._layout.compact(_observed(states, seats, rows, self._layout.size))


class Named(Encoding):
    def __init__(self, variant: Variant) -> None:
        layout = variant.game.observation
        parts = {each.name: spaces.Box(each.low, each.high, each.shape) for each in layout.blocks}
        super().__init__(variant, layout, spaces.Dict(dict(parts)))

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        blocks = self._layout.split(_observed(states, seats, rows, self._layout.size))
        return dict(sorted(blocks.items()))


class Planes(Encoding):
    def __init__(self, variant: Variant) -> None:
        layout = variant.game.observation
        self._sources = _plane_sources(layout)
        low, high = self._arranged(np.stack([layout.low, layout.high]))
        space = spaces.Box(low, np.where(self._sources < 0, np.float32(1), high))
        super().__init__(variant, layout, space)

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._arranged(_observed(states, seats, rows, self._layout.size))

    def _arranged(self, vectors: np.ndarray) -> np.ndarray:
        return np.pad(vectors, ((0, 0), (0, 1))).take(self._sources, axis=1)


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


class History(Encoding):
    def __init__(self, variant: Variant) -> None:
        game = variant.game
        if game.history is None:
            raise InputError(f"{game.title} has no history encoder. Use flat, dict or planes.")
        layout = Layout(*game.observation.blocks, *game.history(variant.options).blocks)
        super().__init__(variant, layout, layout.space())

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        game, vectors = self._variant.game, _observed(states, seats, rows, self._layout.size)
        _recall_rows(states, rows, seats, vectors, game.observation.size)
        if game.lacks_history and game.lacks_history(states)[rows].any():
            warnings.warn(_HISTORY_LACKING, stacklevel=1)
        return vectors


class Custom(Encoding):
    """A user's `Encoder`, whose output is checked against its own space."""

    def __init__(self, variant: Variant, encoder: Encoder) -> None:
        self._encoder = encoder
        self._blocks = History(variant) if encoder.wants_history else Flat(variant)
        space = encoder.space(self._blocks.layout)
        if not isinstance(space, spaces.Space):
            raise InputError(
                f"{type(encoder).__name__}.space must return a Gymnasium space, such as "
                f"a Box, not {brief(space)}."
            )
        super().__init__(variant, self._blocks.layout, space)

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        blocks = self._layout.split(self._blocks.of(states, seats, rows))
        return self._checked(self._encoder.encode(blocks), self.space, len(rows))

    def _checked(self, encoded: Observation, space: spaces.Space[Any], rows: int) -> Observation:
        culprit = f"{type(self._encoder).__name__}.encode"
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


def _observed(
    states: np.ndarray, seats: np.ndarray, rows: np.ndarray, size: int, dtype: type = np.float32
) -> np.ndarray:
    vectors: np.ndarray = np.empty((len(rows), size), dtype)
    _observe_rows(states, rows, seats, vectors)
    return vectors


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
