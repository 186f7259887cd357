"""What must hold at every decision of Matrix Conquest."""

from matrio_env.compiler.bits import count, has, only
from matrio_env.compiler.jit import jit
from matrio_env.core import verbs
from matrio_env.core.state import RUNNING
from matrio_env.games.conquest.board import contested
from matrio_env.games.conquest.mission import hand_limit
from matrio_env.games.conquest.pieces import (
    ALL_CARDS,
    CARD_COUNT,
    PLAYERS,
    SQUARE_COUNT,
    TOKENS,
)
from matrio_env.games.conquest.state import (
    COMBAT_PHASE,
    DECISION_COUNT,
    KEEP,
    OFFERED,
    PHASE_OF,
    PLAN,
    TRANSPORT_PHASE,
    State,
)


@verbs.audit.define(State)
def audit(state: State) -> None:
    _audit_cards(state)
    for seat in range(PLAYERS):
        agents = squares = 0
        for square in range(SQUARE_COUNT):
            assert state.agents[seat, square] >= 0, "a stack is negative"
            agents += state.agents[seat, square]
            squares |= only(square) if state.agents[seat, square] else 0
        assert agents == state.totals[seat] <= TOKENS, "a player's agents are miscounted"
        assert squares == state.occupied[seat], "the occupied squares are stale"
        if not has(state.forfeited, seat):
            assert has(state.out, seat) == (agents == 0), "out must mean having no agents"
            assert agents or not state.hands[seat], "a player who is out holds cards"
    phase = PHASE_OF[state.stage]
    if phase != TRANSPORT_PHASE and phase != COMBAT_PHASE:
        assert not contested(state), "a square is shared after combat"
    if state.status == RUNNING:
        seat = state.active
        assert state.stage < DECISION_COUNT, "play stopped between decisions"
        assert not has(state.out, state.player), "a player who is out is to move"
        assert (state.stage == KEEP) == (state.hands[OFFERED] != 0), "drawn cards are adrift"
        is_over_limit = count(state.hands[seat]) > hand_limit(state, seat)
        assert not (is_over_limit and state.stage == PLAN), "a hand is over its limit"


@jit
def _audit_cards(state: State) -> None:
    held = piled = stacked = 0
    places = state.deck_size + state.pile_size
    for holder in range(PLAYERS + 1):
        held |= state.hands[holder]
        places += count(state.hands[holder])
    for place in range(state.pile_size):
        piled |= only(state.pile[place])
    for place in range(state.deck_size):
        stacked |= only(state.deck[place])
    assert held | piled | stacked == ALL_CARDS, "a card is missing"
    assert places == CARD_COUNT, "a card is in two places"
    assert not piled & ~state.public, "a discard is not public"
    assert not state.held_over & ~held, "a card that was shown counts as held over"
    assert state.peeked <= state.deck_size, "more of the deck is known than there is"
    for watcher in range(PLAYERS):
        for holder in range(PLAYERS):
            spied = count(state.hands[holder] & state.spied[watcher] & ~state.public)
            assert state.glimpsed[watcher, holder] <= spied, "a watcher knows less than it must"
