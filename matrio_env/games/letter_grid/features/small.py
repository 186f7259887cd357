"""The small Letter Grids for learners: the whole history, with the board's symmetry taken out.

An equilibrium tells every history apart, so nothing else may be lost. A square is named by the
player's own letter for it, and by the other's line through it, numbered in order of first use.
"""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.core.features import Features, feature
from matrio_env.core.layout import Layout
from matrio_env.games.letter_grid.pieces import (
    FIRST_CARD,
    FIRST_SQUARE,
    FRAME,
    KIND_COUNT,
    LABELLING_COUNT,
    LETTER_AT,
    LETTER_OF,
    OPEN_DECK,
    POINTS,
)
from matrio_env.games.letter_grid.rules import (
    PICK_SQUARE,
    State,
    cards_in_hand,
    empty_squares,
    letter_for,
    placements,
)

_CARDS, _TURNS = len(OPEN_DECK), 2 * len(OPEN_DECK)
_PLACE_IN_DECK = table(
    [
        OPEN_DECK.tolist().index(card) if card in OPEN_DECK.tolist() else 0
        for card in range(KIND_COUNT)
    ]
)
_LEADS = feature(
    "leads", (2, LABELLING_COUNT), "For each way to label those lines: your lead, and its sign."
)

SUMMARY = Layout(
    feature("turn", (_TURNS + 1,), "The cards placed."),
    feature("picked", (_CARDS,), "Your picked card."),
    feature(
        "moves", (_TURNS, _CARDS, 3, 3), "Each placement: its card, your letter and their line."
    ),
    feature("parts", (_TURNS, 3, 3), "The same three, each alone."),
    _LEADS,
)
CANDIDATE = Layout(
    feature("move", (_CARDS, 3, 3), "The card, your letter and their line."),
    feature("parts", (3, 3), "The same three, each alone."),
    feature("is_new_line", (1,), "Whether no card lies on that line."),
    feature("is_last", (1,), "Whether it is your last card."),
    _LEADS,
    feature(
        "reads",
        (_CARDS, 3, 2),
        "If each card of theirs lies on each of their letters: how much likelier this square is "
        "to count, and you to lead.",
    ),
    feature("points", (1,), "What the card would score there / 8."),
)
FEATURES = Features(SUMMARY, CANDIDATE, _CARDS * 9, ("points", "is_new_line"))
MERIT = CANDIDATE.slices["points"].start
_SUMMARY, _CANDIDATE = SUMMARY.dtype, CANDIDATE.dtype


@jit
def _their_line(state: State, seat: int, square: int) -> tuple[int, bool]:
    """Its number in order of first use, and whether it is still unused."""
    line, used, number = LETTER_OF[1 - seat, 0, square], 0, 0
    for turn in range(state.placed):
        other = LETTER_OF[1 - seat, 0, state.placed_squares[0, turn]]
        if other == line:
            return number, False
        number += not used & only(other)
        used |= only(other)
    return number, True


@jit
def _add_placement(leads: Any, card: int, letter: int, line: int, sign: int) -> None:
    for labelling in range(LABELLING_COUNT):
        if LETTER_AT[labelling, line] == letter:
            # A square held is worth a little, since it breaks a tie.
            leads[0, labelling] += sign * (POINTS[card, letter] + 0.125) / 8
        lead = leads[0, labelling]
        leads[1, labelling] = (lead > 0) - (lead < 0)


@jit
def _write_leads(state: State, seat: int, leads: Any) -> None:
    for turn in range(state.placed):
        card, square = state.placed_cards[0, turn], state.placed_squares[0, turn]
        letter, line = letter_for(state, seat, square), _their_line(state, seat, square)[0]
        _add_placement(leads, card, letter, line, 1 if turn % 2 == seat else -1)


@jit
def _write_reads(state: State, seat: int, letter: int, line: int, out: Any) -> None:
    mean_sign = 0.0
    for labelling in range(LABELLING_COUNT):
        mean_sign += out.leads[1, labelling] / LABELLING_COUNT
    for turn in range(1 - seat, state.placed, 2):
        card = _PLACE_IN_DECK[state.placed_cards[0, turn]]
        theirs = _their_line(state, seat, state.placed_squares[0, turn])[0]
        for labelling in range(LABELLING_COUNT):
            read = LETTER_AT[labelling, theirs]
            out.reads[card, read, 0] += (LETTER_AT[labelling, line] == letter) - 1 / 3
            out.reads[card, read, 1] += out.leads[1, labelling] - mean_sign


@jit
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _SUMMARY)
    out.turn[state.placed] = 1
    if state.phase == PICK_SQUARE and state.player == seat:
        out.picked[_PLACE_IN_DECK[state.picked]] = 1
    for turn in range(state.placed):
        card, square = _PLACE_IN_DECK[state.placed_cards[0, turn]], state.placed_squares[0, turn]
        letter, line = letter_for(state, seat, square), _their_line(state, seat, square)[0]
        out.moves[turn, card, letter, line] = 1
        out.parts[turn, 0, card] = out.parts[turn, 1, letter] = out.parts[turn, 2, line] = 1
    _write_leads(state, seat, out.leads)


@jit
def list_placements(state: State, actions: np.ndarray, rows: np.ndarray) -> int:
    seat, size, is_picked = state.player, 0, state.phase == PICK_SQUARE
    for card in members(only(state.picked) if is_picked else cards_in_hand(state, seat)):
        for square in members(empty_squares(state)):
            out, place = laid_out(rows[size], _CANDIDATE), _PLACE_IN_DECK[card]
            letter = letter_for(state, seat, square)
            line, is_new = _their_line(state, seat, square)
            out.move[place, letter, line] = 1
            out.parts[0, place] = out.parts[1, letter] = out.parts[2, line] = 1
            out.is_new_line[0], out.is_last[0] = is_new, state.placed + 2 >= placements(state)
            out.points[0] = POINTS[card, letter] / 8
            _write_leads(state, seat, out.leads)
            _add_placement(out.leads, card, letter, line, 1)
            _write_reads(state, seat, letter, line, out)
            actions[size] = FIRST_SQUARE + FRAME[seat, square] if is_picked else FIRST_CARD + card
            size += 1
    return size
