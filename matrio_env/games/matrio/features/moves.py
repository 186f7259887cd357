"""Every move of MatriO, a card on a tray, described by what the rules say that it changes."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, only, set_of
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.compiler.vectors import flags, lanes, largest, maximum, total, write
from matrio_env.core.features import Features, feature, squashed
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_moves, describe_position
from matrio_env.games.matrio.features.leads import (
    WORST,
    Line,
    extremes,
    lead_of,
    lines_of,
    total_on,
)
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    ALL_CELLS,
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
from matrio_env.games.matrio.rules import (
    State,
    cells_completed,
    dot_product,
    hand_of,
    open_trays,
    playable_cards,
)

_GAPS = 3
_TRAYS_OF_LINE = table([set_of(range(first, first + 4)) for first in range(0, TRAY_COUNT, 4)])
_OPEN = (
    feature("open_cells", (_GAPS,), "The unclaimed cells that lack 1, 2 and 3 trays / 2."),
    feature("open_values", (_GAPS,), "What those cells come to so far / 100."),
)
_SUMMARY = Layout(
    feature("totals", (PLAYERS,), "Each player's total / 200."),
    feature("lead", (1,), "Your total less the highest other still in, squashed at 50."),
    feature("cells", (PLAYERS,), "Each player's cells / 3."),
    feature("leverage", (PLAYERS,), "How far one point on every tray could move each total / 100."),
    feature("out", (PLAYERS,), "Who is out."),
    feature("hand_sizes", (PLAYERS,), "Your cards / 13, then how many more each other holds."),
    *_OPEN,
    feature("suits", (3, 4), "By suit: your cards / 4, unseen ones / 10, and empty trays / 6."),
    feature("jokers", (2,), "Your jokers, and the unseen ones."),
    feature("extremes", (2, 2), "The highest and lowest value / 10: yours, and of the unseen."),
    feature("turn", (3,), "You are to move; you have picked a card; and its value / 10."),
)
_MOVE = Layout(
    feature("gains", (PLAYERS,), "The change in each player's total / 100."),
    feature("totals", (PLAYERS,), "Each total afterwards / 200."),
    feature("lead", (1,), "Your lead afterwards, squashed at 50."),
    feature("leverage", (PLAYERS,), "What one point on this tray then adds to each total / 10."),
    feature("claims", (1,), "The cells that it claims."),
    *_OPEN,
    feature("last_gaps", (2,), "Trays that would then claim a cell: of an unseen suit; of yours."),
    feature("card", (3,), "Its value / 10, the size of that, and whether it is a joker."),
    feature("tray", (3,), "It is filled; the value covered / 10; the gaps left in its line / 2."),
    feature("extremes", (2,), "The highest and lowest value left in your hand / 10."),
)
MOVES = Features(_SUMMARY, _MOVE, HAND_SIZE * TRAY_COUNT)
_SUMMARY_BLOCKS, _MOVE_BLOCKS = _SUMMARY.dtype, _MOVE.dtype

# The unclaimed cells that lack some number of trays, and what they come to: now, or by a card.
OpenCells = tuple[BitSet, int]
Opening = tuple[BitSet, Line]


@describe_position.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out, hand = laid_out(row, _SUMMARY_BLOCKS), hand_of(state, seat)
    unseen = ALL_CARDS & ~state.seen & ~state.hands[seat]
    out.lead[0] = squashed(lead_of(state, seat) / 50)
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        leverage = lanes(state.leverage, other)
        out.totals[offset], out.out[offset] = state.totals[other] / 200, has(state.out, other)
        out.cells[offset] = count(state.cells_of[other]) / 3
        out.leverage[offset] = total(maximum(leverage, 0 - leverage)) / 100
        out.hand_sizes[offset] = max(count(hand_of(state, other)) - count(hand), -2)
    out.hand_sizes[0] = count(hand) / HAND_SIZE
    for cell in members(ALL_CELLS & ~state.claimed):
        gaps = count(TRAYS_OF_CELL[cell] & ~state.filled)
        if 0 < gaps <= _GAPS:
            out.open_cells[gaps - 1] += 0.5
            out.open_values[gaps - 1] += dot_product(state, cell) / 100
    for suit in range(4):
        out.suits[0, suit] = count(hand & OF_SUIT[suit]) / 4
        out.suits[1, suit] = count(unseen & OF_SUIT[suit]) / 10
        out.suits[2, suit] = count(TRAYS_OF_SUIT[suit] & ~state.filled) / 6
    for index, cards in enumerate((hand, unseen)):
        high, low = extremes(cards)
        out.extremes[index, 0], out.extremes[index, 1] = high / 10, low / 10
        out.jokers[index] = count(cards & JOKERS)
    if state.status == RUNNING and state.player == seat:
        out.turn[0] = 1
        if state.picked != NO_CARD:
            out.turn[1], out.turn[2] = 1, VALUE[state.picked] / 10


@jit
def _trays_of_suits(cards: BitSet) -> BitSet:
    trays = 0
    for suit in range(4):
        trays |= TRAYS_OF_SUIT[suit] if cards & OF_SUIT[suit] else 0
    return trays


@jit
def _lacking(state: State, notes: State, gaps: int) -> OpenCells:
    cells = value = 0
    for cell in members(ALL_CELLS & ~state.claimed):
        if count(TRAYS_OF_CELL[cell] & ~state.filled) == gaps:
            cells, value = cells | only(cell), value + notes.cells[cell]
    return cells, value


@jit
def _after(state: State, notes: State, tray: int, now: OpenCells, next_up: OpenCells) -> Opening:
    """The cells that lack as many trays as those `now` do, once a card lies on `tray`."""
    (cells, value), per_point, is_empty = now, 0, not has(state.filled, tray)
    for crossing in range(3 if cells | next_up[0] else 0):
        cell, partner = CROSSING_CELL[tray, crossing], state.values[PARTNER_TRAY[tray, crossing]]
        was_in, is_in = int(has(cells, cell)), int(has(next_up[0] if is_empty else cells, cell))
        cells ^= (was_in ^ is_in) << cell
        value, per_point = value + (is_in - was_in) * notes.cells[cell], per_point + is_in * partner
    return cells, (value - per_point * state.values[tray], per_point)


@jit
def _write_open_cells(state: State, openings: Any, tray: int, card: int, out: Any) -> None:
    hand, last_gaps = state.hands[state.player], 0
    for gaps, (cells, line) in enumerate(openings):
        out.open_cells[gaps] = count(cells) * 0.5
        out.open_values[gaps] = total_on(line, VALUE[card]) * 0.01
    for cell in members(openings[0][0]):
        last_gaps |= TRAYS_OF_CELL[cell] & ~state.filled & ~only(tray)
    if last_gaps:
        out.last_gaps[0] = count(last_gaps & _trays_of_suits(ALL_CARDS & ~state.seen & ~hand))
        out.last_gaps[1] = count(last_gaps & _trays_of_suits(hand & ~only(card)))


@jit
def _list_on_tray(
    state: State, notes: State, lacking: Any, cards: BitSet, tray: int, rows: np.ndarray, size: int
) -> None:
    """What depends on the tray alone is worked out once for all of `cards`."""
    lines = lines_of(state, state.player, tray)
    is_near = lacking[0][0] | lacking[1][0] | lacking[2][0] | lacking[3][0]
    openings = ((0, (0, 0)), (0, (0, 0)), (0, (0, 0)))
    if is_near:
        openings = (
            _after(state, notes, tray, lacking[0], lacking[1]),
            _after(state, notes, tray, lacking[1], lacking[2]),
            _after(state, notes, tray, lacking[2], lacking[3]),
        )
    claims = count(cells_completed(state, tray)) if lacking[0][0] else 0
    gaps = count(_TRAYS_OF_LINE[tray // 4] & ~state.filled & ~only(tray))
    base = per_point = 0 * flags(notes.totals, 0)
    for offset in range(PLAYERS):
        only_theirs = flags(notes.totals, only(offset))
        base = base + lines[offset][0] * only_theirs
        per_point = per_point + lines[offset][1] * only_theirs
    now, not_rivals = lanes(notes.totals), WORST * flags(notes.totals, notes.out)
    is_filled, covered = has(state.filled, tray), state.values[tray]
    for index, card in enumerate(members(cards)):
        out, value = laid_out(rows[size + index], _MOVE_BLOCKS), VALUE[card]
        after = base + value * per_point
        write(out.gains, (after - now) * 0.01)
        write(out.totals, after * 0.005)
        write(out.leverage, per_point * 0.1)
        lead = total_on(lines[0], value) - largest(after + not_rivals)
        out.lead[0] = squashed(min(lead, 500) * 0.02)
        if is_near:
            _write_open_cells(state, openings, tray, card, out)
        out.card[0], out.card[1], out.card[2] = value * 0.1, abs(value) * 0.1, has(JOKERS, card)
        out.tray[0], out.tray[1] = is_filled, covered * 0.1
        out.claims[0], out.tray[2] = claims, gaps * 0.5
        out.extremes[0], out.extremes[1] = (
            notes.move_cards[card] * 0.1,
            notes.move_trays[card] * 0.1,
        )


@jit
def _take_notes(state: State, cards: BitSet, notes: State) -> None:
    """Kernels cannot allocate, so what all moves share is kept in a scratch state's fields."""
    for cell in members(ALL_CELLS & ~state.claimed):
        notes.cells[cell] = dot_product(state, cell)
    # By card: the highest and the lowest value that it would leave in the hand.
    for card in members(cards):
        high, low = extremes(state.hands[state.player] & ~only(card))
        notes.move_cards[card], notes.move_trays[card] = high, low
    # From the mover on: the totals, and who is no rival.
    notes.out = 1
    for offset in range(PLAYERS):
        notes.totals[offset] = state.totals[(state.player + offset) % PLAYERS]
        notes.out |= has(state.out, (state.player + offset) % PLAYERS) << offset


@describe_moves.define(State)
def every_move(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    left = playable_cards(state) if state.picked == NO_CARD else only(state.picked)
    notes, size = scratch[0], 0
    _take_notes(state, left, notes)
    one, two = _lacking(state, notes, 1), _lacking(state, notes, 2)
    lacking = one, two, _lacking(state, notes, 3), _lacking(state, notes, 4)
    while left:
        trays, cards = open_trays(state, lowest(left)), 0
        for card in members(left):
            cards |= int(open_trays(state, card) == trays) << card
        left &= ~cards
        for tray in members(trays):
            _list_on_tray(state, notes, lacking, cards, tray, rows, size)
            for card in members(cards):
                actions[size] = FIRST_CARD + card if state.picked == NO_CARD else FIRST_TRAY + tray
                size += 1
    return size
