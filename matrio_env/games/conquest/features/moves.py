"""Every pick of Matrix Conquest, described by what it changes and by the dice's exact odds.

A march has too many ways to split and drop its agents to list, so each of its picks is a move of
its own. Until the count is picked, the rows describe the whole stack. Odds leave cards aside.
"""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.core.features import Features, feature, squashed
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_moves, describe_position
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.combat import most_sixes
from matrio_env.games.conquest.features.position import (
    KIND,
    KIND_BLOCK,
    PLAYER_BLOCKS,
    TURN_BLOCKS,
    write_players,
    write_turn,
)
from matrio_env.games.conquest.odds import WIN_CHANCE, nearest_straight, reach_chance, straight_with
from matrio_env.games.conquest.pieces import (
    AT_DISTANCE,
    FIGHT_CARDS,
    KINGS,
    LONGEST_ROLL,
    PLAYERS,
    SAME_RANK,
    SQUARE_COUNT,
    STRAIGHT_COUNT,
    TOKENS,
)
from matrio_env.games.conquest.state import ANY_LENGTH, State
from matrio_env.games.conquest.transport import (
    along_the_way,
    distance,
    lengths_for,
    movable_owners,
    reach,
)

_SUMMARY = Layout(
    *PLAYER_BLOCKS,
    *TURN_BLOCKS,
    feature("prospects", (3,), "The three `prospects` of a row, as totals over your squares."),
    feature(
        "march", (4,), "While a march awaits its count: its `prospects` and its odds in a fight."
    ),
)
_MOVE = Layout(
    KIND_BLOCK,
    feature("army", (2,), "The change in your agents, and in your squares."),
    feature(
        "movers",
        (5,),
        "The number of agents that move; their share of the stack; their share of the owner's "
        "army; whether the whole stack moves; whether they are a rival's.",
    ),
    feature(
        "stacks",
        (4,),
        "On the square after the move: the share of your army, the largest rival stack, whether "
        "stacks merged, and whether there will be a fight.",
    ),
    feature("fight", (2,), "Your odds there, and the share of their army that a rival has there."),
    feature(
        "prospects",
        (3,),
        "The change in three things: your expected losses in pending fights, your rivals' "
        "expected losses, and your agents weighted by the `threat` to them.",
    ),
    feature(
        "threat",
        (2,),
        "How many rival stacks are expected to reach and beat yours: on the square after the "
        "move, and on the square that it leaves.",
    ),
    feature(
        "reach",
        (2, 4),
        "What the stack could reach with one more roll, and with two: smaller rival stacks, their "
        "expected losses, other rival stacks, and your own agents.",
    ),
    feature("hand", (4,), "The change in your cards, fight cards, kings and nearest straight."),
    feature(
        "card",
        (4,),
        "How many cards you hold of its best straight flush / 3; whether at least four; whether "
        "five; your other cards of its rank. All are negated if you give the card up.",
    ),
    feature("choice", (4,), "A target's agents and unknown cards; or the length or faction named."),
)
# The most are in Zion's mission: a sacrifice on each square, each Revolution, and six single picks.
MOVES = Features(_SUMMARY, _MOVE, SQUARE_COUNT + STRAIGHT_COUNT + 6)
_SUMMARY_BLOCKS, _MOVE_BLOCKS = _SUMMARY.dtype, _MOVE.dtype

# The agents on a square: a player's own, the largest rival's, and all the rivals'.
Sides = tuple[int, int, int]


@jit
def _per_army(state: State, seat: int, agents: float) -> float:
    """Counts of agents are relative to `seat`'s army, since only ratios matter in a fight."""
    return squashed(2 * agents / state.totals[seat])


@jit
def _threat(state: State, seat: int, square: int, agents: int) -> float:
    """Over the rival stacks: two dice's probability of reaching `square`, times that of winning."""
    expected = 0.0
    for offset in range(1, PLAYERS if agents else 1):
        rival = (seat + offset) % PLAYERS
        for source in members(state.occupied[rival] & ~only(square)):
            odds = WIN_CHANCE[state.agents[rival, source], agents]
            expected += reach_chance(state, rival, source, square) * odds
    return 2 * squashed(2 * expected)


@jit
def _sides(state: State, seat: int, square: int, owner: int, change: int) -> Sides:
    """Those on `square`, once `owner`'s stack has changed by so many agents."""
    own, largest, rivals = min(state.agents[seat, square] + change * (owner == seat), TOKENS), 0, 0
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        agents = state.agents[other, square] + change * (owner == other)
        largest, rivals = max(largest, agents), rivals + agents
    return own, largest, rivals


@jit
def _add_losses(state: State, seat: int, sides: Sides, odds: float, sign: int, out: Any) -> None:
    own, largest, rivals = sides
    out[0] += sign * 2 * (1 - odds) * own / state.totals[seat]
    out[1] += sign * _per_army(state, seat, rivals - (1 - odds) * largest)


@jit
def _add_prospects(
    state: State, seat: int, square: int, sides: Sides, sign: int, out: Any
) -> float:
    """Against several sides, the odds are those against the largest. Returns the threat."""
    own, largest, rivals = sides
    if largest and own + rivals > largest:
        _add_losses(state, seat, sides, WIN_CHANCE[own, largest], sign, out)
    threat = _threat(state, seat, square, own)
    out[2] += sign * threat * own / state.totals[seat]
    return threat


@jit
def _add_change(state: State, seat: int, square: int, owner: int, change: int, out: Any) -> float:
    if change:
        _add_prospects(state, seat, square, _sides(state, seat, square, owner, 0), -1, out)
    after = _sides(state, seat, square, owner, change)
    return _add_prospects(state, seat, square, after, int(change != 0), out)


@describe_position.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _SUMMARY_BLOCKS)
    write_players(state, seat, out)
    write_turn(state, seat, out)
    for square in members(state.occupied[seat]):
        _add_prospects(state, seat, square, _sides(state, seat, square, seat, 0), 1, out.prospects)
    if state.status == RUNNING and state.stage == stages.COUNT and state.player == seat:
        owner, agents = state.owner, state.agents[state.owner, state.source]
        _add_change(state, seat, state.source, owner, -agents, out.march)
        _add_change(state, seat, state.destination, owner, agents, out.march)
        own, largest, _ = _sides(state, seat, state.destination, owner, agents)
        out.march[3] = WIN_CHANCE[own, largest] if largest else 0


@jit
def _write_square(state: State, square: int, owner: int, change: int, out: Any) -> None:
    """The square once `owner`'s stack on it has changed by so many agents."""
    seat = state.player
    own, largest, rivals = _sides(state, seat, square, owner, change)
    out.army[1] += (own > 0) - has(state.occupied[seat], square)
    out.stacks[0], out.stacks[1] = own / state.totals[seat], _per_army(state, seat, largest)
    out.stacks[2] = change > 0 and state.agents[owner, square] > 0
    out.stacks[3] = largest > 0 and own + rivals > largest
    out.fight[0] = out.stacks[3] * WIN_CHANCE[own, largest]
    for offset in range(1, PLAYERS if rivals else 1):
        other = (seat + offset) % PLAYERS
        agents = state.agents[other, square] + change * (owner == other)
        out.fight[1] = max(out.fight[1], agents / max(state.totals[other], 1))
    out.threat[0] = _add_change(state, seat, square, owner, change, out.prospects)


@jit
def _lengths_after(state: State, owner: int, length: int) -> BitSet:
    """`lengths_for`, once a roll has moved `owner`'s agents so far."""
    is_own, lengths = owner == state.active, 0
    is_free = is_own and not state.rolls[length] + state.manipulations[length]
    has_any = is_own and state.rolls[ANY_LENGTH] > is_free
    for each in range(1, LONGEST_ROLL + 1):
        rolls = state.manipulations[each] + is_own * state.rolls[each] - (each == length)
        lengths |= int(has_any or rolls > 0) << each
    return lengths


@jit
def _write_reach(
    state: State, owner: int, agents: int, rolls: int, squares: BitSet, out: Any
) -> None:
    """What a stack of `owner`'s finds on `squares`."""
    seat, smaller, others, own, destroyed = state.player, 0, 0, 0, 0.0
    for square in members(squares & state.occupied[seat]):
        own += state.agents[seat, square]
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        for square in members(squares & state.occupied[other] if other != owner else 0):
            stack = state.agents[other, square]
            smaller, others = smaller + (stack < agents), others + (stack >= agents)
            destroyed += (stack < agents) * WIN_CHANCE[agents, stack] * stack
    out.reach[rolls, 0] = 2 * squashed(smaller)
    out.reach[rolls, 1] = _per_army(state, seat, destroyed)
    out.reach[rolls, 2], out.reach[rolls, 3] = squashed(others), own / state.totals[seat]


@jit
def _write_movers(state: State, source: int, owner: int, agents: int, out: Any) -> None:
    out.movers[0], out.movers[1] = squashed(agents / 8), agents / state.agents[owner, source]
    out.movers[2], out.movers[3] = agents / state.totals[owner], out.movers[1] == 1
    out.movers[4] = owner != state.player


@jit
def _write_start(state: State, source: int, owner: int, out: Any) -> None:
    """A stack that is yet to be given a destination."""
    agents, lengths, further = state.agents[owner, source], lengths_for(state, owner), 0
    for length in members(lengths):
        later = _lengths_after(state, owner, length)
        for square in members(AT_DISTANCE[source, length] if later else 0):
            further |= reach(square, later)
    _write_movers(state, source, owner, agents, out)
    _write_square(state, source, owner, 0, out)
    _write_reach(state, owner, agents, 0, reach(source, lengths), out)
    _write_reach(state, owner, agents, 1, further & ~reach(source, lengths) & ~only(source), out)


@jit
def _write_march(
    state: State, source: int, square: int, agents: int, lengths: BitSet, out: Any
) -> None:
    """`lengths` are those of the rolls that will be left."""
    seat, owner = state.player, state.owner
    _write_movers(state, source, owner, agents, out)
    _write_square(state, square, owner, agents, out)
    onward = reach(square, lengths) & ~only(source)
    _write_reach(state, owner, state.agents[owner, square] + agents, 0, onward, out)
    out.threat[1] = _add_change(state, seat, source, owner, -agents, out.prospects)
    out.army[1] -= owner == seat and agents == state.agents[seat, source]


@jit
def _write_transport(state: State, action: int, out: Any) -> None:
    source, owner = state.source, state.owner
    if action < pieces.FIRST_TO:
        # Of a shared square, the mover's own stack is described if it can move.
        source = action - pieces.FIRST_FROM
        owners = movable_owners(state, source)
        owner = state.player if has(owners, state.player) else lowest(owners)
    elif pieces.FIRST_OWNER <= action < pieces.FIRST_DROP:
        owner = (state.active + action - pieces.FIRST_OWNER) % PLAYERS
    if state.stage < stages.DESTINATION:
        _write_start(state, source, owner, out)
        return
    if state.stage == stages.DESTINATION:
        square, agents = action - pieces.FIRST_TO, state.agents[owner, source]
        lengths = _lengths_after(state, owner, distance(source, square))
    elif state.stage == stages.COUNT:
        square, agents = state.destination, 1 + action - pieces.FIRST_MOVE
        lengths = lengths_for(state, owner)
    else:
        source, square = state.destination, along_the_way(state, 1 + action - pieces.FIRST_DROP)
        agents, lengths = 1, lengths_for(state, owner)
    _write_march(state, source, square, agents, lengths, out)


@jit
def _write_card(hand: BitSet, card: int, out: Any) -> None:
    """`card` joins the hand, or leaves it."""
    sign, straight = -1 if has(hand, card) else 1, straight_with(hand, card)
    out.hand[0], out.hand[1] = sign, sign * has(FIGHT_CARDS, card)
    out.hand[2] = sign * has(KINGS, card)
    out.hand[3] = nearest_straight(hand ^ only(card)) - nearest_straight(hand)
    out.card[0], out.card[1] = sign * straight / 3, sign * (straight >= 4)
    out.card[2] = sign * (straight == 5)
    out.card[3] = sign * count(hand & SAME_RANK[card] & ~only(card))


@jit
def _odds_by_sixes(state: State, more: int, sides: Sides) -> float:
    """If nobody plays another card. A tie is rolled afresh."""
    seat = state.player
    lead = state.sixes[seat] + more - most_sixes(state, state.sides & ~only(seat))
    return 1.0 * (lead > 0) if lead else float(WIN_CHANCE[sides[0], sides[1]])


@jit
def _write_fight(state: State, more: int, out: Any) -> None:
    """The fight in hand, with so many more sixes."""
    seat = state.player
    sides = _sides(state, seat, state.battlefield, seat, 0)
    out.fight[0] = _odds_by_sixes(state, more, sides)
    _add_losses(state, seat, sides, _odds_by_sixes(state, 0, sides), -1, out.prospects)
    _add_losses(state, seat, sides, out.fight[0], 1, out.prospects)


@jit
def _write_pick(state: State, action: int, out: Any) -> None:
    seat, hand = state.player, state.hands[state.player]
    is_march = pieces.FIRST_FROM <= action < pieces.FIRST_ESCAPE
    if state.stage == stages.FIGHT:
        _write_fight(state, int(action != pieces.PASS), out)
    if is_march or pieces.FIRST_OWNER <= action < pieces.DRAW:
        _write_transport(state, action, out)
    elif action < pieces.FIRST_CARD:
        out.army[0] = change = -1 if action >= pieces.FIRST_SACRIFICE else 1
        _write_square(state, action % SQUARE_COUNT, seat, change, out)
    elif action < pieces.FIRST_OWNER:
        _write_card(hand, action - pieces.FIRST_CARD, out)
    elif action == pieces.TAKE:
        _write_card(hand, state.pile[state.pile_size - 1], out)
    elif action == pieces.DRAW:
        out.hand[0] = 1
        if state.deck_size and has(known_to(state, seat), state.deck[state.deck_size - 1]):
            _write_card(hand, state.deck[state.deck_size - 1], out)
    elif pieces.FIRST_TARGET <= action < pieces.FIRST_PLAN:
        rival = (seat + 1 + action - pieces.FIRST_TARGET) % PLAYERS
        out.choice[0] = 2 * _per_army(state, seat, state.totals[rival])
        out.choice[1] = squashed(count(state.hands[rival] & ~known_to(state, seat)) / 2)
    elif pieces.FIRST_PLAN <= action < pieces.FIRST_FACTION:
        out.choice[2] = (1 + action - pieces.FIRST_PLAN) / LONGEST_ROLL
    elif pieces.FIRST_FACTION <= action < pieces.PASS:
        out.choice[action - pieces.FIRST_FACTION] = 1


@describe_moves.define(State)
def every_move(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    size = 0
    for word in range(len(state.legal)):
        for bit in members(state.legal[word]):
            action, out = 64 * word + bit, laid_out(rows[size], _MOVE_BLOCKS)
            out.kind[KIND[action]], actions[size] = 1, action
            _write_pick(state, action, out)
            size += 1
    return size
