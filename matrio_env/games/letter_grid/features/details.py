"""Letter Grid in more detail: the evidence itself, so that a network can learn what to believe.

The board is turned so that one square comes first: a move's own, or in the summary the last one
filled. Letters then count on from the one that you gave it, and the other's lines from theirs.
"""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.core.features import feature
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import list_in_detail, summarise_in_detail
from matrio_env.games.letter_grid.features import candidates
from matrio_env.games.letter_grid.features.beliefs import (
    BLUFFING,
    GUARDED,
    PLAIN,
    Belief,
    belief_in,
    placing_chance,
    prospect,
)
from matrio_env.games.letter_grid.features.standings import TURNED, standings_of, their_line
from matrio_env.games.letter_grid.pieces import (
    BEARS,
    DECK_SIZE,
    LABELLING_COUNT,
    NO_CARD,
    NUMBER,
    POINTS,
)
from matrio_env.games.letter_grid.rules import (
    PICK_CARD,
    PICK_SQUARE,
    State,
    cards_in_hand,
    empty_squares,
    lay,
    letter_for,
    role_of,
)

_MORE = Layout(
    feature(
        "squares",
        (2, 3, 3),
        "Holder and points, by letter and line. Here and below, those count on from the move's "
        "square, or in the summary from the last one filled.",
    ),
    feature("evidence", (2, 3, 3), "The other's cards bearing each letter on each line; numbers."),
    feature("signs", (3, 3), "Your cards that bear each letter, on each of your own lines."),
    feature("latest", (3, 3), "The other's last card: its square's letter and line; its letters."),
    feature("best", (2, 3), "The most and next most points in your hand, for each letter."),
    feature(
        "labellings",
        (6, LABELLING_COUNT),
        "For each of theirs: its probability by three models, your lead, prospect, open squares.",
    ),
    feature("prospects", (3,), "Your prospect by the third model, at its worst, and on average."),
    feature("exposure", (2, 2), "By two models: belief in your true labels, and its certainty."),
)
DETAILS = candidates.FEATURES.with_details(_MORE, _MORE)
_SUMMARY_SIZE = candidates.SUMMARY.size
_CANDIDATE_SIZE = candidates.CANDIDATE.size
_RECORD = _MORE.dtype

Beliefs = tuple[Belief, Belief, Belief]


@jit
def _write_board(state: State, seat: int, first_letter: int, first_line: int, out: Any) -> None:
    for turn in range(state.placed):
        square = state.placed_squares[state.this_round, turn]
        card, own_letter = state.board[square], letter_for(state, seat, square)
        letter = (own_letter - first_letter) % 3
        line = (their_line(state, seat, square) - first_line) % 3
        is_own = has(state.squares[seat], square)
        sign = 1 if is_own else -1
        out.squares[0, letter, line] = sign
        out.squares[1, letter, line] = sign * POINTS[card, own_letter] / 12
        letters = BEARS[card, 0] + BEARS[card, 1] + BEARS[card, 2]
        for step in range(3):
            bears = BEARS[card, (first_letter + step) % 3]
            if is_own:
                out.signs[step, letter] += bears / letters
            else:
                out.evidence[0, step, line] += bears / letters
                out.evidence[1, step, line] += bears * NUMBER[card] / 9
                out.latest[0, step], out.latest[1, step] = step == letter, step == line
                out.latest[2, step] = bears
    for place in range(DECK_SIZE):
        card = state.decks[state.this_round, seat, place]
        for step in range(3 if has(state.unplayed[seat], place) else 0):
            points, best = POINTS[card, (first_letter + step) % 3] / 12, out.best[0, step]
            out.best[0, step] = max(best, points)
            out.best[1, step] = max(out.best[1, step], min(best, points))


@jit
def _write_more(state: State, seat: int, first: int, beliefs: Beliefs, out: Any) -> None:
    letter, line = letter_for(state, seat, first), their_line(state, seat, first)
    _write_board(state, seat, letter, line, out)
    standings = standings_of(state, seat)
    out.prospects[1] = 1
    for labelling in range(LABELLING_COUNT):
        turned, (squares, lead) = TURNED[letter, line, labelling], standings[labelling]
        unsettled = count(squares & empty_squares(state))
        outlook = prospect(unsettled, count(squares & state.squares[seat]), lead)
        for model in range(len(beliefs)):
            out.labellings[model, turned] = 2 * beliefs[model][labelling]
        out.labellings[3, turned], out.labellings[4, turned] = lead / 12, outlook
        out.labellings[5, turned] = unsettled / 2
        out.prospects[0] += beliefs[GUARDED][labelling] * outlook
        out.prospects[1] = min(out.prospects[1], outlook)
        out.prospects[2] += outlook / LABELLING_COUNT


@jit
def _write_exposure(
    state: State, seat: int, shown: Beliefs, card: int, square: int, out: Any
) -> None:
    """What the other may believe, once any `card` has gone on `square`."""
    role, empty = role_of(seat, state.this_round), empty_squares(state)
    for index, model in enumerate((PLAIN, GUARDED)):
        total = squares = true = 0.0
        for labelling in range(LABELLING_COUNT):
            weight = shown[model][labelling]
            if card != NO_CARD:
                weight *= placing_chance(role, labelling, card, square, empty, model)
            total, squares = total + weight, squares + weight * weight
            true = weight if labelling == state.labels[state.this_round, seat] else true
        out.exposure[index, 0], out.exposure[index, 1] = 2 * true / total, 2 * squares / total**2


@jit
def _beliefs_in(state: State, placer: int) -> Beliefs:
    plain, bluffing = belief_in(state, placer, PLAIN), belief_in(state, placer, BLUFFING)
    return plain, bluffing, belief_in(state, placer, GUARDED)


@jit
def _is_placing(state: State) -> bool:
    return state.phase == PICK_CARD or state.phase == PICK_SQUARE


@summarise_in_detail.define(State)
def summary(state: State, seat: int, scratch: np.ndarray, row: np.ndarray) -> None:
    candidates.summary(state, seat, row)
    out = laid_out(row[_SUMMARY_SIZE:], _RECORD)
    if _is_placing(state):
        last = state.placed_squares[state.this_round, state.placed - 1] if state.placed else 0
        _write_more(state, seat, last, _beliefs_in(state, 1 - seat), out)
        _write_exposure(state, seat, _beliefs_in(state, seat), NO_CARD, last, out)


@list_in_detail.define(State)
def list_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    size = candidates.candidates(state, scratch, actions, rows)
    if not _is_placing(state):
        rows[:size, _CANDIDATE_SIZE:] = 0
        return size
    seat, is_picked, row = state.player, state.phase == PICK_SQUARE, 0
    beliefs, shown = _beliefs_in(state, 1 - seat), _beliefs_in(state, seat)
    for card in members(only(state.picked) if is_picked else cards_in_hand(state, seat)):
        for square in members(empty_squares(state)):
            scratch[0] = state
            lay(scratch[0], card, square)
            out = laid_out(rows[row, _CANDIDATE_SIZE:], _RECORD)
            _write_more(scratch[0], seat, square, beliefs, out)
            _write_exposure(state, seat, shown, card, square, out)
            row += 1
    return size
