"""One game from deal to payoff: the compiled steps that every adapter and baseline shares."""

import numpy as np

from matrio_env.compiler.bits import count, has, members, only
from matrio_env.compiler.jit import atomic_kernel, jit
from matrio_env.compiler.record import wipe
from matrio_env.compiler.vectors import write_bytes
from matrio_env.core.chance import DEALING, NEXT_GAME, RESAMPLING, derived
from matrio_env.core.state import RUNNING, TRUNCATED, GameState, finish, is_legal, still_in
from matrio_env.core.verbs import deal, offer, play, resample, score


@jit
def refresh_legal(state: GameState) -> None:
    for word in range(len(state.legal)):
        state.legal[word] = 0
    if state.status == RUNNING:
        offer(state)


@jit
def start(state: GameState, seed: np.uint64) -> None:
    wipe(state)
    state.seed = seed
    state.rng = derived(seed, DEALING)
    deal(state)
    refresh_legal(state)


@jit
def next_seed(state: GameState) -> np.uint64:
    """The seed of the game after this one. It does not depend on how this one is played."""
    return derived(state.seed, NEXT_GAME)


@jit
def advance(state: GameState, action: int) -> None:
    play(state, action)
    refresh_legal(state)


@jit
def forfeit(state: GameState) -> None:
    """End the game as the mover's loss. Those still in share the win."""
    state.forfeited = only(state.player)
    state.out |= state.forfeited
    finish(state, still_in(state))
    for word in range(len(state.legal)):
        state.legal[word] = 0


@jit
def step(state: GameState, action: int) -> bool:
    """Take any action in a running game. An illegal one forfeits it, and gives False."""
    if not is_legal(state, action):
        forfeit(state)
        return False
    advance(state, action)
    return True


@jit
def has_ended_for(state: GameState, seat: int) -> bool:
    return state.status != RUNNING or has(state.out, seat)


@jit
def redraw_hidden(state: GameState, seat: int, seed: np.uint64) -> None:
    state.seed = derived(seed, RESAMPLING)
    state.rng = derived(state.seed, DEALING)
    resample(state, seat)
    refresh_legal(state)


@jit
def win_share(state: GameState, seat: int) -> float:
    """1 for a sole winner and 1/k in a k-way tie. A truncated game is shared by its survivors."""
    sharing = still_in(state) if state.status == TRUNCATED else state.winners
    return 1 / count(sharing) if has(sharing, seat) else 0.0


@jit
def win_reward(state: GameState, seat: int) -> float:
    """For a seat that is out or whose game is over: its win share, as a zero-sum reward."""
    return (state.players * win_share(state, seat) - 1) / (state.players - 1)


@jit
def payoff(state: GameState, seat: int) -> float:
    """All that `seat` has been paid so far."""
    if has(state.out, seat):
        return -state.knockout_cost if state.pays_score else win_reward(state, seat)
    if state.status == RUNNING:
        return 0.0
    if state.pays_score:
        return _margin(state, seat)
    return 0.0 if state.status == TRUNCATED else win_reward(state, seat)


@jit
def _margin(state: GameState, seat: int) -> float:
    """A survivor's score above the survivors' mean, plus a share of what the others paid."""
    survivors, total = count(still_in(state)), 0
    for survivor in members(still_in(state)):
        total += score(state, survivor)
    lead = (score(state, seat) - total / survivors) / state.score_unit
    return lead + state.knockout_cost * count(state.out) / survivors


@jit
def write_mask(state: GameState, mask: np.ndarray) -> None:
    """The mover's legal actions, as ones among zeros."""
    if len(mask) < 64:
        for action in range(len(mask)):
            mask[action] = has(state.legal[0], action)
        return
    for word in range(len(mask) >> 6):
        write_bytes(mask, 64 * word, state.legal[word])
    # The last 64 actions, some of them for the second time.
    extra = len(mask) & 63
    if extra:
        last = len(state.legal) - 1
        earlier = (state.legal[last - 1] >> extra) & ~np.left_shift(-1, 64 - extra)
        write_bytes(mask, len(mask) - 64, earlier | np.left_shift(state.legal[last], 64 - extra))


# For Python code that holds one game, as an array of one state.


@atomic_kernel
def start_one(states: np.ndarray, seed: np.uint64, continuing: bool) -> None:
    start(states[0], next_seed(states[0]) if continuing else seed)


@atomic_kernel
def advance_one(states: np.ndarray, action: int) -> None:
    advance(states[0], action)


@atomic_kernel
def refresh_one(states: np.ndarray) -> None:
    refresh_legal(states[0])
