"""Matrix Conquest's yardstick: keep one large stack, attack at good odds, save the fight cards.

It collects towards a straight flush, and overthrows the strongest rival when it has one.
"""

import numpy as np

from matrio_env.baselines.heuristics.conquest_moves import best_count, best_move
from matrio_env.compiler.bits import BitSet, count, lowest, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import Generator
from matrio_env.core.state import is_legal, random_action
from matrio_env.core.verbs import heuristic_action, heuristic_weights, potential, progress
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.board import contested
from matrio_env.games.conquest.combat import most_sixes
from matrio_env.games.conquest.features.merits import use_of
from matrio_env.games.conquest.mission import in_sets, must_draw, straights_in
from matrio_env.games.conquest.odds import nearest_straight
from matrio_env.games.conquest.pieces import FIGHT_CARDS, FIRST_CARD, KINGS, PASS, PLAYERS
from matrio_env.games.conquest.state import State
from matrio_env.games.conquest.transport import sources

_EVERY = -1
_AGENT_USE = 10


@jit
def _by_use(hand: BitSet, cards: BitSet, sign: int) -> int:
    """The most useful of `cards`, or with a `sign` of -1 the least."""
    best, chosen = -1000, 0
    for card in members(cards):
        if sign * use_of(hand, card) > best:
            best, chosen = sign * use_of(hand, card), card
    return chosen


@jit
def _spare(hand: BitSet) -> BitSet:
    cards = 0
    for card in members(hand):
        cards |= only(card) if use_of(hand, card) < _AGENT_USE else 0
    return cards


@jit
def _largest_stack(state: State, squares: BitSet) -> int:
    chosen = lowest(squares)
    for square in members(squares):
        if state.agents[state.player, square] > state.agents[state.player, chosen]:
            chosen = square
    return chosen


@jit
def _strongest_target(state: State) -> int:
    best, chosen = -1, 0
    for action in range(pieces.FIRST_TARGET, pieces.FIRST_TARGET + PLAYERS - 1):
        agents = int(state.totals[(state.player + 1 + action - pieces.FIRST_TARGET) % PLAYERS])
        if is_legal(state, action) and agents > best:
            best, chosen = agents, action
    return chosen


@jit
def _transport(state: State, generator: Generator, tally: np.ndarray | None) -> int:
    if state.stage == stages.DROP:
        return PASS
    if state.stage == stages.COUNT:
        return pieces.FIRST_MOVE + best_count(state) - 1
    squares = sources(state) if state.stage == stages.SOURCE else only(state.source)
    if not squares:
        return PASS
    owners = only(state.owner) if state.stage == stages.DESTINATION else _EVERY
    merit, pick = best_move(state, generator, squares, owners, tally)
    hand = state.hands[state.active]
    is_idle = state.stage == stages.SOURCE and merit < 0.1 and not contested(state)
    if is_idle and hand & KINGS and _spare(hand) & KINGS:
        return FIRST_CARD + lowest(_spare(hand) & KINGS)
    return pick


@jit
def _fight(state: State) -> int:
    """Play a card when not ahead, if the hand could at least draw level."""
    seat = state.player
    hand = state.hands[seat]
    behind = most_sixes(state, state.sides & ~only(seat)) - state.sixes[seat]
    if behind >= 0 and count(hand & FIGHT_CARDS) >= max(behind, 1):
        return FIRST_CARD + _by_use(hand, hand & FIGHT_CARDS, -1)
    return PASS


@jit
def _mission(state: State) -> int:
    hand = state.hands[state.active]
    if state.set_size:
        cards = 0
        for card in members(hand):
            cards |= only(card) if is_legal(state, FIRST_CARD + card) else 0
        spare_sets = cards & in_sets(_spare(hand), state.set_size)
        return FIRST_CARD + _by_use(hand, spare_sets if spare_sets else cards, -1)
    if straights_in(hand):
        return pieces.FIRST_REVOLUTION + lowest(straights_in(hand))
    if must_draw(state):
        wanted = state.pile_size and use_of(hand, state.pile[state.pile_size - 1]) >= 8
        return pieces.TAKE if wanted else pieces.DRAW
    if is_legal(state, pieces.PAIR) and in_sets(_spare(hand), 2):
        return pieces.PAIR
    if is_legal(state, pieces.TRIO) and in_sets(_spare(hand), 3):
        return pieces.TRIO
    return PASS


@jit
def _choose(state: State, generator: Generator, tally: np.ndarray | None) -> int:
    """Where the choice is left to chance, `tally` gets each action's weight."""
    stage, seat = state.stage, state.player
    hand, own = state.hands[seat], state.occupied[seat]
    if stages.PHASE_OF[stage] == stages.TRANSPORT_PHASE:
        return _transport(state, generator, tally)
    if stage == stages.MISSION:
        return _mission(state)
    if stage == stages.FIGHT:
        return _fight(state)
    if stage == stages.RECRUIT or stage == stages.REINFORCE:
        return pieces.FIRST_RECRUIT + _largest_stack(state, own)
    if stage == stages.ESCAPE:
        safe = own & ~contested(state)
        return pieces.FIRST_ESCAPE + _largest_stack(state, safe if safe else own)
    if stage == stages.INSIGHT or stage == stages.OVERTHROW:
        return _strongest_target(state)
    if stage == stages.KEEP:
        return FIRST_CARD + _by_use(hand, state.hands[stages.OFFERED], 1)
    if stage == stages.REPLICATE and not _spare(hand):
        return PASS
    if stage == stages.REPLICATE or stage == stages.DISCARD:
        return FIRST_CARD + _by_use(hand, hand, -1)
    if tally is not None:
        for action in range(len(tally)):
            tally[action] = is_legal(state, action)
    return random_action(state, generator)


@heuristic_action.define(State)
def choose(state: State, generator: Generator) -> int:
    return _choose(state, generator, None)


@heuristic_weights.define(State)
def weigh(state: State, generator: Generator, weights: np.ndarray) -> None:
    action = _choose(state, generator, weights)
    if not weights[action]:
        weights.fill(0)
        weights[action] = 1


@potential.define(State)
def promise(state: State, seat: int) -> float:
    """The win reward, if chances went by the square of each player's agents and cards."""
    own = everyone = 0.0
    for other in range(PLAYERS):
        strength = (state.totals[other] + 0.5 * count(state.hands[other])) ** 2
        everyone += strength
        own += strength if other == seat else 0.0
    return (PLAYERS * own / everyone - 1) / (PLAYERS - 1)


# By the most cards held of one straight flush. Without this, self-play never finds the Revolution.
_TOWARDS_REVOLUTION = np.array([0, 0, 0.01, 0.03, 0.06, 0.1])


@progress.define(State)
def towards_revolution(state: State, seat: int) -> float:
    return float(_TOWARDS_REVOLUTION[nearest_straight(state.hands[seat])])
