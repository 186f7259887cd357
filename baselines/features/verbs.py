"""The compiled functions that a game's feature module may define.

Each may read only what the player in question knows. Saved weights depend on them, so a change
needs a new `Features.name`, beside the old one.
"""

from dataclasses import dataclass
from typing import Any

from matrio_env.compiler.jit import Verb
from matrio_env.compiler.record import Array
from matrio_env.core.state import count_legal, nth_legal
from matrio_env.core.verbs import observe


@dataclass(frozen=True)
class Features:
    name: str
    summary_size: int
    candidate_size: int
    most_candidates: int


@Verb.optional
def summarise(state: Any, seat: int, row: Array) -> None:
    """Describe the position as `seat` knows it. By default, this is the flat observation."""
    observe(state, seat, row)


@Verb.optional
def list_candidates(state: Any, scratch: Array, actions: Array, rows: Array) -> int:
    """Describe the mover's choices, one to a row, and return how many there are.

    Every legal action gets a row, and may get several: one for each whole move that it begins.
    `scratch` has room for one state. By default, a row is its action, one-hot.
    """
    for index in range(count_legal(state)):
        actions[index] = nth_legal(state, index)
        rows[index].fill(0)
        rows[index, actions[index]] = 1
    return count_legal(state)
