"""Redrawing what one Letter Grid player cannot know of the other."""

from matrio_env.compiler.bits import members, only
from matrio_env.compiler.jit import jit
from matrio_env.core import verbs
from matrio_env.core.chance import any_member, below
from matrio_env.games.letter_grid.pieces import (
    DECK_SIZE,
    KIND_COUNT,
    LABELLING_COUNT,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import (
    PICK_SQUARE,
    SCORED,
    UNLABELLED,
    State,
    cards_in_hand,
    copies_placed,
    placer_of,
    stock,
    take_from_hand,
)


@jit
def rounds_scored(state: State) -> int:
    return state.this_round + (state.phase == SCORED)


@jit
def victor_of(state: State, round_index: int) -> int:
    return (state.victors >> round_index) & 1


@verbs.resample.define(State)
def resample(state: State, seat: int) -> None:
    other = 1 - seat
    if not state.open_cards:
        _redraw_cards(state, other)
    if state.phase != SCORED and state.labels[state.this_round, other] != UNLABELLED:
        state.labels[state.this_round, other] = below(state, LABELLING_COUNT)
    if state.phase == PICK_SQUARE and state.player == other:
        state.picked = any_member(state, cards_in_hand(state, other))


@jit
def _redraw_cards(state: State, other: int) -> None:
    scored = rounds_scored(state)
    _redraw_inventory(state, other)
    # The other's earlier decks are hidden too, so wind the stakes back and redraw those in order.
    for earlier in range(scored - 1, -1, -1):
        stock(state, other, state.stakes[earlier], -1 if victor_of(state, earlier) == other else 1)
    for earlier in range(scored):
        _redraw_deck(state, other, earlier, DECK_SIZE, SQUARE_COUNT)
        for place in range(DECK_SIZE):
            stock(state, other, state.decks[earlier, other, place], 1)
        stock(state, other, state.stakes[earlier], 1 if victor_of(state, earlier) == other else -1)
    if state.phase == SCORED:
        return

    _redraw_deck(state, other, state.this_round, state.chosen[other], state.placed)
    state.unplayed[other] = only(state.chosen[other]) - 1
    for turn in range(placer_of(state, state.this_round, 0) ^ other, state.placed, 2):
        take_from_hand(state, other, state.placed_cards[state.this_round, turn])


@jit
def _redraw_inventory(state: State, owner: int) -> None:
    """Fill the reserve with the cards that have been shown, and random ones for the rest."""
    unknown, kinds = state.sizes[owner], 0
    for card in range(KIND_COUNT):
        state.reserve[owner, card] = state.shown[owner, card]
    for card in range(KIND_COUNT):
        kinds |= only(card) if state.shown[owner, card] else 0
        unknown -= state.shown[owner, card]
    state.in_reserve[owner] = kinds
    for _ in range(unknown):
        stock(state, owner, below(state, KIND_COUNT), 1)


@jit
def _redraw_deck(state: State, owner: int, round_index: int, size: int, turns: int) -> None:
    """Take a deck out of the reserve: the cards seen in it and random others, in random order."""
    taken = 0
    for turn in range(placer_of(state, round_index, 0) ^ owner, turns, 2):
        _slip_in(state, owner, round_index, taken, state.placed_cards[round_index, turn])
        taken += 1
    if turns == SQUARE_COUNT and victor_of(state, round_index) != owner:
        stake = state.stakes[round_index]
        if not copies_placed(state, round_index, owner, stake, turns):
            _slip_in(state, owner, round_index, taken, stake)
            taken += 1
    copies = 0
    for card in members(state.in_reserve[owner]):
        copies += state.reserve[owner, card]
    for place in range(taken, size):
        position = below(state, copies - (place - taken))
        _slip_in(state, owner, round_index, place, _nth_in_reserve(state, owner, position))


@jit
def _slip_in(state: State, owner: int, round_index: int, size: int, card: int) -> None:
    """Move `card` from the reserve to a random place in a deck of `size` cards."""
    stock(state, owner, card, -1)
    place = below(state, size + 1)
    state.decks[round_index, owner, size] = state.decks[round_index, owner, place]
    state.decks[round_index, owner, place] = card


@jit
def _nth_in_reserve(state: State, owner: int, position: int) -> int:
    for card in members(state.in_reserve[owner]):
        position -= state.reserve[owner, card]
        if position < 0:
            break
    return card
