"""Phase 2, Transport. A move is picked as: from, owner, to, how many, then drops.

Owner, count and drops are asked for only when there is a choice.
"""

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, only, set_of
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import below
from matrio_env.core.state import NOBODY, allow
from matrio_env.games.conquest.board import (
    add_agents,
    has_most_squares,
    held_by_rivals,
    owners_on,
    seen_from,
)
from matrio_env.games.conquest.cards import put_under_deck
from matrio_env.games.conquest.pieces import (
    ARCHITECT,
    CAN_START,
    FIRST_CARD,
    FIRST_DROP,
    FIRST_FROM,
    FIRST_MOVE,
    FIRST_OWNER,
    FIRST_TO,
    KINGS,
    LONGEST_ROLL,
    MEROVINGIAN,
    NOWHERE,
    PASS,
    PLAYERS,
    REACH,
    TOKENS,
)
from matrio_env.games.conquest.state import (
    ANY_LENGTH,
    COUNT,
    DESTINATION,
    DROP,
    NEXT_FIGHT,
    OWNER,
    ROLL,
    SOURCE,
    State,
)

ALL_LENGTHS = set_of(range(1, LONGEST_ROLL + 1))
ALL_COUNTS = set_of(range(TOKENS))


@jit
def _gain_roll(state: State) -> None:
    chooses = state.factions[state.active] == ARCHITECT and not state.architect_plans_ahead
    state.rolls[ANY_LENGTH if chooses else 1 + below(state, 6)] += 1


@jit
def _roll(state: State) -> None:
    faction = state.factions[state.active]
    for base in range(2):
        if faction == ARCHITECT and state.plans[base]:
            state.rolls[state.plans[base]] += 1
            state.plans[base] = 0
        else:
            _gain_roll(state)
    if has_most_squares(state, state.active):
        _gain_roll(state)
    if faction == MEROVINGIAN:
        for _ in range(2):
            state.manipulations[1 + below(state, 6)] += 1
    state.fought = 0


@jit
def lengths_for(state: State, owner: int) -> BitSet:
    """The distances that the unspent rolls could move `owner`'s agents."""
    is_own = owner == state.active
    if is_own and state.rolls[ANY_LENGTH]:
        return ALL_LENGTHS
    lengths = 0
    for length in range(1, LONGEST_ROLL + 1):
        lengths |= int(state.manipulations[length] + is_own * state.rolls[length] > 0) << length
    return lengths


@jit
def reach(square: int, lengths: BitSet) -> BitSet:
    return REACH[square, lengths >> 1]


@jit
def _starts(state: State, owner: int) -> BitSet:
    """The squares from which some roll could move an agent of `owner`, if one stood there."""
    lengths = lengths_for(state, owner)
    return CAN_START[lowest(lengths)] if lengths else 0


@jit
def sources(state: State) -> BitSet:
    seat = state.active
    own = state.occupied[seat] & _starts(state, seat)
    if state.factions[seat] != MEROVINGIAN:
        return own
    return own | held_by_rivals(state, seat) & _starts(state, (seat + 1) % PLAYERS)


@jit
def movable_owners(state: State, square: int) -> BitSet:
    owners = owners_on(state, square)
    for owner in members(owners):
        owners &= ~(0 if has(_starts(state, owner), square) else only(owner))
    return owners


@jit
def distance(source: int, destination: int) -> int:
    return max(abs((source >> 3) - (destination >> 3)), abs((source & 7) - (destination & 7)))


@jit
def along_the_way(state: State, squares: int) -> int:
    """The square that many steps into the move."""
    step = (state.destination - state.source) // distance(state.source, state.destination)
    return state.source + step * squares


@jit
def asks(state: State) -> bool:
    if state.stage == ROLL:
        _roll(state)
        state.stage = SOURCE
    if state.stage == DROP and (
        state.arriving == 1 or distance(state.source, state.destination) == 1
    ):
        state.stage = SOURCE
    # Any card might be a king.
    if state.stage != SOURCE or state.hands[state.active] or sources(state):
        return True
    _end_phase(state)
    return False


@jit
def _end_phase(state: State) -> None:
    for length in range(LONGEST_ROLL + 1):
        state.rolls[length] = state.manipulations[length] = 0
    state.stage = NEXT_FIGHT


@jit
def offer(state: State) -> None:
    if state.stage == SOURCE:
        squares = sources(state)
        allow(state, FIRST_FROM, squares)
        allow(state, FIRST_CARD, state.hands[state.active] & KINGS)
        allow(state, PASS, int(not squares))
    elif state.stage == OWNER:
        allow(state, FIRST_OWNER, seen_from(state.active, movable_owners(state, state.source)))
    elif state.stage == DESTINATION:
        allow(state, FIRST_TO, reach(state.source, lengths_for(state, state.owner)))
    elif state.stage == COUNT:
        stack = state.agents[state.owner, state.source]
        allow(state, FIRST_MOVE, ALL_COUNTS if stack == TOKENS else ~(-1 << int(stack)))
    else:
        allow(state, FIRST_DROP, only(distance(state.source, state.destination) - 1) - 1)
        allow(state, PASS, 1)


@jit
def play(state: State, action: int) -> None:
    if action == PASS and state.stage == DROP:
        state.stage = SOURCE
    elif action == PASS:
        _end_phase(state)
    elif state.stage == SOURCE and action >= FIRST_CARD:
        put_under_deck(state, state.active, action - FIRST_CARD)
        _gain_roll(state)
    elif state.stage == SOURCE:
        state.source, state.destination, state.arriving = action - FIRST_FROM, NOWHERE, 0
        owners = movable_owners(state, state.source)
        state.owner = lowest(owners) if count(owners) == 1 else NOBODY
        state.stage = OWNER if state.owner == NOBODY else DESTINATION
    elif state.stage == OWNER:
        state.owner = (state.active + action - FIRST_OWNER) % PLAYERS
        state.stage = DESTINATION
    elif state.stage == DESTINATION:
        state.destination = action - FIRST_TO
        _spend_roll(state, distance(state.source, state.destination))
        state.stage = COUNT
        if state.agents[state.owner, state.source] == 1:
            _set_out(state, 1)
    elif state.stage == COUNT:
        _set_out(state, 1 + action - FIRST_MOVE)
    else:
        add_agents(state, state.owner, state.destination, -1)
        add_agents(state, state.owner, along_the_way(state, 1 + action - FIRST_DROP), 1)
        state.arriving -= 1


@jit
def _spend_roll(state: State, length: int) -> None:
    if state.owner == state.active and state.rolls[length]:
        state.rolls[length] -= 1
    elif state.manipulations[length]:
        state.manipulations[length] -= 1
    else:
        state.rolls[ANY_LENGTH] -= 1


@jit
def _set_out(state: State, agents: int) -> None:
    """The agents all go to the destination, and each drop then takes one back."""
    add_agents(state, state.owner, state.source, -agents)
    add_agents(state, state.owner, state.destination, agents)
    state.arriving = agents
    state.stage = DROP
