"""The encoders that arrange a game's named blocks."""

import math
import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import COMPILED, kernel
from matrio_env.core.errors import InputError
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import observe, recall
from matrio_env.encoders.base import Encoding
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
        sources = _plane_sources(layout)
        self._shape, self._sources = sources.shape, sources.reshape(len(sources), -1)
        # What each plane holds throughout, or -1 for a plane of many values.
        self._constants = np.where(np.ptp(self._sources, axis=1), -1, self._sources[:, 0])
        low, high = self._arranged(np.stack([layout.low, layout.high]))
        super().__init__(
            variant, layout, spaces.Box(low, np.where(sources < 0, np.float32(1), high))
        )

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._arranged(_observed(states, seats, rows, self._layout.size))

    def refill(
        self, earlier: Observation, states: np.ndarray, seats: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        return self._arranged(_observed(states, seats, rows, self._layout.size), earlier)

    def _arranged(self, vectors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        planes = np.empty((len(vectors), *self._shape), np.float32) if out is None else out
        flat = planes.reshape(len(vectors), *self._sources.shape)
        _arrange_rows(vectors, self._sources, self._constants, flat)
        return planes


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


@kernel
def _arrange_rows(
    vectors: np.ndarray, sources: np.ndarray, constants: np.ndarray, planes: np.ndarray
) -> None:
    for index in range(len(vectors)):
        vector = vectors[index]
        for channel in range(len(sources)):
            plane, source = planes[index, channel], sources[channel]
            if constants[channel] >= 0:
                plane.fill(vector[constants[channel]])
                continue
            for place in range(len(plane)):
                plane[place] = vector[source[place]] if source[place] >= 0 else 0
