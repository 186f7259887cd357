"""Observations, declared once as named, shaped blocks."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.record import Array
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

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Span(NamedTuple):
    """Where a block lies in the flat vector."""

    name: str
    slice: slice
    shape: tuple[int, ...]


class Layout:
    """Blocks, end to end, in one float32 vector. `layout[name]` and iteration give their spans.

    It never changes, since compiled code trusts its size.
    """

    blocks: tuple[Block, ...]
    size: int
    slices: Mapping[str, slice]
    low: Array
    high: Array
    dtype: np.dtype[Any]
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
        low.flags.writeable = high.flags.writeable = False
        columns = np.dtype([(block.name, np.float32, block.shape) for block in blocks], align=True)
        vars(self).update(blocks=blocks, size=sum(sizes), slices=MappingProxyType(slices), row=row)
        vars(self).update(low=low, high=high, dtype=np.dtype((np.record, columns), align=True))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A layout cannot be changed.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Layout, row=self.row), self.blocks

    def __deepcopy__(self, memo: object) -> "Layout":
        return self

    def __iter__(self) -> Iterator[Span]:
        return (Span(block.name, self.slices[block.name], block.shape) for block in self.blocks)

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

    def split(self, vectors: Array) -> dict[str, Array]:
        """Views of each block of `vectors`, which may have any leading axes."""
        leading = vectors.shape[:-1]
        return {
            block.name: vectors[..., self.slices[block.name]].reshape(leading + block.shape)
            for block in self.blocks
        }
