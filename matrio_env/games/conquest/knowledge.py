"""Redrawing the cards whose place one Matrix Conquest player does not know."""

from matrio_env.compiler.bits import BitSet, count, has, only
from matrio_env.compiler.jit import jit
from matrio_env.core import verbs
from matrio_env.core.chance import any_member, some_members
from matrio_env.games.conquest.cards import known_to, longest_held
from matrio_env.games.conquest.mission import forget_set, learn_peeked
from matrio_env.games.conquest.pieces import ALL_CARDS, CARD_COUNT, PLAYERS, ZION
from matrio_env.games.conquest.state import State


@verbs.resample.define(State)
def resample(state: State, seat: int) -> None:
    unknown = ALL_CARDS & ~known_to(state, seat)
    # Everyone can tell which cards have been held since each reshuffle, and how many by each hand.
    held = unknown & state.held_over
    while held:
        oldest = longest_held(state, held)
        _redraw_hands(state, oldest)
        held &= ~oldest
    rest = _redraw_hands(state, unknown & ~state.held_over)
    for place in range(state.deck_size):
        if has(unknown, state.deck[place]):
            state.deck[place] = any_member(state, rest)
            rest &= ~only(state.deck[place])
    # The unused places still name the cards that lay there, such as the last ones drawn.
    for place in range(state.deck_size, CARD_COUNT):
        state.deck[place] = 0
    for place in range(state.pile_size, CARD_COUNT):
        state.pile[place] = 0
    # The others cannot see that a set is being picked, so for them it has not begun.
    if seat != state.active:
        forget_set(state)
    for watcher in range(PLAYERS):
        if watcher != seat:
            _redraw_spying(state, watcher, seat)


@jit
def _redraw_hands(state: State, pool: BitSet) -> BitSet:
    """Swap each hand's cards of `pool` for as many random ones of it. Returns those left over."""
    rest = pool
    for holder in range(PLAYERS + 1):
        drawn = some_members(state, rest, count(state.hands[holder] & pool))
        state.hands[holder] = state.hands[holder] & ~pool | drawn
        rest &= ~drawn
    return rest


@jit
def _redraw_spying(state: State, watcher: int, seat: int) -> None:
    """`seat` knows which of its own cards `watcher` has seen; of other hands, only how many."""
    state.spied[watcher] &= state.hands[seat] & ~state.public
    for holder in range(PLAYERS):
        if holder != seat and holder != watcher:
            _spy_on(state, watcher, holder)
    if state.factions[watcher] == ZION:
        learn_peeked(state, watcher)


@jit
def _spy_on(state: State, watcher: int, holder: int) -> None:
    secret, due = state.hands[holder] & ~state.public, int(state.glimpsed[watcher, holder])
    while due and secret:
        # Insight shows a whole hand, so whoever has seen a card has seen those held for longer.
        cards = secret if state.factions[watcher] == ZION else longest_held(state, secret)
        seen = some_members(state, cards, min(due, count(cards)))
        state.spied[watcher] |= seen
        secret, due = secret & ~cards, due - count(seen)
