"""The rules of MatriO. A move is two actions: a card, then a tray."""

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import Ints, field
from matrio_env.core import verbs
from matrio_env.core.chance import some_members
from matrio_env.core.state import NOBODY, GameState, action_set, allow, finish, still_in
from matrio_env.games.matrio.pieces import (
    ACTIONS,
    ALL_CARDS,
    ALL_CELLS,
    ALL_TRAYS,
    CARD_COUNT,
    CELL_COUNT,
    COLUMN_TRAY,
    CROSSING_CELL,
    FIRST_CARD,
    FIRST_TRAY,
    HAND_SIZE,
    JOKERS,
    NO_CARD,
    PARTNER_TRAY,
    PLAYERS,
    ROW_TRAY,
    SUIT,
    TRAY_COUNT,
    TRAYS_OF_CELL,
    TRAYS_OF_SUIT,
    TWO_OF_CLUBS,
    VALUE,
)


class State(GameState):
    lead_two_of_clubs: bool = field(np.bool_, lasting=True)

    legal: Ints = action_set(len(ACTIONS))
    hands: Ints = field(np.int64, PLAYERS)  # for a player who is out: the cards discarded unseen
    seen: BitSet = field(np.int64)
    picked: int = field(np.int8)  # still in the hand, and known to the mover alone
    starter: int = field(np.int8)

    filled: BitSet = field(np.int32)
    tops: Ints = field(np.int8, TRAY_COUNT)
    values: Ints = field(np.int8, TRAY_COUNT)  # 0 for an empty tray
    claimed: BitSet = field(np.int16)
    owners: Ints = field(np.int8, CELL_COUNT)
    cells_of: Ints = field(np.int16, PLAYERS)  # a set for each player
    cells: Ints = field(np.int16, CELL_COUNT)
    totals: Ints = field(np.int16, PLAYERS)
    # What each player's total gains when a tray's value rises by 1.
    leverage: Ints = field(np.int8, PLAYERS, TRAY_COUNT)

    moves: int = field(np.int8)
    move_seats: Ints = field(np.int8, CARD_COUNT)
    move_cards: Ints = field(np.int8, CARD_COUNT)
    move_trays: Ints = field(np.int8, CARD_COUNT)


@verbs.deal.define(State)
def deal(state: State) -> None:
    deck = ALL_CARDS
    for seat in range(PLAYERS):
        state.hands[seat] = some_members(state, deck, HAND_SIZE)
        deck &= ~state.hands[seat]
        if has(state.hands[seat], TWO_OF_CLUBS):
            state.player = state.starter = seat
    clear_board(state)


@jit
def clear_board(state: State) -> None:
    """Set the fields that do not start as zero."""
    state.picked = NO_CARD
    for cell in range(CELL_COUNT):
        state.owners[cell] = NOBODY


@jit
def hand_of(state: State, seat: int) -> BitSet:
    return 0 if has(state.out, seat) else state.hands[seat]


@jit
def playable_cards(state: State) -> BitSet:
    if state.lead_two_of_clubs and not state.filled:
        return only(TWO_OF_CLUBS)
    return state.hands[state.player]


@jit
def open_trays(state: State, card: int) -> BitSet:
    """The trays that `card` may be played on."""
    if has(JOKERS, card):
        return ALL_TRAYS
    empty_of_suit = TRAYS_OF_SUIT[SUIT[card]] & ~state.filled
    return empty_of_suit if empty_of_suit else state.filled


@verbs.offer.define(State)
def offer(state: State) -> None:
    if state.picked == NO_CARD:
        allow(state, FIRST_CARD, playable_cards(state))
    else:
        allow(state, FIRST_TRAY, open_trays(state, state.picked))


@verbs.play.define(State)
def play(state: State, action: int) -> None:
    if action < FIRST_TRAY:
        state.picked = action - FIRST_CARD
        return
    mover, card, tray = state.player, state.picked, action - FIRST_TRAY
    state.picked = NO_CARD
    state.hands[mover] &= ~only(card)
    state.move_seats[state.moves] = mover
    state.move_cards[state.moves] = card
    state.move_trays[state.moves] = tray
    state.moves += 1

    completed = cells_completed(state, tray)
    put(state, card, tray)
    for cell in members(completed):
        claim(state, cell, mover)
    pass_turn(state)


@jit
def claiming_trays(state: State) -> BitSet:
    """The empty trays that are the last of their line, and cross a full line."""
    trays = 0
    for cell in range(CELL_COUNT):
        gaps = TRAYS_OF_CELL[cell] & ~state.filled
        if count(gaps) == 1:
            trays |= gaps
    return trays


@jit
def cells_completed(state: State, tray: int) -> BitSet:
    """The cells whose row and column a card on `tray` would fill for the first time."""
    completed = 0
    for crossing in range(3):
        cell = CROSSING_CELL[tray, crossing]
        if TRAYS_OF_CELL[cell] & ~state.filled == only(tray):
            completed |= only(cell)
    return completed


@jit
def put(state: State, card: int, tray: int) -> None:
    """Make `card` the top of `tray`, and rescore the claimed cells in its line."""
    rise = VALUE[card] - state.values[tray]
    state.tops[tray] = card
    state.values[tray] = VALUE[card]
    state.filled |= only(tray)
    state.seen |= only(card)
    for crossing in range(3):
        cell, partner = CROSSING_CELL[tray, crossing], PARTNER_TRAY[tray, crossing]
        owner = state.owners[cell]
        if owner != NOBODY:
            state.cells[cell] += rise * state.values[partner]
            state.totals[owner] += rise * state.values[partner]
            state.leverage[owner, partner] += rise


@jit
def dot_product(state: State, cell: int) -> int:
    product = 0
    for suit in range(4):
        product += state.values[ROW_TRAY[cell, suit]] * state.values[COLUMN_TRAY[cell, suit]]
    return product


@jit
def claim(state: State, cell: int, owner: int) -> None:
    state.claimed |= only(cell)
    state.owners[cell] = owner
    state.cells_of[owner] |= only(cell)
    state.cells[cell] = dot_product(state, cell)
    state.totals[owner] += state.cells[cell]
    for suit in range(4):
        in_row, in_column = ROW_TRAY[cell, suit], COLUMN_TRAY[cell, suit]
        state.leverage[owner, in_row] += state.values[in_column]
        state.leverage[owner, in_column] += state.values[in_row]
    if state.claimed == ALL_CELLS:
        for seat in range(PLAYERS):
            state.out |= 0 if state.cells_of[seat] else only(seat)


@jit
def pass_turn(state: State) -> None:
    for step in range(1, PLAYERS + 1):
        seat = (state.player + step) % PLAYERS
        if hand_of(state, seat):
            state.player = seat
            return
    finish(state, leaders(state))


@jit
def leaders(state: State) -> BitSet:
    """The players still in who have the highest total."""
    leading, best = 0, 0
    for seat in members(still_in(state)):
        if not leading or state.totals[seat] > best:
            leading, best = 0, state.totals[seat]
        if state.totals[seat] == best:
            leading |= only(seat)
    return leading


@jit
def claim_value(state: State, tray: int) -> tuple[int, int]:
    """What the cells that `tray` would complete are worth: (with a joker, per card point)."""
    base = per_point = 0
    completed = cells_completed(state, tray)
    if completed:
        for crossing in range(3):
            if has(completed, CROSSING_CELL[tray, crossing]):
                base += dot_product(state, CROSSING_CELL[tray, crossing])
                per_point += state.values[PARTNER_TRAY[tray, crossing]]
    return base, per_point


@verbs.score.define(State)
def score(state: State, seat: int) -> int:
    return state.totals[seat]
