"""MatriO for learners: each whole move is described by the board that it would leave."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, only, set_of
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.compiler.vectors import Lanes, flags, lanes, largest, maximum, places_of, total
from matrio_env.core.features import Features, feature, squashed, write_nearness
from matrio_env.core.layout import Layout
from matrio_env.core.state import NOBODY, RUNNING
from matrio_env.core.verbs import describe_actions, list_candidates, summarise
from matrio_env.games.matrio.features.leads import (
    WORST,
    extremes,
    lead_of,
    lead_on,
    leads_by_tray,
    lines_of,
)
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    ALL_CELLS,
    ALL_TRAYS,
    CARD_COUNT,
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
    claim,
    claim_value,
    hand_of,
    open_trays,
    playable_cards,
    put,
)

_COVERS_TRIED = 3
_CARDS = range(CARD_COUNT)
_BANDS = (
    (-10, -10),
    (-9, -7),
    (-6, -4),
    (-3, -1),
    (0, 0),
    (1, 3),
    (4, 6),
    (7, 9),
    (10, 10),
    (13, 13),
)
_IN_BAND = table([set_of(c for c in _CARDS if low <= VALUE[c] <= high) for low, high in _BANDS])

_OUTLOOK = (
    feature("totals", (PLAYERS,), "Each player's total."),
    feature("cells", (PLAYERS,), "Each player's number of cells."),
    feature("lead", (3,), "Your lead over those still in, at three scales."),
    feature("rise", (PLAYERS,), "The most that one card could add to each total."),
    feature("fall", (PLAYERS,), "The most that one card could take from it."),
    feature("room", (PLAYERS,), "What the best cards on all trays would add."),
    feature("stake", (PLAYERS,), "How strongly the trays bear on each total."),
    feature("strike", (1,), "The largest lead that a card of yours could then give."),
    feature("extremes", (2,), "Your highest and lowest values."),
    feature("missing", (5,), "The cells that lack 1 to 5 trays."),
    feature("claims", (6,), "Open claims: cells and best value, for rivals, you, and you alone."),
    feature("fillers", (2,), "Your cards that must fill a tray, and those free to cover."),
)
SUMMARY = Layout(
    *_OUTLOOK,
    feature("cards_left", (HAND_SIZE + 1,), "The size of your hand."),
    feature("hand_sizes", (PLAYERS,), "Each player's cards beyond yours."),
    feature("out", (PLAYERS,), "Who is out."),
    feature("starter", (PLAYERS,), "Who started."),
    feature("bands", (2, len(_BANDS)), "Your cards, and the unseen ones, by value."),
    feature("suits", (3, 4), "By suit: your cards, the unseen ones, and the empty trays."),
    feature("turn", (5,), "Yours, a card is picked, its value, its best lead; the empty trays."),
)
CANDIDATE = Layout(
    *_OUTLOOK,
    feature("gains", (PLAYERS + 1,), "What the move adds to each total, and to your lead."),
    feature("card", (6,), "Value, size, joker; its suit in your hand, unseen, and on empty trays."),
    feature(
        "tray", (6,), "Filled, old value, cells claimed, gaps in its line and in those crossed."
    ),
    feature("promise", (4,), "What it adds to unclaimed cells: in all, and to those near full."),
    feature("merit", (1,), "Lead / 100 + cells claimed − 0.8 a cell offered − 0.13 × card size."),
    feature("nearness", (1,), "How near that comes to the best move's, from 0 to 4."),
    feature("claimed", (1,), "The cells that it claims."),
)
FEATURES = Features(SUMMARY, CANDIDATE, HAND_SIZE * TRAY_COUNT, ("nearness", "claimed"))
_MERIT, _NEARNESS = (CANDIDATE.slices[name].start for name in ("merit", "nearness"))
_SUMMARY, _CANDIDATE = SUMMARY.dtype, CANDIDATE.dtype


@jit
def only_on(state: State, trays: BitSet, leads: Lanes) -> Lanes:
    return leads + WORST * flags(state.values, ~trays)


@jit
def _write_outlook(state: State, seat: int, hand: BitSet, unseen: BitSet, out: Any) -> None:
    lead = lead_of(state, seat)
    out.lead[0], out.lead[1], out.lead[2] = squashed(lead / 20), squashed(lead / 100), lead / 300
    high, low = extremes(hand)
    out.extremes[0], out.extremes[1] = high / 10, low / 10
    if state.claimed:
        _write_swings(state, seat, out)
        leads = maximum(leads_by_tray(state, seat, high), leads_by_tray(state, seat, low))
        strike = largest(only_on(state, state.filled if hand else 0, leads))
        out.strike[0] = squashed(max(lead, strike) / 100)
    if state.claimed != ALL_CELLS:
        _write_openings(state, hand, unseen, out)


@jit
def _write_swings(state: State, seat: int, out: Any) -> None:
    for cell in members(state.claimed):
        out.cells[(state.owners[cell] - seat) % PLAYERS] += 0.4
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        leverage = lanes(state.leverage, other)
        most, now = 10 * maximum(leverage, 0 - leverage), leverage * lanes(state.values)
        rise, fall = maximum(most - now, 0), maximum(most + now, 0)
        out.totals[offset] = state.totals[other] / 200
        out.rise[offset], out.fall[offset] = largest(rise) / 200, largest(fall) / 200
        out.room[offset], out.stake[offset] = total(most - now) / 1000, total(most) / 1000


@jit
def _write_openings(state: State, hand: BitSet, unseen: BitSet, out: Any) -> None:
    last_gaps = 0
    for cell in members(ALL_CELLS & ~state.claimed):
        gaps = TRAYS_OF_CELL[cell] & ~state.filled
        last_gaps |= gaps if count(gaps) == 1 else 0
        if count(gaps) <= 5:
            out.missing[count(gaps) - 1] += 0.4
    for tray in members(last_gaps):
        base, per_point = claim_value(state, tray)
        own, theirs = hand & (OF_SUIT[tray % 4] | JOKERS), unseen & OF_SUIT[tray % 4]
        for index, cards in enumerate((theirs, own, 0 if theirs else own)):
            if cards:
                high, low = extremes(cards)
                value = (base + max(per_point * high, per_point * low)) / 100
                is_first = out.claims[index] == 0
                out.claims[3 + index] = value if is_first else max(out.claims[3 + index], value)
                out.claims[index] += 0.5 * count(cells_completed(state, tray))
    for suit in range(4):
        out.fillers[int(not TRAYS_OF_SUIT[suit] & ~state.filled)] += count(hand & OF_SUIT[suit]) / 6


@jit
def best_trays(state: State, card: int, trays: BitSet, most: int) -> tuple[BitSet, float]:
    """The `most` of `trays` that give the mover the largest lead, and that lead."""
    leads = leads_by_tray(state, state.player, VALUE[card])
    chosen, top = 0, float(WORST)
    for _ in range(min(most, count(trays))):
        covers = only_on(state, trays & state.filled & ~chosen, leads)
        best = largest(covers)
        best_tray = lowest(places_of(covers, best))
        for tray in members(trays & ~state.filled & ~chosen):
            lead = lead_on(lines_of(state, state.player, tray), VALUE[card])
            if lead > best or (lead == best and tray < best_tray):
                best, best_tray = lead, tray
        chosen, top = chosen | only(best_tray), max(top, best)
    return chosen, top


@summarise.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _SUMMARY)
    hand = hand_of(state, seat)
    unseen = ALL_CARDS & ~state.seen & ~state.hands[seat]
    if state.status == RUNNING and state.player == seat:
        out.turn[0] = 1
        if state.picked != NO_CARD:
            hand &= ~only(state.picked)
            lead = best_trays(state, state.picked, open_trays(state, state.picked), 1)[1]
            out.turn[1], out.turn[2] = 1, VALUE[state.picked] / 10
            out.turn[3] = squashed(lead / 100)
    out.turn[4] = count(ALL_TRAYS & ~state.filled) / 12
    _write_outlook(state, seat, hand, unseen, out)
    out.cards_left[count(hand_of(state, seat))] = 1
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        out.out[offset] = has(state.out, other)
        out.hand_sizes[offset] = max(count(hand_of(state, other)) - count(hand_of(state, seat)), -2)
    if state.starter != NOBODY:
        out.starter[(state.starter - seat) % PLAYERS] = 1
    for band in range(len(_IN_BAND)):
        out.bands[0, band] = count(hand & _IN_BAND[band]) / 2
        out.bands[1, band] = count(unseen & _IN_BAND[band]) / 6
    for suit in range(4):
        out.suits[0, suit] = count(hand & OF_SUIT[suit]) / 4
        out.suits[1, suit] = count(unseen & OF_SUIT[suit]) / 10
        out.suits[2, suit] = count(TRAYS_OF_SUIT[suit] & ~state.filled) / 6


@jit
def _merit(state: State, card: int, tray: int) -> float:
    """A cell is offered if the next player could complete it. Large cards are worth keeping."""
    offered = 0
    for cell in members(ALL_CELLS & ~state.claimed):
        offered += count(TRAYS_OF_CELL[cell] & ~state.filled & ~only(tray)) == 1
    lead = lead_on(lines_of(state, state.player, tray), VALUE[card])
    claimed = count(cells_completed(state, tray)) if state.claimed != ALL_CELLS else 0
    return lead / 100 + claimed - 0.8 * offered - 0.13 * abs(VALUE[card])


@jit
def tray_of_most_merit(state: State, card: int, trays: BitSet) -> BitSet:
    best, chosen = float(WORST), 0
    # A cover claims and offers nothing new, so only the one with the largest lead can be best.
    cover = best_trays(state, card, trays & state.filled, 1)[0]
    for tray in members(trays & ~state.filled | cover):
        merit = _merit(state, card, tray)
        if merit > best:
            best, chosen = merit, only(tray)
    return chosen


@jit
def write_move(state: State, scratch: np.ndarray, card: int, tray: int, row: np.ndarray) -> int:
    """Returns the action that begins it, and leaves its board in `scratch[0]`."""
    scratch[0] = state
    out, after = laid_out(row, _CANDIDATE), scratch[0]
    seat, value, completed = state.player, VALUE[card], cells_completed(state, tray)
    put(after, card, tray)
    for cell in members(completed):
        claim(after, cell, seat)
    hand = state.hands[seat] & ~only(card)
    unseen = ALL_CARDS & ~after.seen & ~hand
    _write_outlook(after, seat, hand, unseen, out)
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        out.gains[offset] = (after.totals[other] - state.totals[other]) / 100
    out.gains[PLAYERS] = (lead_of(after, seat) - lead_of(state, seat)) / 100
    out.card[0], out.card[1], out.card[2] = value / 10, abs(value) / 10, has(JOKERS, card)
    suit = tray % 4
    if not has(state.filled, tray):
        out.card[3] = count(hand & OF_SUIT[suit]) / 4
        out.card[4] = count(unseen & OF_SUIT[suit]) / 10
        out.card[5] = count(TRAYS_OF_SUIT[suit] & ~after.filled) / 4
    out.tray[0], out.tray[1] = has(state.filled, tray), state.values[tray] / 10
    out.tray[2] = out.claimed[0] = count(completed)
    out.merit[0] = _merit(state, card, tray)
    out.tray[3] = count(15 << (tray - suit) & ~after.filled) / 2
    for crossing in range(3):
        cell, partner = CROSSING_CELL[tray, crossing], PARTNER_TRAY[tray, crossing]
        out.tray[4] += not has(after.filled, partner)
        out.tray[5] += not 15 << (partner - suit) & ~after.filled
        if not has(after.claimed, cell):
            added = (value - state.values[tray]) * state.values[partner] / 100
            out.promise[0] += added
            out.promise[min(count(TRAYS_OF_CELL[cell] & ~after.filled), 3)] += added
    return FIRST_CARD + card if state.picked == NO_CARD else FIRST_TRAY + tray


@jit
def compare_merits(rows: np.ndarray, size: int) -> None:
    write_nearness(rows, size, _MERIT, _NEARNESS, 0.15)


@jit
def _list_moves(
    state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray, one_each: bool
) -> int:
    is_picked, size = state.picked != NO_CARD, 0
    for card in members(only(state.picked) if is_picked else playable_cards(state)):
        trays = open_trays(state, card)
        if not is_picked and one_each:
            trays = tray_of_most_merit(state, card, trays)
        elif not is_picked and trays & state.filled:
            trays = best_trays(state, card, trays, _COVERS_TRIED)[0]
        for tray in members(trays):
            actions[size] = write_move(state, scratch, card, tray, rows[size])
            size += 1
    compare_merits(rows, size)
    return size


@describe_actions.define(State)
def best_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    return _list_moves(state, scratch, actions, rows, True)


@list_candidates.define(State)
def candidates(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    return _list_moves(state, scratch, actions, rows, False)
