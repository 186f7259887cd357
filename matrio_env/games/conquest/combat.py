"""Phase 3, Combat: dice, then cards, then losses and Zion's Escape, square by square."""

from matrio_env.compiler.bits import count, lowest, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import below
from matrio_env.core.state import allow, finish, still_in
from matrio_env.games.conquest.board import add_agents, contested, first_from, owners_on
from matrio_env.games.conquest.cards import discard, discard_under_pile
from matrio_env.games.conquest.pieces import (
    ARCHITECT,
    FIGHT_CARDS,
    FIRST_CARD,
    FIRST_ESCAPE,
    NOWHERE,
    PASS,
    PLAYERS,
    ZION,
)
from matrio_env.games.conquest.state import (
    ESCAPE,
    FIGHT,
    LOSSES,
    MISSION,
    NEXT_FIGHT,
    State,
)


@jit
def knock_out(state: State, seat: int) -> None:
    for square in members(state.occupied[seat]):
        add_agents(state, seat, square, -state.agents[seat, square])
    discard(state, seat, state.hands[seat])
    state.out |= only(seat)
    if state.factions[seat] == ARCHITECT:
        state.plans[0] = state.plans[1] = 0
    if count(still_in(state)) == 1:
        finish(state, still_in(state))


@jit
def asks(state: State) -> bool:
    if state.stage == NEXT_FIGHT:
        _begin_fight(state)
    elif state.stage == LOSSES:
        _take_next_loss(state)
    elif state.stage == ESCAPE:
        if state.escaping:
            return True
        state.stage = LOSSES
    elif state.passes == count(state.sides):
        _find_losers(state)
    elif state.hands[state.player]:
        # Any card might be a six or a queen.
        return True
    else:
        play(state, PASS)
    return False


@jit
def _begin_fight(state: State) -> None:
    """Roll for the first contested square. After a tie, that is the same square again."""
    squares = contested(state)
    for seat in range(PLAYERS):
        state.sixes[seat] = 0
    state.sides = state.passes = 0
    if not squares:
        state.battlefield = NOWHERE
        state.stage = MISSION
        return
    state.battlefield = lowest(squares)
    state.fought |= only(state.battlefield)
    state.sides = owners_on(state, state.battlefield)
    for seat in members(state.sides):
        for _ in range(2 * state.agents[seat, state.battlefield]):
            state.sixes[seat] += below(state, 6) == 5
    state.player = first_from(state.sides, state.active)
    state.stage = FIGHT


@jit
def most_sixes(state: State, seats: int) -> int:
    most = 0
    for seat in members(seats):
        most = max(most, state.sixes[seat])
    return most


@jit
def _find_losers(state: State) -> None:
    top = most_sixes(state, state.sides)
    for seat in members(state.sides):
        state.losers |= only(seat) if state.sixes[seat] < top else 0
    state.stage = LOSSES


@jit
def _take_next_loss(state: State) -> None:
    if not state.losers:
        state.stage = NEXT_FIGHT
        return
    seat = first_from(state.losers, state.active)
    state.losers &= ~only(seat)
    agents = state.agents[seat, state.battlefield]
    add_agents(state, seat, state.battlefield, -agents)
    if not state.totals[seat]:
        knock_out(state, seat)
    elif state.factions[seat] == ZION:
        for _ in range(agents):
            state.escaping += below(state, 6) >= 4
        state.player = seat
        state.stage = ESCAPE


@jit
def offer(state: State) -> None:
    if state.stage == ESCAPE:
        allow(state, FIRST_ESCAPE, state.occupied[state.player])
    else:
        allow(state, FIRST_CARD, state.hands[state.player] & FIGHT_CARDS)
        allow(state, PASS, 1)


@jit
def play(state: State, action: int) -> None:
    seat = state.player
    if state.stage == ESCAPE:
        add_agents(state, seat, action - FIRST_ESCAPE, 1)
        state.escaping -= 1
        return
    if action == PASS:
        state.passes += 1
    else:
        discard_under_pile(state, seat, action - FIRST_CARD)
        state.sixes[seat] += 1
        state.passes = 0
    state.player = first_from(state.sides, seat + 1)
