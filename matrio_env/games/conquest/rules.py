"""The rules of Matrix Conquest: each decision goes to the module of its phase.

Each such module has `offer`, `play` and `asks`. `asks` says whether the stage needs a decision,
which depends on public facts alone; if it does not, it moves play on by one step.
"""

from matrio_env.compiler.jit import jit
from matrio_env.core import verbs
from matrio_env.core.state import RUNNING
from matrio_env.games.conquest import (
    combat,
    mission,
    recruit,
    setup,
    transport,
    turn_end,
)
from matrio_env.games.conquest.state import (
    COMBAT_PHASE,
    END_PHASE,
    MISSION_PHASE,
    PHASE_OF,
    RECRUIT_PHASE,
    TRANSPORT_PHASE,
    State,
)


@verbs.deal.define(State)
def deal(state: State) -> None:
    setup.set_up(state)


@verbs.offer.define(State)
def offer(state: State) -> None:
    phase = PHASE_OF[state.stage]
    if phase == TRANSPORT_PHASE:
        transport.offer(state)
    elif phase == COMBAT_PHASE:
        combat.offer(state)
    elif phase == MISSION_PHASE:
        mission.offer(state)
    elif phase == RECRUIT_PHASE:
        recruit.offer(state)
    elif phase == END_PHASE:
        turn_end.offer(state)
    else:
        setup.offer(state)


@verbs.play.define(State)
def play(state: State, action: int) -> None:
    carry_out(state, action)
    go_to_decision(state)


@jit
def carry_out(state: State, action: int) -> None:
    phase = PHASE_OF[state.stage]
    if phase == TRANSPORT_PHASE:
        transport.play(state, action)
    elif phase == COMBAT_PHASE:
        combat.play(state, action)
    elif phase == MISSION_PHASE:
        mission.play(state, action)
    elif phase == RECRUIT_PHASE:
        recruit.play(state, action)
    elif phase == END_PHASE:
        turn_end.play(state, action)
    else:
        setup.play(state, action)


@jit
def go_to_decision(state: State) -> None:
    asked = False
    while state.status == RUNNING and not asked:
        asked = asks(state)


@jit
def asks(state: State) -> bool:
    phase = PHASE_OF[state.stage]
    if phase != COMBAT_PHASE:
        state.player = state.active
    if phase == TRANSPORT_PHASE:
        return transport.asks(state)
    if phase == COMBAT_PHASE:
        return combat.asks(state)
    if phase == MISSION_PHASE:
        return mission.asks(state)
    if phase == RECRUIT_PHASE:
        return recruit.asks(state)
    return phase != END_PHASE or turn_end.asks(state)


@verbs.score.define(State)
def score(state: State, seat: int) -> int:
    return state.totals[seat]
