"""The end of a turn: the Merovingian's Insight, then the next player or the round limit."""

from matrio_env.compiler.bits import BitSet, count, has, only
from matrio_env.compiler.jit import jit
from matrio_env.core.state import TRUNCATED, allow
from matrio_env.games.conquest.board import seat_of, seen_from
from matrio_env.games.conquest.pieces import FIRST_TARGET, MEROVINGIAN, PLAYERS
from matrio_env.games.conquest.state import INSIGHT, NEXT_TURN, RECRUIT, State


@jit
def _rivals_with_cards(state: State, seat: int) -> BitSet:
    holders = 0
    for other in range(PLAYERS):
        holders |= only(other) if other != seat and state.hands[other] else 0
    return holders


@jit
def asks(state: State) -> bool:
    watcher = seat_of(state, MEROVINGIAN)
    if (
        state.stage == INSIGHT
        and not has(state.out, watcher)
        and _rivals_with_cards(state, watcher)
    ):
        state.player = watcher
        return True
    _pass_turn(state)
    return False


@jit
def _pass_turn(state: State) -> None:
    state.has_drawn = state.used_pair = state.used_trio = False
    for _ in range(PLAYERS):
        state.active = (state.active + 1) % PLAYERS
        state.cycles += state.active == state.starter
        if not has(state.out, state.active):
            break
    state.stage = RECRUIT
    if state.cycles == state.max_cycles:
        state.status = TRUNCATED


@jit
def offer(state: State) -> None:
    seat = state.player
    allow(state, FIRST_TARGET, seen_from(seat, _rivals_with_cards(state, seat)) >> 1)


@jit
def play(state: State, action: int) -> None:
    watcher = state.player
    holder = (watcher + 1 + action - FIRST_TARGET) % PLAYERS
    state.spied[watcher] |= state.hands[holder]
    state.glimpsed[watcher, holder] = count(state.hands[holder] & ~state.public)
    state.looked_at = holder
    state.stage = NEXT_TURN
