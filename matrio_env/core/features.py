"""What a game may declare for learners: a summary of the position, and a row for each move."""

import math
from dataclasses import dataclass, replace

import numpy as np

from matrio_env.compiler.jit import jit
from matrio_env.core.layout import Block, Layout

# Most features lie within ±2. A lead of thousands of points, which is possible, is within this.
_BOUND = 128.0


def feature(name: str, shape: tuple[int, ...], meaning: str) -> Block:
    return Block(name, shape, meaning, -_BOUND, _BOUND)


@dataclass(frozen=True)
class Features:
    """The layouts of a summary, and of a row for one move, and the most moves at one decision.

    Saved weights depend on them, so they never change within a version of a game.
    """

    summary: Layout
    candidate: Layout
    most_candidates: int
    brief: tuple[str, ...] = ()
    """The blocks of `candidate` that the `features` encoder gives for every action."""

    def with_details(self, summary: Layout, candidate: Layout) -> "Features":
        """These blocks, and then more."""
        return Features(
            Layout(*self.summary.blocks, *summary.blocks),
            Layout(*self.candidate.blocks, *candidate.blocks),
            self.most_candidates,
        )

    def briefly(self, actions: int) -> Layout:
        """The layout of the `features` encoder."""
        blocks = {block.name: block for block in self.candidate.blocks}
        return Layout(
            *self.summary.blocks,
            *(
                replace(blocks[name], name=f"action_{name}", shape=(blocks[name].size, actions))
                for name in self.brief
            ),
        )


@jit
def squashed(value: float) -> float:
    return value / (1 + abs(value))


@jit
def write_nearness(rows: np.ndarray, size: int, merit: int, nearness: int, scale: float) -> None:
    """Compare one column over `size` rows. The best get 4, and one that is `scale` behind gets 1.

    It is larger than other features so that a plain MLP, which sees hundreds, finds it soon.
    """
    best = -math.inf
    for index in range(size):
        best = max(best, rows[index, merit])
    for index in range(size):
        rows[index, nearness] = 4 / (1 + (best - rows[index, merit]) / scale) ** 2


@jit
def keep_best_of_each(actions: np.ndarray, rows: np.ndarray, size: int, merit: int) -> int:
    """Cut each action's rows, which lie together, to the one with most merit. Returns how many."""
    kept = 0
    for index in range(size):
        is_new = not kept or actions[index] != actions[kept - 1]
        kept += is_new
        if is_new or rows[index, merit] > rows[kept - 1, merit]:
            actions[kept - 1] = actions[index]
            for column in range(rows.shape[1]):
                rows[kept - 1, column] = rows[index, column]
    return kept
