"""MatriO in more detail: the race for the cells, and how the next round might go."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.compiler.vectors import Lanes, largest, maximum, places_of
from matrio_env.core.features import feature, squashed
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import list_in_detail, summarise_in_detail
from matrio_env.games.matrio.features import candidates
from matrio_env.games.matrio.features.candidates import best_trays, only_on
from matrio_env.games.matrio.features.leads import extremes, lead_of, leads_by_tray
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    ALL_CELLS,
    ALL_TRAYS,
    CARD_COUNT,
    CROSSING_CELL,
    NO_CARD,
    OF_SUIT,
    PLAYERS,
    TRAYS_OF_CELL,
    TRAYS_OF_SUIT,
    VALUE,
)
from matrio_env.games.matrio.rules import State, hand_of, open_trays, playable_cards, put

_COVERS_TRIED = 2
_LINES = 3
_FAR_BEHIND = -20_000
_BY_VALUE = table(sorted(range(CARD_COUNT), key=VALUE.tolist().__getitem__))

_MORE = Layout(
    feature("gaps", (2, _LINES), "The empty trays of the rows, then the columns, fewest first."),
    feature(
        "safe", (4,), "Trays that offer no cell, also modulo 4; your fillers with one, and without."
    ),
    feature("reserves", (4,), "Your cards from 7 up, from −7 down, within ±3, and beyond ±8."),
    feature("threats", (PLAYERS - 1,), "The lead that each rival could take with one card."),
    feature(
        "foresight",
        (4, 3),
        "Your lead, at two scales, and your strike, once each rival has made its best cover. They "
        "hold a low, a middling and a high unseen card, in three orders; then the two extremes.",
    ),
)
DETAILS = candidates.FEATURES.with_details(_MORE, _MORE)
_SUMMARY_SIZE = candidates.SUMMARY.size
_CANDIDATE_SIZE = candidates.CANDIDATE.size
_RECORD = _MORE.dtype

Cards = tuple[int, int, int, int, int]


@jit
def _nth_by_value(cards: BitSet, place: int) -> int:
    for card in _BY_VALUE:
        place -= has(cards, card)
        if place < 0:
            break
    return int(card)


@jit
def _typical_cards(state: State, seat: int) -> Cards:
    """Of the unseen: a low, a middling and a high one, the lowest, and the highest."""
    unseen = ALL_CARDS & ~state.seen & ~state.hands[seat]
    size = count(unseen)
    return (
        _nth_by_value(unseen, size // 6),
        _nth_by_value(unseen, size // 2),
        _nth_by_value(unseen, 5 * size // 6),
        _nth_by_value(unseen, 0),
        _nth_by_value(unseen, size - 1),
    )


@jit
def _leads(state: State, seat: int, one: int, other: int) -> Lanes:
    """By tray, for a cover with the better of two values."""
    leads = maximum(leads_by_tray(state, seat, one), leads_by_tray(state, seat, other))
    return only_on(state, state.filled, leads)


@jit
def _strike(state: State, seat: int, one: int, other: int) -> None:
    """Make the best cover with either card."""
    leads = _leads(state, seat, VALUE[one], VALUE[other])
    tray = lowest(places_of(leads, largest(leads)))
    is_one = has(places_of(leads_by_tray(state, seat, VALUE[one]), largest(leads)), tray)
    put(state, one if is_one else other, tray)


@jit
def _write_foresight(scratch: np.ndarray, seat: int, hand: BitSet, cards: Cards, out: Any) -> None:
    board, later, (high, low) = scratch[0], scratch[1], extremes(hand)
    for gone in members(board.out):
        board.totals[gone] = _FAR_BEHIND
    for offset in range(1, PLAYERS):
        if hand_of(board, (seat + offset) % PLAYERS):
            leads = _leads(board, seat + offset, VALUE[cards[3]], VALUE[cards[4]])
            out.threats[offset - 1] = squashed(largest(leads) / 100)
    for order in range(4):
        scratch[1] = board
        for offset in range(1, PLAYERS):
            card = cards[(order + offset) % 3]
            one, other = (card, card) if order < 3 else (cards[3], cards[4])
            if hand_of(board, (seat + offset) % PLAYERS):
                _strike(later, seat + offset, one, other)
        lead = lead_of(later, seat)
        strike = largest(_leads(later, seat, high, low)) if hand else lead
        out.foresight[order, 0], out.foresight[order, 1] = squashed(lead / 10), squashed(lead / 100)
        out.foresight[order, 2] = squashed(strike / 100)


@jit
def _write_race(state: State, hand: BitSet, out: Any) -> None:
    empty = safe = ALL_TRAYS & ~state.filled
    for side in range(2):
        lines = empty >> 4 * _LINES * side
        a, b, c = count(lines & 0x00F), count(lines & 0x0F0), count(lines & 0xF00)
        out.gaps[side, 0], out.gaps[side, 2] = min(a, b, c) / 2, max(a, b, c) / 2
        out.gaps[side, 1] = (a + b + c - min(a, b, c) - max(a, b, c)) / 2
    for tray in members(empty):
        for crossing in range(_LINES):
            cell = CROSSING_CELL[tray, crossing]
            safe &= ~only(tray) if count(TRAYS_OF_CELL[cell] & empty) == 2 else ALL_TRAYS
    out.safe[0], out.safe[1] = count(safe) / 8, count(safe) % 4 / 2
    for suit in range(4):
        trays = TRAYS_OF_SUIT[suit] & empty
        if trays:
            out.safe[2 if trays & safe else 3] += count(hand & OF_SUIT[suit]) / 4


@jit
def _write_more(
    scratch: np.ndarray, seat: int, hand: BitSet, cards: Cards, row: np.ndarray
) -> None:
    """Of the board in `scratch[0]`, which it spoils."""
    out, board = laid_out(row, _RECORD), scratch[0]
    for card in members(hand):
        out.reserves[0] += (VALUE[card] >= 7) / 2
        out.reserves[1] += (VALUE[card] <= -7) / 2
        out.reserves[2] += (abs(VALUE[card]) <= 3) / 2
        out.reserves[3] += (abs(VALUE[card]) >= 9) / 2
    if board.claimed != ALL_CELLS:
        _write_race(board, hand, out)
    if board.claimed:
        _write_foresight(scratch, seat, hand, cards, out)


@summarise_in_detail.define(State)
def summary(state: State, seat: int, scratch: np.ndarray, row: np.ndarray) -> None:
    candidates.summary(state, seat, row)
    scratch[0] = state
    _write_more(
        scratch, seat, hand_of(state, seat), _typical_cards(state, seat), row[_SUMMARY_SIZE:]
    )


@list_in_detail.define(State)
def list_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    seat, is_picked, size = state.player, state.picked != NO_CARD, 0
    cards = _typical_cards(state, seat)
    for card in members(only(state.picked) if is_picked else playable_cards(state)):
        trays = open_trays(state, card)
        if not is_picked and trays & ~state.filled:
            trays = candidates.tray_of_most_merit(state, card, trays)
        elif not is_picked:
            trays = best_trays(state, card, trays, _COVERS_TRIED)[0]
        for tray in members(trays):
            actions[size] = candidates.write_move(state, scratch, card, tray, rows[size])
            hand = state.hands[seat] & ~only(card)
            _write_more(scratch, seat, hand, cards, rows[size, _CANDIDATE_SIZE:])
            size += 1
    candidates.compare_merits(rows, size)
    return size
