"""The fields that every game's state has, and what rules do with them."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, nth, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import Ints, field
from matrio_env.core.chance import Generator, below

RUNNING, FINISHED, TRUNCATED = range(3)
STATUS_NAMES = ("running", "finished", "truncated")
NOBODY = -1


def action_set(actions: int) -> Any:
    """Declare `legal` for a game with this many actions."""
    return field(np.int64, -(-actions // 64))


class GameState(Generator):
    seed: np.uint64 = field(np.uint64, lasting=True)
    players: int = field(np.int8, lasting=True)
    pays_score: bool = field(np.bool_, lasting=True)
    score_unit: float = field(np.float64, lasting=True)
    knockout_cost: float = field(np.float64, lasting=True)

    legal: Ints = action_set(64)
    player: int = field(np.int8)
    status: int = field(np.int8)
    out: BitSet = field(np.int8)
    forfeited: BitSet = field(np.int8)
    winners: BitSet = field(np.int8)


@jit
def still_in(state: GameState) -> BitSet:
    return (only(state.players) - 1) & ~state.out


@jit
def finish(state: GameState, winners: BitSet) -> None:
    state.status = FINISHED
    state.winners = winners


@jit
def allow(state: GameState, first_action: int, choices: BitSet) -> None:
    """Make action `first_action` + n legal for each n in `choices`."""
    word, shift = first_action >> 6, first_action & 63
    state.legal[word] |= np.left_shift(choices, shift)
    if shift and word + 1 < len(state.legal):
        state.legal[word + 1] |= (choices >> (64 - shift)) & ~np.left_shift(-1, shift)


@jit
def is_legal(state: GameState, action: int) -> bool:
    return 0 <= action < 64 * len(state.legal) and has(state.legal[action >> 6], action & 63)


@jit
def count_legal(state: GameState) -> int:
    total = 0
    for word in range(len(state.legal)):
        total += count(state.legal[word])
    return total


@jit
def nth_legal(state: GameState, index: int) -> int:
    """The legal action with `index` smaller legal actions."""
    word = passed = running = 0
    for earlier in range(len(state.legal) - 1):
        running += count(state.legal[earlier])
        if running <= index:
            word, passed = earlier + 1, running
    return 64 * word + nth(state.legal[word], index - passed)


@jit
def random_action(state: GameState, generator: Generator) -> int:
    return nth_legal(state, below(generator, count_legal(state)))
