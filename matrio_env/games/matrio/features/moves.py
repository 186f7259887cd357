"""Every move of MatriO, a card on a tray, described by what the rules say that it changes.

A player's standing is four numbers: their own total, and their margin over each rival in turn. A
move changes it, and the open cells, in proportion to how far its card raises the tray's value.
"""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only, set_of
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import Record, blank, field, laid_out, table
from matrio_env.compiler.vectors import Lanes, flags, lanes, largest, maximum, write
from matrio_env.core.features import Features, feature
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_moves, describe_position
from matrio_env.games.matrio.features.leads import WORST, extremes
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    ALL_TRAYS,
    CELL_COUNT,
    CROSSING_CELL,
    FIRST_CARD,
    FIRST_TRAY,
    HAND_SIZE,
    JOKERS,
    NO_CARD,
    OF_SUIT,
    PARTNER_TRAY,
    PLAYERS,
    TRAY_COUNT,
    TRAYS_OF_CELL,
    TRAYS_OF_SUIT,
    VALUE,
)
from matrio_env.games.matrio.rules import State, dot_product, hand_of, open_trays, playable_cards

_GAPS = 4
_TRAYS_OF_LINE = table([set_of(range(first, first + 4)) for first in range(0, TRAY_COUNT, 4)])
_OUTLOOK = (
    feature(
        "standing",
        (PLAYERS,),
        "Your total, and then your margin over each rival who is still in, all / 200.",
    ),
    feature(
        "swings",
        (2, PLAYERS),
        "The most that one unseen card could lower each `standing` value, and then the most that "
        "one of yours could raise it.",
    ),
    feature(
        "margins",
        (3, PLAYERS),
        "Your least margin and your three margins, squashed: as they are, after the downward "
        "swing, and after the upward one.",
    ),
    feature("ahead", (1,), "The sign of your least margin."),
    feature("open_cells", (_GAPS,), "How many unclaimed cells lack 1, 2, 3 and 4 trays, / 2."),
    feature("open_values", (_GAPS,), "What those cells come to so far / 100."),
    feature("last_filler", (PLAYERS,), "The number of empty trays modulo 4, one-hot."),
    feature(
        "hand",
        (4,),
        "Your highest and lowest card values / 10. Then how many of your cards, and of the unseen "
        "ones, may go on a filled tray, scaled.",
    ),
)
_SUMMARY = Layout(
    *_OUTLOOK,
    feature("cells", (PLAYERS,), "Each player's cells / 3."),
    feature("out", (PLAYERS,), "Who is out."),
    feature("hand_sizes", (PLAYERS,), "Your cards / 13, then how many more each other holds."),
    feature("last_cards", (5,), "Whether you hold 1, 2, 3, 4 or 5 cards."),
    feature("suits", (3, 4), "By suit: your cards / 4, unseen ones / 10, and empty trays / 6."),
    feature("jokers", (2,), "Your jokers, and the unseen ones."),
    feature("unseen", (2,), "The highest and lowest unseen value / 10."),
    feature("turn", (3,), "You are to move; you have picked a card; and its value / 10."),
)
_MOVE = Layout(
    *_OUTLOOK,
    feature("gains", (PLAYERS,), "The change in your standing / 100."),
    feature(
        "leverage",
        (PLAYERS,),
        "What each further point on this tray would add to your standing / 10.",
    ),
    feature(
        "tray",
        (4,),
        "The cells that the move claims; whether it covers a card; that card's value / 10; the "
        "empty trays left in its row or column / 2.",
    ),
    feature(
        "crossings",
        (_GAPS,),
        "How many of the lines that cross the tray's lack 0, 1, 2 and 3 trays.",
    ),
    feature("suit", (3,), "Left in the tray's suit: empty trays / 3, yours / 3, and unseen / 10."),
    feature(
        "last_gaps",
        (2,),
        "The trays that would then claim a cell: those of a suit with unseen cards, and those of "
        "a suit that you hold.",
    ),
    feature("card", (3,), "The card's value / 10, its absolute value, and whether it is a joker."),
)
MOVES = Features(_SUMMARY, _MOVE, HAND_SIZE * TRAY_COUNT)
_SUMMARY_BLOCKS, _MOVE_BLOCKS, _ROW_SIZE = _SUMMARY.dtype, _MOVE.dtype, _MOVE.size

# The highest and the lowest value that a card could have.
Extremes = tuple[int, int]


class _Position(Record):
    """What one player sees of the cells."""

    rivals: BitSet = field(np.int64)  # the places in a standing of those who are still in
    unseen: BitSet = field(np.int64)  # empty once no rival will play again
    standing: Any = field(np.float32, PLAYERS)
    open_cells: Any = field(np.float32, _GAPS)
    open_values: Any = field(np.float32, _GAPS)
    # By cell: what it comes to, the trays that it lacks, and what a point in it adds to a standing.
    cells: Any = field(np.float32, CELL_COUNT)
    gaps: Any = field(np.int64, CELL_COUNT)
    stakes: Any = field(np.float32, CELL_COUNT, PLAYERS)
    # By tray: its value, and what a point on it adds to a standing.
    values: Any = field(np.float32, TRAY_COUNT)
    leverage: Any = field(np.float32, TRAY_COUNT, PLAYERS)


class _Trays(Record):
    """For each tray, what a card of its own value would do, and what each point more would add."""

    gains: Any = field(np.float32, TRAY_COUNT, PLAYERS)
    gains_per_point: Any = field(np.float32, TRAY_COUNT, PLAYERS)
    open_cells: Any = field(np.float32, TRAY_COUNT, _GAPS)
    open_values: Any = field(np.float32, TRAY_COUNT, _GAPS)
    open_values_per_point: Any = field(np.float32, TRAY_COUNT, _GAPS)
    crossings: Any = field(np.float32, TRAY_COUNT, _GAPS)
    facts: Any = field(np.float32, TRAY_COUNT, 4)
    last_gaps: Any = field(np.int64, TRAY_COUNT)
    # The largest swings on the trays that a card on this one leaves as they are.
    falls: Any = field(np.float32, TRAY_COUNT, PLAYERS)
    rises: Any = field(np.float32, TRAY_COUNT, PLAYERS)


_POSITION, _TRAYS = _Position.dtype, _Trays.dtype


@jit
def _lacking(seen: _Position, gaps: int) -> Lanes:
    """1 in the place of the open cells that lack so many trays."""
    return flags(seen.open_cells, only(gaps) >> 1)


@jit
def _survey(state: State, seat: int, seen: _Position) -> None:
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        seen.rivals |= int(not has(state.out, other)) << offset
        seen.unseen |= ALL_CARDS & ~state.seen & ~state.hands[seat] if hand_of(state, other) else 0
    write(seen.values, lanes(state.values))
    standing = cells = values = lanes(seen.standing)
    for cell in range(CELL_COUNT):
        seen.cells[cell] = dot_product(state, cell)
        seen.gaps[cell] = count(TRAYS_OF_CELL[cell] & ~state.filled)
        among = _lacking(seen, seen.gaps[cell])
        cells, values = cells + among, values + among * seen.cells[cell]
        if has(state.claimed, cell):
            owner = only((state.owners[cell] - seat) % PLAYERS)
            own = flags(seen.standing, seen.rivals | 1 if owner == 1 else 0)
            write(seen.stakes, own - flags(seen.standing, seen.rivals & owner), cell)
            standing = standing + lanes(seen.stakes, cell) * seen.cells[cell]
    write(seen.standing, standing)
    write(seen.open_cells, cells)
    write(seen.open_values, values)
    for tray in range(TRAY_COUNT if state.claimed else 0):
        leverage = lanes(seen.leverage, tray)
        for crossing in range(3):
            cell, partner = CROSSING_CELL[tray, crossing], PARTNER_TRAY[tray, crossing]
            leverage = leverage + lanes(seen.stakes, cell) * seen.values[partner]
        write(seen.leverage, leverage, tray)


@jit
def _swing(leverage: Lanes, covered: float, cards: Extremes) -> Lanes:
    high, low = np.float32(cards[0]), np.float32(cards[1])
    return maximum(leverage * (high - covered), leverage * (low - covered))


@jit
def _tray_swing(seen: _Position, tray: int, sign: int, cards: Extremes) -> Lanes:
    return _swing(sign * lanes(seen.leverage, tray), seen.values[tray], cards)


@jit
def _write_margins(seen: _Position, standing: Lanes, row: int, out: Any) -> float:
    margins = standing / (50 + maximum(standing, 0 - standing))
    least = -largest(maximum(-2 * flags(seen.standing, ~seen.rivals) - margins, -1))
    write(out.margins, margins, row)
    out.margins[row, 0] = least
    return least


@jit
def _write_standing(seen: _Position, standing: Lanes, fall: Lanes, rise: Lanes, out: Any) -> None:
    write(out.standing, standing * 0.005)
    write(out.swings, fall * 0.005, 0)
    write(out.swings, rise * 0.005, 1)
    least = _write_margins(seen, standing, 0, out)
    out.ahead[0] = int(least > 0) - int(least < 0)
    _write_margins(seen, standing - fall, 1, out)
    _write_margins(seen, standing + rise, 2, out)


@jit
def _covering(filled: BitSet) -> BitSet:
    """The cards that may go on a filled tray, and so leave every gap as it is."""
    cards = JOKERS
    for suit in range(4):
        cards |= 0 if TRAYS_OF_SUIT[suit] & ~filled else OF_SUIT[suit]
    return cards


@jit
def _write_tempo(seen: _Position, filled: BitSet, hand: BitSet, own: Extremes, out: Any) -> None:
    covering = _covering(filled)
    write(out.last_filler, flags(out.last_filler, only((TRAY_COUNT - count(filled)) & 3)))
    out.hand[0], out.hand[1] = own[0] * 0.1, own[1] * 0.1
    out.hand[2], out.hand[3] = count(hand & covering) * 0.3, count(seen.unseen & covering) * 0.1


@describe_position.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out, hand, seen = laid_out(row, _SUMMARY_BLOCKS), hand_of(state, seat), blank(_POSITION)
    unseen = ALL_CARDS & ~state.seen & ~state.hands[seat]
    own, others = extremes(hand), extremes(unseen)
    _survey(state, seat, seen)
    fall = rise = flags(seen.standing, 0)
    for tray in range(TRAY_COUNT if state.claimed else 0):
        fall = maximum(fall, _tray_swing(seen, tray, -1, others))
        rise = maximum(rise, _tray_swing(seen, tray, 1, own))
    _write_standing(seen, lanes(seen.standing), fall * (seen.unseen != 0), rise * (hand != 0), out)
    write(out.open_cells, lanes(seen.open_cells) * 0.5)
    write(out.open_values, lanes(seen.open_values) * 0.01)
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        out.cells[offset], out.out[offset] = count(state.cells_of[other]) / 3, has(state.out, other)
        out.hand_sizes[offset] = max(count(hand_of(state, other)) - count(hand), -2)
    out.hand_sizes[0] = count(hand) / HAND_SIZE
    write(out.last_cards, flags(out.last_cards, only(count(hand)) >> 1))
    for suit in range(4):
        out.suits[0, suit] = count(hand & OF_SUIT[suit]) / 4
        out.suits[1, suit] = count(unseen & OF_SUIT[suit]) * 0.1
        out.suits[2, suit] = count(TRAYS_OF_SUIT[suit] & ~state.filled) * (1 / 6)
    _write_tempo(seen, state.filled, hand, own, out)
    out.unseen[0], out.unseen[1] = others[0] * 0.1, others[1] * 0.1
    out.jokers[0], out.jokers[1] = count(hand & JOKERS), count(unseen & JOKERS)
    if state.status == RUNNING and state.player == seat:
        out.turn[0] = 1
        if state.picked != NO_CARD:
            out.turn[1], out.turn[2] = 1, VALUE[state.picked] * 0.1


@jit
def _survey_tray(state: State, seen: _Position, tray: int, trays: _Trays) -> None:
    gains, per_point = lanes(trays.gains, tray), lanes(seen.leverage, tray)
    cells, values = lanes(seen.open_cells), lanes(seen.open_values)
    values_per_point, is_empty = lanes(trays.open_values, tray), int(not has(state.filled, tray))
    claims = 0
    for crossing in range(3 if state.filled != ALL_TRAYS else 0):
        cell, partner = CROSSING_CELL[tray, crossing], seen.values[PARTNER_TRAY[tray, crossing]]
        gaps = seen.gaps[cell]
        if gaps == is_empty == 1:
            own, claims = flags(seen.standing, seen.rivals | 1), claims + 1
            gains, per_point = gains + own * seen.cells[cell], per_point + own * partner
        across = count(_TRAYS_OF_LINE[PARTNER_TRAY[tray, crossing] >> 2] & ~state.filled)
        write(trays.crossings, lanes(trays.crossings, tray) + _lacking(seen, across + 1), tray)
        among = _lacking(seen, gaps - is_empty)
        change, values_per_point = among - _lacking(seen, gaps), values_per_point + among * partner
        cells, values = cells + change, values + change * seen.cells[cell]
    for cell in range(CELL_COUNT if largest(cells * _lacking(seen, 1)) else 0):
        lacks = TRAYS_OF_CELL[cell] & ~state.filled & ~only(tray)
        trays.last_gaps[tray] |= lacks if count(lacks) == 1 else 0
    write(trays.gains, gains, tray)
    write(trays.gains_per_point, per_point, tray)
    write(trays.open_cells, cells * 0.5, tray)
    write(trays.open_values, values * 0.01, tray)
    write(trays.open_values_per_point, values_per_point * 0.01, tray)
    trays.facts[tray, 0], trays.facts[tray, 1] = claims, 1 - is_empty
    trays.facts[tray, 2] = seen.values[tray] * 0.1
    trays.facts[tray, 3] = count(_TRAYS_OF_LINE[tray // 4] & ~state.filled & ~only(tray)) * 0.5


@jit
def _survey_swings(seen: _Position, sign: int, cards: Extremes, elsewhere: Any) -> None:
    """A card changes its own tray's swing, and those of the three trays that this multiplies."""
    first = second = third = flags(seen.standing, 0)
    # Twice round the suits, so that each one meets the three before it.
    for turn in range(7):
        suit = turn % 4
        other_suits, most = maximum(maximum(first, second), third), flags(seen.standing, 0)
        for tray in (suit, suit + TRAY_COUNT // 2):
            one = _tray_swing(seen, tray, sign, cards)
            two = _tray_swing(seen, tray + 4, sign, cards)
            three = _tray_swing(seen, tray + 8, sign, cards)
            write(elsewhere, maximum(other_suits, maximum(two, three)), tray)
            write(elsewhere, maximum(other_suits, maximum(one, three)), tray + 4)
            write(elsewhere, maximum(other_suits, maximum(one, two)), tray + 8)
            most = maximum(maximum(most, one), maximum(two, three))
        first, second, third = second, third, most


@jit
def _swing_after(
    seen: _Position, tray: int, value: Any, sign: int, cards: Extremes, elsewhere: Any
) -> Lanes:
    rise = value - seen.values[tray]
    most = maximum(lanes(elsewhere, tray), _swing(sign * lanes(seen.leverage, tray), value, cards))
    for crossing in range(3):
        cell, partner = CROSSING_CELL[tray, crossing], PARTNER_TRAY[tray, crossing]
        leverage = lanes(seen.leverage, partner) + rise * lanes(seen.stakes, cell)
        most = maximum(most, _swing(sign * leverage, seen.values[partner], cards))
    return most


@jit
def _trays_of_suits(cards: BitSet) -> BitSet:
    trays = 0
    for suit in range(4):
        trays |= TRAYS_OF_SUIT[suit] if cards & OF_SUIT[suit] else 0
    return trays


@describe_moves.define(State)
def every_move(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    cards = playable_cards(state) if state.picked == NO_CARD else only(state.picked)
    seen, trays, hand, reached = blank(_POSITION), blank(_TRAYS), state.hands[state.player], 0
    _survey(state, state.player, seen)
    for card in members(cards):
        reached |= open_trays(state, card)
    for tray in members(reached):
        _survey_tray(state, seen, tray, trays)
    others, unseen_suits = extremes(seen.unseen), _trays_of_suits(seen.unseen)
    if state.claimed:
        _survey_swings(seen, -1, others, trays.falls)
    whole, surveyed, size = extremes(hand), (WORST, WORST), 0
    for card in members(cards):
        left, value = hand & ~only(card), np.float32(VALUE[card])
        own = extremes(left) if VALUE[card] == whole[0] or VALUE[card] == whole[1] else whole
        if state.claimed and own != surveyed:
            surveyed = own
            _survey_swings(seen, 1, own, trays.rises)
        own_suits = _trays_of_suits(left)
        for tray in members(open_trays(state, card)):
            out, points = laid_out(rows[size], _MOVE_BLOCKS, _ROW_SIZE), value - seen.values[tray]
            gains = lanes(trays.gains, tray) + points * lanes(trays.gains_per_point, tray)
            fall = rise = flags(seen.standing, 0)
            if state.claimed:
                fall = _swing_after(seen, tray, value, -1, others, trays.falls) * (seen.unseen != 0)
                rise = _swing_after(seen, tray, value, 1, own, trays.rises) * (left != 0)
            _write_standing(seen, lanes(seen.standing) + gains, fall, rise, out)
            write(out.open_cells, lanes(trays.open_cells, tray))
            opened = points * lanes(trays.open_values_per_point, tray)
            write(out.open_values, lanes(trays.open_values, tray) + opened)
            filled = state.filled | only(tray)
            _write_tempo(seen, filled, left, own, out)
            write(out.crossings, lanes(trays.crossings, tray))
            out.suit[0] = count(TRAYS_OF_SUIT[tray & 3] & ~filled) * (1 / 3)
            out.suit[1] = count(left & OF_SUIT[tray & 3]) * (1 / 3)
            out.suit[2] = count(seen.unseen & OF_SUIT[tray & 3]) * 0.1
            write(out.gains, gains * 0.01)
            write(out.leverage, lanes(trays.gains_per_point, tray) * 0.1)
            write(out.tray, lanes(trays.facts, tray))
            out.last_gaps[0] = count(trays.last_gaps[tray] & unseen_suits)
            out.last_gaps[1] = count(trays.last_gaps[tray] & own_suits)
            out.card[0], out.card[1], out.card[2] = value * 0.1, abs(value) * 0.1, has(JOKERS, card)
            actions[size] = FIRST_CARD + card if state.picked == NO_CARD else FIRST_TRAY + tray
            size += 1
    return size
