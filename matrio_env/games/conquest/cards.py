"""Cards moving between deck, hands and discard pile, and who sees them go."""

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import Ints
from matrio_env.core.chance import below
from matrio_env.games.conquest.pieces import CARD_COUNT, PLAYERS, ZION
from matrio_env.games.conquest.state import OFFERED, State

DEALT_FACE_UP = 5


@jit
def known_to(state: State, seat: int) -> BitSet:
    """The cards whose place `seat` knows."""
    offered = state.hands[OFFERED] if seat == state.active else 0
    return state.public | state.spied[seat] | state.hands[seat] | offered


@jit
def show(state: State, holder: int, card: int) -> None:
    """Take `card` out of a hand, face up."""
    if holder != OFFERED and not has(state.public, card):
        for watcher in range(PLAYERS):
            state.glimpsed[watcher, holder] = max(state.glimpsed[watcher, holder] - 1, 0)
    state.hands[holder] &= ~only(card)
    state.held_over &= ~only(card)
    state.public |= only(card)


@jit
def put_on_pile(state: State, card: int) -> None:
    state.pile[state.pile_size] = card
    state.pile_size += 1
    state.public |= only(card)


@jit
def discard(state: State, holder: int, cards: BitSet) -> None:
    """Discard `cards`, in card order."""
    for card in members(cards):
        show(state, holder, card)
        put_on_pile(state, card)


@jit
def _slip_under(stack: Ints, size: int, card: int) -> None:
    for place in range(size, 0, -1):
        stack[place] = stack[place - 1]
    stack[0] = card


@jit
def discard_under_pile(state: State, holder: int, card: int) -> None:
    show(state, holder, card)
    _slip_under(state.pile, state.pile_size, card)
    state.pile_size += 1


@jit
def put_under_deck(state: State, holder: int, card: int) -> None:
    show(state, holder, card)
    _slip_under(state.deck, state.deck_size, card)
    state.deck_size += 1


@jit
def take_from_pile(state: State, seat: int) -> None:
    state.pile_size -= 1
    state.hands[seat] |= only(state.pile[state.pile_size])


@jit
def shuffle_into_deck(state: State, card: int) -> None:
    place = below(state, state.deck_size + 1)
    state.deck[state.deck_size] = state.deck[place]
    state.deck[place] = card
    state.deck_size += 1


@jit
def deal_face_up(state: State) -> None:
    for _ in range(min(DEALT_FACE_UP, state.deck_size - 1)):
        state.deck_size -= 1
        put_on_pile(state, state.deck[state.deck_size])


@jit
def _rank_held_over(state: State) -> None:
    """Put the cards that outlast another reshuffle above those held since. Ranks have no gaps."""
    ranks = 0
    for card in members(state.held_over):
        ranks |= only(state.seniority[card])
    for card in range(CARD_COUNT):
        lower = count(ranks & (only(state.seniority[card]) - 1))
        state.seniority[card] = 1 + lower if has(state.held_over, card) else 0


@jit
def longest_held(state: State, cards: BitSet) -> BitSet:
    """Those of `cards` that have been in a hand, unshown, through the most reshuffles."""
    highest, longest = -1, cards
    for card in members(cards & state.held_over):
        if state.seniority[card] > highest:
            highest, longest = state.seniority[card], 0
        longest |= only(card) if state.seniority[card] == highest else 0
    return longest


@jit
def _reshuffle(state: State) -> None:
    for place in range(state.pile_size):
        shuffle_into_deck(state, state.pile[place])
    state.pile_size = 0
    _rank_held_over(state)
    state.held_over = 0
    for holder in range(PLAYERS + 1):
        state.held_over |= state.hands[holder]
    state.public &= state.held_over
    for seat in range(PLAYERS):
        state.spied[seat] &= state.held_over
    deal_face_up(state)


@jit
def can_draw(state: State) -> bool:
    return state.deck_size + state.pile_size > 0


@jit
def draw(state: State, holder: int) -> None:
    """Move the deck's top card to a hand. With no card in deck or pile, nothing happens."""
    if not can_draw(state):
        return
    if not state.deck_size:
        _reshuffle(state)
    state.deck_size -= 1
    card = state.deck[state.deck_size]
    state.hands[holder] |= only(card)
    if state.peeked:
        state.peeked -= 1
        for watcher in range(PLAYERS):
            if state.factions[watcher] == ZION and holder != OFFERED:
                state.glimpsed[watcher, holder] += not has(state.public, card)
