"""Phase 4, Mission: the draw, sets, Revolutions, Prophecy, the hand limit and the plan."""

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.state import allow, still_in
from matrio_env.games.conquest.board import add_agents, has_most_lines, seen_from
from matrio_env.games.conquest.cards import can_draw, discard, draw, take_from_pile
from matrio_env.games.conquest.combat import knock_out
from matrio_env.games.conquest.pieces import (
    ARCHITECT,
    DRAW,
    FIRST_CARD,
    FIRST_PLAN,
    FIRST_REVOLUTION,
    FIRST_SACRIFICE,
    FIRST_TARGET,
    LONGEST_ROLL,
    PAIR,
    PASS,
    PEEK,
    PLAYERS,
    SAME_RANK,
    SMITH,
    STRAIGHT_COUNT,
    STRAIGHTS,
    TAKE,
    TRIO,
    ZION,
)
from matrio_env.games.conquest.state import (
    DISCARD,
    INSIGHT,
    KEEP,
    MISSION,
    OFFERED,
    OVERTHROW,
    PLAN,
    State,
)

PEEK_DEPTH = 7
SET_REWARD = 3


@jit
def hand_limit(state: State, seat: int) -> int:
    return 9 if state.factions[seat] == ARCHITECT else 7


@jit
def in_sets(hand: BitSet, size: int) -> BitSet:
    """The cards of `hand` that it holds `size` of a kind of."""
    cards = 0
    for card in members(hand):
        cards |= only(card) if count(hand & SAME_RANK[card]) >= size else 0
    return cards


@jit
def straights_in(hand: BitSet) -> BitSet:
    straights = 0
    if count(hand) >= 5:
        for index in range(STRAIGHT_COUNT):
            straights |= int(STRAIGHTS[index] & ~hand == 0) << index
    return straights


@jit
def must_draw(state: State) -> bool:
    return not state.has_drawn and can_draw(state)


@jit
def _may_pair(state: State) -> bool:
    return state.factions[state.active] == SMITH and not state.used_pair


@jit
def _may_peek(state: State) -> bool:
    seat = state.active
    return state.factions[seat] == ZION and state.deck_size > 0 and state.hands[seat] != 0


@jit
def _may_sacrifice(state: State) -> bool:
    seat = state.active
    return state.factions[seat] == ZION and state.totals[seat] > 1 and can_draw(state)


@jit
def _might_act(state: State) -> bool:
    """Whether, for all that the others can tell, there is something to do but pass."""
    cards = count(state.hands[state.active])
    might_discard = cards >= (2 if _may_pair(state) else 5 if state.used_trio else 3)
    return might_discard or must_draw(state) or _may_peek(state) or _may_sacrifice(state)


@jit
def asks(state: State) -> bool:
    seat = state.active
    if has(state.out, seat):
        state.stage = INSIGHT
    elif state.stage == MISSION and state.draws_due:
        _draw_one(state)
    elif state.stage == MISSION and not _might_act(state):
        state.stage = DISCARD
    elif state.stage == DISCARD and count(state.hands[seat]) <= hand_limit(state, seat):
        plans = state.architect_plans_ahead and state.factions[seat] == ARCHITECT
        state.stage = PLAN if plans else INSIGHT
    else:
        return True
    return False


@jit
def _draw_one(state: State) -> None:
    state.draws_due -= 1
    if state.factions[state.active] != ZION:
        draw(state, state.active)
        return
    for _ in range(2):
        draw(state, OFFERED)
    if count(state.hands[OFFERED]) == 2:
        state.stage = KEEP
    else:
        _keep(state, state.hands[OFFERED])


@jit
def _keep(state: State, kept: BitSet) -> None:
    state.hands[state.active] |= kept
    state.hands[OFFERED] &= ~kept
    discard(state, OFFERED, state.hands[OFFERED])
    state.stage = MISSION


@jit
def picked_for_set(state: State) -> BitSet:
    cards = 0
    for place in range(state.set_picked):
        cards |= only(state.set_cards[place])
    return cards


@jit
def offer(state: State) -> None:
    seat = state.active
    hand = state.hands[seat]
    if state.stage == KEEP:
        allow(state, FIRST_CARD, state.hands[OFFERED])
    elif state.stage == OVERTHROW:
        allow(state, FIRST_TARGET, seen_from(seat, still_in(state)) >> 1)
    elif state.stage == DISCARD:
        allow(state, FIRST_CARD, hand)
    elif state.stage == PLAN:
        allow(state, FIRST_PLAN, only(LONGEST_ROLL) - 1)
    elif state.set_picked:
        allow(state, FIRST_CARD, hand & SAME_RANK[state.set_cards[0]] & ~picked_for_set(state))
    elif state.set_size:
        allow(state, FIRST_CARD, in_sets(hand, state.set_size))
    else:
        allow(state, DRAW if must_draw(state) else PASS, 1)
        allow(state, TAKE, int(not state.has_drawn and state.pile_size > 0))
        allow(state, PEEK, int(_may_peek(state)))
        allow(state, PAIR, int(_may_pair(state) and in_sets(hand, 2) != 0))
        allow(state, TRIO, int(not state.used_trio and in_sets(hand, 3) != 0))
        allow(state, FIRST_REVOLUTION, straights_in(hand))
        allow(state, FIRST_SACRIFICE, state.occupied[seat] if _may_sacrifice(state) else 0)


@jit
def play(state: State, action: int) -> None:
    seat = state.active
    if state.stage == KEEP:
        _keep(state, only(action - FIRST_CARD))
    elif state.stage == OVERTHROW:
        knock_out(state, (seat + 1 + action - FIRST_TARGET) % PLAYERS)
        state.stage = MISSION
    elif state.stage == DISCARD:
        discard(state, seat, only(action - FIRST_CARD))
    elif state.stage == PLAN:
        state.stage = INSIGHT if state.plans[0] else PLAN
        state.plans[int(state.plans[0] != 0)] = 1 + action - FIRST_PLAN
    elif state.set_size:
        _add_to_set(state, action - FIRST_CARD)
    elif action == PASS:
        state.stage = DISCARD
    elif action >= FIRST_REVOLUTION:
        discard(state, seat, STRAIGHTS[action - FIRST_REVOLUTION])
        state.stage = OVERTHROW
    elif action >= PEEK:
        state.set_size = 1 if action == PEEK else 2 if action == PAIR else 3
    elif action >= DRAW:
        if action == TAKE:
            take_from_pile(state, seat)
        state.has_drawn = True
        state.draws_due = int(action == DRAW) + int(has_most_lines(state, seat))
    else:
        add_agents(state, seat, action - FIRST_SACRIFICE, -1)
        state.draws_due = 1


@jit
def _add_to_set(state: State, card: int) -> None:
    state.set_cards[state.set_picked] = card
    state.set_picked += 1
    size = state.set_size
    if state.set_picked < size:
        return
    for place in range(size):
        discard(state, state.active, only(state.set_cards[place]))
    forget_set(state)
    if size == 1:
        state.peeked = min(PEEK_DEPTH, state.deck_size)
        learn_peeked(state, state.active)
    else:
        state.used_pair |= size == 2
        state.used_trio |= size == 3
        state.draws_due = SET_REWARD


@jit
def forget_set(state: State) -> None:
    state.set_size = state.set_picked = 0
    for place in range(len(state.set_cards)):
        state.set_cards[place] = 0


@jit
def learn_peeked(state: State, seat: int) -> None:
    for place in range(state.deck_size - state.peeked, state.deck_size):
        state.spied[seat] |= only(state.deck[place])
