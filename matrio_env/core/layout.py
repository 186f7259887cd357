"""Observations, declared once as named, shaped blocks."""

import math
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from matrio_env.core.record import Array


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


class Layout:
    """Blocks, end to end, in one float32 vector."""

    def __init__(self, *blocks: Block) -> None:
        self.blocks = blocks
        sizes = [block.size for block in blocks]
        self.size = sum(sizes)
        self.slices = {
            block.name: slice(int(end) - block.size, int(end))
            for block, end in zip(blocks, np.cumsum(sizes), strict=True)
        }
        self.low = np.repeat([block.low for block in blocks], sizes).astype(np.float32)
        self.high = np.repeat([block.high for block in blocks], sizes).astype(np.float32)
        columns = [(block.name, np.float32, block.shape) for block in blocks]
        self.dtype = np.dtype((np.record, np.dtype(columns, align=True)), align=True)

    def __deepcopy__(self, memo: object) -> "Layout":
        """A layout never changes, so cloned envs can share one."""
        return self

    def space(self) -> spaces.Box:
        return spaces.Box(self.low, self.high, dtype=np.float32)

    def split(self, vectors: Array) -> dict[str, Array]:
        """Views of each block of `vectors`, which may have any leading axes."""
        leading = vectors.shape[:-1]
        return {
            block.name: vectors[..., self.slices[block.name]].reshape(leading + block.shape)
            for block in self.blocks
        }
