"""Every move of Letter Grid, described under each labelling that the other player may have.

The six are numbered from one square: a move's own, or in the summary the last one filled. That
square counts under the first two. So moves that are alike but for the board's symmetry look alike.
"""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only, set_of
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.core.features import Features, feature, squashed
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_moves, describe_position
from matrio_env.games.letter_grid.features.standings import TURNED, standings_of, their_line
from matrio_env.games.letter_grid.pieces import (
    ALL_SQUARES,
    BEARS,
    DECK_SIZE,
    FIRST_CARD,
    FIRST_LABELS,
    FIRST_SQUARE,
    FRAME,
    KIND_COUNT,
    LABELLING_COUNT,
    LETTER_OF,
    NUMBER,
    POINTS,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import (
    CHOOSE_DECK,
    CHOOSE_LABELS,
    PHASES,
    PICK_CARD,
    PICK_SQUARE,
    State,
    cards_in_hand,
    empty_squares,
    letter_for,
    placements,
    placer_of,
    role_of,
)

# By role, labelling and card: the squares on which that player's labels double it.
_DOUBLING = table(
    [
        [
            [set_of(np.flatnonzero(np.array(bears)[letters])) for bears in BEARS.tolist()]
            for letters in by_labelling
        ]
        for by_labelling in LETTER_OF.tolist()
    ]
)
_SIX = (LABELLING_COUNT,)
_LABELLINGS = (
    feature("lead", _SIX, "For each labelling: your lead on the three squares that count / 12."),
    feature("open", _SIX, "How many of those three are empty / 2."),
    feature("result", _SIX, "1 if the round is then won, −1 if it is lost, and 0 while open."),
    feature("doubled", _SIX, "How many of the other's placed cards that labelling doubles / 2."),
    feature("passed_up", _SIX, "How many it does not double, although a doubling square was free."),
)
_SUMMARY = Layout(
    feature("phase", (len(PHASES),), "What is being decided."),
    feature("turn", (4,), "You are to move; you started; cards placed / 9; your deck so far / 6."),
    feature("match", (2,), "Your lead in rounds, and the rounds left, both squashed."),
    feature("hand", (3,), "Your unplaced cards' numbers / 30, letters / 10, and top number / 9."),
    feature("theirs", (2,), "The same two sums for the other's placed cards."),
    *_LABELLINGS,
)
_MOVE = Layout(
    feature("card", (3,), "Its number / 6, its letters / 2, and whether the other knows of it."),
    feature(
        "square", (3,), "Its points here / 12; it is doubled; an empty square would double it."
    ),
    feature("rest", (3,), "Your other cards' top points / 12 on this letter and the next two."),
    *_LABELLINGS,
)
MOVES = Features(_SUMMARY, _MOVE, KIND_COUNT)
_SUMMARY_BLOCKS, _MOVE_BLOCKS = _SUMMARY.dtype, _MOVE.dtype

Evidence = tuple[tuple[int, int], ...]


@jit
def _letters_on(card: int) -> int:
    return BEARS[card, 0] + BEARS[card, 1] + BEARS[card, 2]


@jit
def _fit(state: State, placer: int, labelling: int) -> tuple[int, int]:
    """The placer's cards that this labelling doubles, and those that passed up being doubled."""
    index, empty, doubled, passed_up = state.this_round, ALL_SQUARES, 0, 0
    for turn in range(state.placed):
        square = state.placed_squares[index, turn]
        if placer_of(state, index, turn) == placer:
            doubling = _DOUBLING[role_of(placer, index), labelling, state.placed_cards[index, turn]]
            doubled += has(doubling, square)
            passed_up += doubling & empty != 0 and not has(doubling, square)
        empty &= ~only(square)
    return doubled, passed_up


@jit
def _evidence_on(state: State, placer: int) -> Evidence:
    a, b, c = _fit(state, placer, 0), _fit(state, placer, 1), _fit(state, placer, 2)
    return a, b, c, _fit(state, placer, 3), _fit(state, placer, 4), _fit(state, placer, 5)


@jit
def _write_labellings(
    state: State, seat: int, first: int, points: int, standings: Any, evidence: Evidence, out: Any
) -> None:
    """Numbered from the square `first`, on which `seat` puts so many `points`, if any."""
    letter, line = letter_for(state, seat, first), their_line(state, seat, first)
    taken = only(first) if points else 0
    empty, own = empty_squares(state) & ~taken, state.squares[seat] | taken
    is_last = state.placed + (points > 0) == placements(state)
    for labelling in range(LABELLING_COUNT):
        place, (squares, lead) = TURNED[letter, line, labelling], standings[labelling]
        lead += points if squares & taken else 0
        out.lead[place], out.open[place] = lead * (1 / 12), count(squares & empty) * 0.5
        # Equal points go to whoever holds more of the squares.
        margin = lead if lead else count(squares & own) - count(squares & ~own & ~empty)
        is_settled = is_last or not squares & empty
        out.result[place] = is_settled * (int(margin > 0) - int(margin < 0))
        out.doubled[place], out.passed_up[place] = (
            evidence[labelling][0] * 0.5,
            evidence[labelling][1],
        )


@describe_position.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out, index = laid_out(row, _SUMMARY_BLOCKS), state.this_round
    out.phase[state.phase], out.turn[0] = 1, state.status == RUNNING and state.player == seat
    out.turn[2], out.turn[3] = state.placed / SQUARE_COUNT, state.chosen[seat] / DECK_SIZE
    out.match[0] = squashed((state.wins[seat] - state.wins[1 - seat]) / 2)
    out.match[1] = squashed((state.rounds - 1 - index) / 2)
    for place in members(state.unplayed[seat]):
        card = state.decks[index, seat, place]
        out.hand[0] += NUMBER[card] / 30
        out.hand[1] += _letters_on(card) / 10
        out.hand[2] = max(out.hand[2], NUMBER[card] / 9)
    if state.phase != PICK_CARD and state.phase != PICK_SQUARE:
        return
    out.turn[1] = placer_of(state, index, 0) == seat
    for square in members(state.squares[1 - seat]):
        out.theirs[0] += NUMBER[state.board[square]] / 30
        out.theirs[1] += _letters_on(state.board[square]) / 10
    last = state.placed_squares[index, state.placed - 1] if state.placed else 0
    standings, evidence = standings_of(state, seat), _evidence_on(state, 1 - seat)
    _write_labellings(state, seat, last, 0, standings, evidence, out)


@jit
def _write_card(state: State, card: int, out: Any) -> None:
    out.card[0], out.card[1] = NUMBER[card] * (1 / 6), _letters_on(card) * 0.5
    out.card[2] = state.shown[state.player, card] > 0


@jit
def _top_points(state: State, left_out: int) -> tuple[int, int, int]:
    """By letter: the most that the mover's hand can score on it, without one `left_out` card."""
    a = b = c = 0
    for place in members(state.unplayed[state.player]):
        card = state.decks[state.this_round, state.player, place]
        if card == left_out:
            left_out = -1
        else:
            a, b, c = max(a, POINTS[card, 0]), max(b, POINTS[card, 1]), max(c, POINTS[card, 2])
    return a, b, c


@jit
def _list_placements(state: State, actions: np.ndarray, rows: np.ndarray) -> int:
    seat, is_picked, size = state.player, state.phase == PICK_SQUARE, 0
    role, empty = role_of(seat, state.this_round), empty_squares(state)
    standings, evidence = standings_of(state, seat), _evidence_on(state, 1 - seat)
    for card in members(only(state.picked) if is_picked else cards_in_hand(state, seat)):
        doubling: BitSet = _DOUBLING[role, state.labels[state.this_round, seat], card] & empty
        rest = _top_points(state, card)
        for square in members(empty):
            out, letter = laid_out(rows[size], _MOVE_BLOCKS), letter_for(state, seat, square)
            points = POINTS[card, letter]
            _write_card(state, card, out)
            out.square[0], out.square[1] = points * (1 / 12), has(doubling, square)
            out.square[2] = doubling != 0
            for step in range(3):
                out.rest[step] = rest[(letter + step) % 3] * (1 / 12)
            _write_labellings(state, seat, square, points, standings, evidence, out)
            actions[size] = FIRST_SQUARE + FRAME[role, square] if is_picked else FIRST_CARD + card
            size += 1
    return size


@describe_moves.define(State)
def every_move(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    if state.phase == CHOOSE_LABELS:
        # By symmetry no labelling differs from another.
        for labelling in range(LABELLING_COUNT):
            laid_out(rows[labelling], _MOVE_BLOCKS)
            actions[labelling] = FIRST_LABELS + labelling
        return LABELLING_COUNT
    if state.phase != CHOOSE_DECK:
        return _list_placements(state, actions, rows)
    size = 0
    for card in members(state.in_reserve[state.player]):
        _write_card(state, card, laid_out(rows[size], _MOVE_BLOCKS))
        actions[size] = FIRST_CARD + card
        size += 1
    return size
