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
from matrio_env.core.verbs import describe_moves, describe_position
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.board import held_by_rivals
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.features.position import (
    KIND,
    KIND_BLOCK,
    PLAYER_BLOCKS,
    TURN_BLOCKS,
    write_players,
    write_turn,
)
from matrio_env.games.conquest.odds import WIN_CHANCE, largest_rival, reach_chance, straight_with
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
    feature("pending", (2,), "Yours and others' agents expected to fall in the fights to come."),
)
_MOVE = Layout(
    KIND_BLOCK,
    feature("movers", (4,), "How many move; their share of the stack, and army; a rival's."),
    feature("stacks", (4,), "There afterwards: your share, the largest rival, a merger, a fight."),
    feature("fight", (4,), "Your odds there; your expected loss and theirs; their army's share."),
    feature("threat", (2,), "Rival stacks expected to reach and beat yours: there; left behind."),
    feature(
        "reach",
        (2, 4),
        "In one more roll, and in two: smaller rival stacks, their expected loss, the other "
        "rival stacks, and your own agents.",
    ),
    feature(
        "card", (5,), "Fight card, king, its straight flush / 3, four of one, others of its rank."
    ),
    feature("choice", (4,), "A target's agents and unknown cards; or the length or faction named."),
)
# The most are in Zion's mission: a sacrifice on each square, each Revolution, and six single picks.
MOVES = Features(_SUMMARY, _MOVE, SQUARE_COUNT + STRAIGHT_COUNT + 6)
_SUMMARY_BLOCKS, _MOVE_BLOCKS = _SUMMARY.dtype, _MOVE.dtype


@jit
def _per_army(state: State, agents: float) -> float:
    """Counts of agents are relative to the mover's army, since only ratios matter in a fight."""
    return squashed(2 * agents / state.totals[state.player])


@describe_position.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out, army = laid_out(row, _SUMMARY_BLOCKS), max(state.totals[seat], 1)
    write_players(state, seat, out)
    write_turn(state, seat, out)
    lost = destroyed = 0.0
    for square in members(state.occupied[seat] & held_by_rivals(state, seat)):
        own, rival = state.agents[seat, square], largest_rival(state, seat, square)
        lost += (1 - WIN_CHANCE[own, rival]) * own
        destroyed += WIN_CHANCE[own, rival] * rival
    out.pending[0], out.pending[1] = 2 * lost / army, squashed(2 * destroyed / army)


@jit
def _threat(state: State, square: int, agents: int) -> float:
    """Over the rival stacks: two dice's probability of reaching `square`, times that of winning."""
    expected = 0.0
    for offset in range(1, PLAYERS if agents else 1):
        rival = (state.player + offset) % PLAYERS
        for source in members(state.occupied[rival] & ~only(square)):
            odds = WIN_CHANCE[state.agents[rival, source], agents]
            expected += reach_chance(state, rival, source, square) * odds
    return 2 * squashed(2 * expected)


@jit
def _write_square(state: State, square: int, owner: int, change: int, out: Any) -> None:
    """The square once `owner`'s stack on it has changed by so many agents."""
    seat = state.player
    own = min(state.agents[seat, square] + change * (owner == seat), TOKENS)
    largest = rivals = sides = 0
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        agents = state.agents[other, square] + change * (owner == other)
        if agents:
            largest, rivals, sides = max(largest, agents), rivals + agents, sides + 1
            out.fight[3] = max(out.fight[3], agents / state.totals[other])
    out.stacks[0], out.stacks[1] = own / state.totals[seat], _per_army(state, largest)
    out.stacks[2] = change > 0 and state.agents[owner, square] > 0
    out.stacks[3] = sides + (own > 0) > 1
    if out.stacks[3]:
        # Against several sides, these are the odds against the largest.
        odds = WIN_CHANCE[own, largest]
        out.fight[0], out.fight[1] = odds, 2 * (1 - odds) * own / state.totals[seat]
        out.fight[2] = _per_army(state, rivals - (1 - odds) * largest)
    out.threat[0] = _threat(state, square, own)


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
    out.reach[rolls, 0], out.reach[rolls, 1] = 2 * squashed(smaller), _per_army(state, destroyed)
    out.reach[rolls, 2], out.reach[rolls, 3] = squashed(others), own / state.totals[seat]


@jit
def _write_movers(state: State, source: int, owner: int, agents: int, out: Any) -> None:
    out.movers[0], out.movers[1] = squashed(agents / 8), agents / state.agents[owner, source]
    out.movers[2], out.movers[3] = agents / state.totals[owner], owner != state.player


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
    out.threat[1] = _threat(state, source, state.agents[seat, source] - agents * (owner == seat))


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
    straight = straight_with(hand, card)
    out.card[0], out.card[1] = has(FIGHT_CARDS, card), has(KINGS, card)
    out.card[2], out.card[3] = straight / 3, straight >= 4
    out.card[4] = count(hand & SAME_RANK[card] & ~only(card))


@jit
def _write_pick(state: State, action: int, out: Any) -> None:
    seat, hand = state.player, state.hands[state.player]
    is_march = pieces.FIRST_FROM <= action < pieces.FIRST_ESCAPE
    if is_march or pieces.FIRST_OWNER <= action < pieces.DRAW:
        _write_transport(state, action, out)
    elif action < pieces.FIRST_CARD:
        change = -1 if action >= pieces.FIRST_SACRIFICE else 1
        _write_square(state, action % SQUARE_COUNT, seat, change, out)
    elif action < pieces.FIRST_OWNER:
        _write_card(hand, action - pieces.FIRST_CARD, out)
    elif action == pieces.TAKE:
        _write_card(hand, state.pile[state.pile_size - 1], out)
    elif action == pieces.DRAW:
        if state.deck_size and has(known_to(state, seat), state.deck[state.deck_size - 1]):
            _write_card(hand, state.deck[state.deck_size - 1], out)
    elif pieces.FIRST_TARGET <= action < pieces.FIRST_PLAN:
        rival = (seat + 1 + action - pieces.FIRST_TARGET) % PLAYERS
        out.choice[0] = 2 * _per_army(state, state.totals[rival])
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
