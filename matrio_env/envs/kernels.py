"""The batch's loops over its games. Those that take `start` and `stop` can share threads."""

import numpy as np

from matrio_env.compiler.bits import has
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import prefetch
from matrio_env.core import engine
from matrio_env.core.chance import CHOOSING, derived
from matrio_env.core.state import FINISHED, RUNNING, TRUNCATED, is_legal, random_action
from matrio_env.core.verbs import observe

_BUSY_STATE_BYTES = 704  # the part of a state that a step touches
_BYTES_IN_CACHE = 2**20


@kernel
def deal(
    start: int,
    stop: int,
    states: np.ndarray,
    generators: np.ndarray,
    rows: np.ndarray,
    seeds: np.ndarray,
) -> None:
    for index in range(start, stop):
        state = states[rows[index]]
        engine.start(state, seeds[index] if len(seeds) else engine.next_seed(state))
        if len(seeds):
            generators[rows[index]].rng = derived(state.seed, CHOOSING)


@kernel
def gather(
    states: np.ndarray,
    generators: np.ndarray,
    rows: np.ndarray,
    copies: np.ndarray,
    theirs: np.ndarray,
) -> None:
    for index in range(len(rows)):
        copies[index], theirs[index] = states[rows[index]], generators[rows[index]]


@kernel
def scatter(
    copies: np.ndarray,
    theirs: np.ndarray,
    rows: np.ndarray,
    states: np.ndarray,
    generators: np.ndarray,
) -> None:
    for index in range(len(rows)):
        states[rows[index]], generators[rows[index]] = copies[index], theirs[index]


@kernel
def redraw_all(
    start: int,
    stop: int,
    states: np.ndarray,
    generators: np.ndarray,
    seats: np.ndarray,
    seeds: np.ndarray,
) -> None:
    for row in range(start, stop):
        engine.redraw_hidden(states[row], seats[row], seeds[row])
        generators[row].rng = derived(states[row].seed, CHOOSING)


@kernel
def write_keys(
    states: np.ndarray, rows: np.ndarray, scratch: np.ndarray, words: np.ndarray, keys: np.ndarray
) -> None:
    """A game that is redrawn with a fixed seed holds all that its mover knows, and nothing else.

    `words` are the bytes of the one state in `scratch`.
    """
    for index in range(len(rows)):
        scratch[0] = states[rows[index]]
        engine.redraw_hidden(scratch[0], scratch[0].player, np.uint64(0))
        key = np.uint64(0)
        for place in range(len(words)):
            key ^= derived(words[place], place)
        keys[index] = key


@kernel
def draw_all(
    start: int, stop: int, states: np.ndarray, generators: np.ndarray, actions: np.ndarray
) -> None:
    for row in range(start, stop):
        is_running = states[row].status == RUNNING
        actions[row] = random_action(states[row], generators[row]) if is_running else 0


@kernel
def first_illegal(
    start: int, stop: int, states: np.ndarray, rows: np.ndarray | None, actions: np.ndarray
) -> int:
    for index in range(start, stop):
        state = states[index] if rows is None else states[rows[index]]
        if not is_legal(state, actions[index]) and state.status == RUNNING:
            return index
    return -1


@kernel
def write_masks(states: np.ndarray, masks: np.ndarray) -> None:
    for row in range(len(states)):
        engine.write_mask(states[row], masks[row])


@kernel
def write_payoffs(states: np.ndarray, paid: np.ndarray) -> None:
    for row in range(len(states)):
        for seat in range(paid.shape[1]):
            paid[row, seat] = engine.payoff(states[row], seat)


def rows_ahead(states: np.ndarray, observations: np.ndarray) -> int | None:
    """A batch larger than the processor's cache fetches each game's memory ahead of its step.

    None compiles the fetching out, since even a test for it slows a small batch.
    """
    return 2 if states.nbytes + observations.nbytes > _BYTES_IN_CACHE else None


@jit
def _fetch_row(array: np.ndarray, row: int, first: int, stop: int) -> None:
    for offset in range(first, stop, 64):
        prefetch(array, row * array.strides[0] + offset)


@kernel
def step_all(
    start: int,
    stop: int,
    states: np.ndarray,
    cut_short: np.ndarray,
    ahead: int | None,
    autoreset: bool,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    players: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    out: np.ndarray,
    forfeit: np.ndarray,
) -> None:
    """With no actions, it only describes the games."""
    rewards[start:stop].fill(0)
    out[start:stop].fill(False)
    # A whole row's fetches at once would overflow the processor's queue for them.
    row_bytes = observations.shape[1] * observations.itemsize
    third = row_bytes // 192 * 64
    for env in range(start, stop):
        if ahead is not None:
            _fetch_row(states, env + ahead, 0, min(states.itemsize, _BUSY_STATE_BYTES))
            _fetch_row(observations, env + ahead, 0, third)
        state = states[env]
        out_before, moves = state.out, len(actions) > 0 and state.status == RUNNING
        if moves:
            engine.step(state, actions[env])
        forfeit[env] = state.forfeited != 0
        terminated[env] = state.status == FINISHED
        truncated[env] = state.status == TRUNCATED
        if state.out:
            for seat in range(state.players):
                out[env, seat] = has(state.out, seat)
        if state.status != RUNNING or state.out != out_before:
            for seat in range(state.players):
                if moves and not has(out_before, seat):
                    rewards[env, seat] = engine.payoff(state, seat)
            if state.status == TRUNCATED and autoreset:
                cut_short[env] = state
            if state.status != RUNNING and autoreset and len(actions):
                engine.start(state, engine.next_seed(state))
        if ahead is not None:
            _fetch_row(observations, env + ahead, third, 2 * third)
        players[env] = state.player
        engine.write_mask(state, masks[env])
        if observations.shape[1]:
            observe(state, state.player, observations[env])
        if ahead is not None:
            _fetch_row(observations, env + ahead, 2 * third, row_bytes)
