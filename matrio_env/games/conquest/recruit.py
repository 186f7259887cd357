"""Phase 1, Recruit: one more agent, and Smith's Viral Replication."""

from matrio_env.compiler.bits import only
from matrio_env.compiler.jit import jit
from matrio_env.core.state import allow
from matrio_env.games.conquest.board import add_agents
from matrio_env.games.conquest.cards import discard
from matrio_env.games.conquest.pieces import (
    FIRST_CARD,
    FIRST_RECRUIT,
    PASS,
    SMITH,
    TOKENS,
)
from matrio_env.games.conquest.state import RECRUIT, REINFORCE, REPLICATE, ROLL, State


@jit
def asks(state: State) -> bool:
    seat = state.active
    if state.totals[seat] < TOKENS and (state.stage != REPLICATE or state.hands[seat] != 0):
        return True
    state.stage = ROLL
    return False


@jit
def offer(state: State) -> None:
    if state.stage == REPLICATE:
        allow(state, FIRST_CARD, state.hands[state.active])
        allow(state, PASS, 1)
    else:
        allow(state, FIRST_RECRUIT, state.occupied[state.active])


@jit
def play(state: State, action: int) -> None:
    seat = state.active
    if action == PASS:
        state.stage = ROLL
    elif state.stage == REPLICATE:
        discard(state, seat, only(action - FIRST_CARD))
        state.stage = REINFORCE
    else:
        add_agents(state, seat, action - FIRST_RECRUIT, 1)
        may_replicate = state.stage == RECRUIT and state.factions[seat] == SMITH
        state.stage = REPLICATE if may_replicate else ROLL
