"""Redrawing what one Letter Grid player cannot know of the other, and retracing a round."""

import numpy as np

from matrio_env.compiler.bits import members, only
from matrio_env.compiler.jit import jit
from matrio_env.core import verbs
from matrio_env.core.chance import any_member, below
from matrio_env.core.state import NOBODY
from matrio_env.games.letter_grid.pieces import (
    DECK_SIZE,
    FIRST_CARD,
    FIRST_LABELS,
    FIRST_SQUARE,
    FRAME,
    KIND_COUNT,
    LABELLING_COUNT,
    PLAYERS,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import (
    PICK_CARD,
    PICK_SQUARE,
    SCORED,
    UNLABELLED,
    State,
    begin_round,
    cards_in_hand,
    copies_placed,
    deck_size,
    placer_of,
    play,
    role_of,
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


@verbs.retrace.define(State)
def retrace(state: State, start: State, picks: np.ndarray) -> int:
    if state.phase != PICK_CARD and state.phase != PICK_SQUARE:
        return 0
    index, size = state.this_round, 0
    _put_decks_back(start)
    for role in range(PLAYERS):
        seat = role_of(role, index)
        for place in range(deck_size(state)):
            pick = FIRST_CARD + state.decks[index, seat, place]
            if state.open_cards:
                play(start, pick)
            else:
                picks[size], size = pick if seat == state.player else verbs.SECRET, size + 1
    for role in range(PLAYERS):
        seat = role_of(role, index)
        pick = FIRST_LABELS + state.labels[index, seat]
        picks[size], size = pick if seat == state.player else verbs.SECRET, size + 1
    for turn in range(state.placed):
        role = role_of(placer_of(state, index, turn), index)
        picks[size] = FIRST_CARD + state.placed_cards[index, turn]
        picks[size + 1] = FIRST_SQUARE + FRAME[role, state.placed_squares[index, turn]]
        size += 2
    picks[size] = FIRST_CARD + state.picked
    # The coin must fall as it did.
    first_role, before = role_of(placer_of(state, index, 0), index), start.rng
    while state.first_role == NOBODY and below(start, 2) != first_role:
        before = start.rng
    start.rng = before
    return size + (state.phase == PICK_SQUARE)


@jit
def _put_decks_back(state: State) -> None:
    for seat in range(PLAYERS):
        for place in range(deck_size(state)):
            stock(state, seat, state.decks[state.this_round, seat, place], 1)
        # A later round keeps its cards as shown, since an earlier one may have shown them.
        for card in range(KIND_COUNT if not (state.this_round or state.open_cards) else 0):
            state.shown[seat, card] = 0
    begin_round(state)
