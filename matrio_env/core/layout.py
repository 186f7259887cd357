"""Observations, declared once as named, shaped blocks."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.packing import MOST_STEPS, Packed, Packing
from matrio_env.core.errors import one_of


@dataclass(frozen=True)
class Block:
    name: str
    shape: tuple[int, ...]
    meaning: str
    low: float = 0.0
    high: float = 1.0
    places: tuple[tuple[int, int], ...] = ()
    """If the last axis runs over places on the board: the (row, column) of each."""
    scale: float = 1.0
    """What 1 stands for in the `compact` encoder."""
    rounded: bool = False
    """Whether values can lie between the multiples of `scale`."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def clipped(self) -> bool:
        """Whether the bounds reach beyond what int8 holds."""
        return max(-self.low, self.high) / self.scale > MOST_STEPS + 0.5


class _Place(NamedTuple):
    name: str
    slice: slice
    shape: tuple[int, ...]


class Span(_Place):
    """Where a block lies in the flat vector, and its `scale` in the `compact` encoder."""

    scale = 1.0


class Layout:
    """Blocks, end to end, in one float32 vector. `layout[name]` and iteration give their spans.

    It never changes, since compiled code trusts its size.
    """

    blocks: tuple[Block, ...]
    size: int
    slices: Mapping[str, slice]
    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    """For each value of the `compact` encoder, what to multiply it by."""
    dtype: np.dtype[Any]
    packing: Packing
    row: "Layout | None"
    """For an encoder with a row for each move: the columns of that row."""

    def __init__(self, *blocks: Block, row: "Layout | None" = None) -> None:
        sizes = [block.size for block in blocks]
        slices = {
            block.name: slice(int(end) - block.size, int(end))
            for block, end in zip(blocks, np.cumsum(sizes), strict=True)
        }
        bounds = np.repeat([[b.low for b in blocks], [b.high for b in blocks]], sizes, axis=1)
        low, high = bounds.astype(np.float32)
        scale = np.repeat([block.scale for block in blocks], sizes).astype(np.float32)
        low.flags.writeable = high.flags.writeable = scale.flags.writeable = False
        columns = np.dtype([(block.name, np.float32, block.shape) for block in blocks], align=True)
        vars(self).update(blocks=blocks, size=sum(sizes), slices=MappingProxyType(slices), row=row)
        dtype = np.dtype((np.record, columns), align=True)
        packed = (
            Packed(b.name, slices[b.name].start, b.shape, 1 / b.scale, b.clipped) for b in blocks
        )
        vars(self).update(low=low, high=high, scale=scale, dtype=dtype)
        vars(self).update(packing=Packing(dtype, tuple(packed)))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A layout cannot be changed.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Layout, row=self.row), self.blocks

    def __deepcopy__(self, memo: object) -> "Layout":
        return self

    def __iter__(self) -> Iterator[Span]:
        for block in self.blocks:
            span = Span(block.name, self.slices[block.name], block.shape)
            span.scale = block.scale
            yield span

    def __contains__(self, name: object) -> bool:
        return name in self.slices

    def __getitem__(self, name: str) -> Span:
        one_of("block", name, self.slices)
        return next(span for span in self if span.name == name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and (self.blocks, self.row) == (other.blocks, other.row)

    def __hash__(self) -> int:
        return hash(self.blocks)

    def space(self) -> spaces.Box:
        return spaces.Box(self.low, self.high, dtype=np.float32)

    def compact(self, vectors: np.ndarray) -> np.ndarray:
        """Float32 `vectors`, as the `compact` encoder gives them."""
        steps = [block.steps_per_one for block in self.packing.blocks]
        per_one = np.repeat(steps, [block.size for block in self.blocks]).astype(np.float32)
        return np.asarray(np.rint(vectors * per_one).clip(-MOST_STEPS, MOST_STEPS), np.int8)

    def scaled_to_fit(self) -> "Layout":
        """With scales that spread each block's bounds over all of int8."""
        reaches = (max(-block.low, block.high) for block in self.blocks)
        scales = (reach / MOST_STEPS if 0 < reach < math.inf else 1.0 for reach in reaches)
        pairs = zip(self.blocks, scales, strict=True)
        return Layout(*(replace(block, scale=scale, rounded=True) for block, scale in pairs))

    def split(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Views of each block of `vectors`, which may have any leading axes."""
        leading = vectors.shape[:-1]
        return {
            block.name: vectors[..., self.slices[block.name]].reshape(leading + block.shape)
            for block in self.blocks
        }
