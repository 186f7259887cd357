"""Letter Grid for learners: each placement, judged by what the other's play says of its labels."""

import math
from typing import Any

import numpy as np

from matrio_env.compiler.bits import count, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.core.features import Features, feature, keep_best_of_each, write_nearness
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_actions, list_candidates, summarise
from matrio_env.games.letter_grid.features import small
from matrio_env.games.letter_grid.features.beliefs import (
    BLUFFING,
    PLAIN,
    Belief,
    belief_in,
    prospect,
)
from matrio_env.games.letter_grid.features.standings import Standings, standings_of
from matrio_env.games.letter_grid.features.worth import best_squares, strength
from matrio_env.games.letter_grid.pieces import (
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
    PICK_CARD,
    PICK_SQUARE,
    State,
    cards_in_hand,
    empty_squares,
    letter_for,
    placer_of,
    role_of,
)

SUMMARY = Layout(
    feature("phase", (5,), "What is being decided."),
    feature("placed", (SQUARE_COUNT + 1,), "The cards on the board."),
    feature("turn", (3,), "It is your turn, you started, and your deck so far."),
    feature("match", (3,), "Your lead in rounds, the rounds left, and your cards."),
    feature(
        "hand", (7,), "Your strength, best card, best points for each letter, and picked card."
    ),
    feature("theirs", (2,), "The strength of the other's placed cards, and the weakest."),
    feature(
        "outlook", (2, 6), "By model: lead, prospect, certainty, squares open, held, and upside."
    ),
)
CANDIDATE = Layout(
    feature("card", (7,), "Number, letters, strength, and whether it is known or best in hand."),
    feature("square", (5,), "Points, doubled, best here, and the cards on its two lines."),
    feature("rest", (2,), "The best other card here, and the strength left in hand."),
    feature("outlook", (2, 6), "The summary's outlook after the move."),
    feature(
        "counts", (2, 3), "By model: how likely it counts, points expected, and if it is behind."
    ),
    feature("shown", (2,), "How far your placements would then give your labels away."),
    feature("merit", (1,), "The prospect against a plain player. For a deck, strength."),
    feature("nearness", (1,), "How near that comes to the best move's, from 0 to 4."),
    feature("expected", (1,), "The points expected against a plain player / 6."),
)
FEATURES = Features(SUMMARY, CANDIDATE, KIND_COUNT, ("nearness", "expected"))
_MERIT, _NEARNESS = (CANDIDATE.slices[name].start for name in ("merit", "nearness"))
_SUMMARY, _CANDIDATE = SUMMARY.dtype, CANDIDATE.dtype


@jit
def _write_outlook(
    state: State,
    seat: int,
    standings: Standings,
    belief: Belief,
    points: int,
    target: int,
    model: int,
    out: Any,
) -> tuple[float, float]:
    """With `points` put on the squares `target`. Returns their chance to count, and when behind."""
    counts = rescues = 0.0
    for labelling in range(LABELLING_COUNT):
        chance, (squares, lead) = belief[labelling], standings[labelling]
        if squares & target:
            counts, rescues = counts + chance, rescues + chance * (lead <= 0)
            lead += points
        unsettled = count(squares & empty_squares(state) & ~target)
        held = count(squares & (state.squares[seat] | target))
        out.outlook[model, 0] += chance * lead / 12
        out.outlook[model, 1] += chance * prospect(unsettled, held, lead)
        out.outlook[model, 2] += chance * chance * 2
        out.outlook[model, 3] += chance * unsettled / 2
        out.outlook[model, 4] += chance * held / 2
        out.outlook[model, 5] += chance * (lead <= 0 and unsettled > 0)
    return counts, rescues


@jit
def _hand_strength(state: State, seat: int) -> tuple[int, int]:
    total = best = 0
    for place in members(state.unplayed[seat]):
        each = strength(state.decks[state.this_round, seat, place])
        total, best = total + each, max(best, each)
    return total, best


@summarise.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    if state.open_cards:
        small.summary(state, seat, row)
        return
    out = laid_out(row, _SUMMARY)
    is_to_move = state.status == RUNNING and state.player == seat
    out.phase[state.phase] = out.placed[state.placed] = 1
    out.turn[0], out.turn[2] = is_to_move, state.chosen[seat] / DECK_SIZE
    out.match[0] = math.tanh((state.wins[seat] - state.wins[1 - seat]) / 2)
    out.match[1] = math.tanh((state.rounds - 1 - state.this_round) / 3)
    out.match[2] = math.tanh(state.sizes[seat] / 10)
    total, best = _hand_strength(state, seat)
    out.hand[0], out.hand[1] = total / 100, best / 40
    for card in members(cards_in_hand(state, seat)):
        for letter in range(3):
            out.hand[2 + letter] = max(out.hand[2 + letter], POINTS[card, letter] / 12)
    if state.phase != PICK_CARD and state.phase != PICK_SQUARE:
        return
    if is_to_move and state.phase == PICK_SQUARE:
        out.hand[5] = strength(state.picked) / 40
        out.hand[6] = best_squares(state, state.picked)[0] / 12
    out.turn[1] = placer_of(state, state.this_round, 0) == seat
    out.theirs[1] = 1.4
    for square in members(state.squares[1 - seat]):
        out.theirs[0] += strength(state.board[square]) / 100
        out.theirs[1] = min(out.theirs[1], strength(state.board[square]) / 40)
    standings = standings_of(state, seat)
    for model in (PLAIN, BLUFFING):
        belief = belief_in(state, 1 - seat, model)
        _write_outlook(state, seat, standings, belief, 0, 0, model, out)


@jit
def _write_card(state: State, card: int, out: Any) -> None:
    out.card[0], out.card[1] = NUMBER[card] / 6, strength(card) / 30
    for letter in range(3):
        out.card[2 + letter] = BEARS[card, letter]
    out.card[5] = state.shown[state.player, card] > 0
    out.card[6] = (strength(card) - _hand_strength(state, state.player)[1]) / 20


@jit
def _write_square(state: State, card: int, square: int, out: Any) -> None:
    seat, index = state.player, state.this_round
    letter, their_role = letter_for(state, seat, square), role_of(1 - seat, index)
    out.square[0], out.square[1] = POINTS[card, letter] / 12, BEARS[card, letter]
    out.square[2] = (POINTS[card, letter] - best_squares(state, card)[0]) / 6
    for other in members(empty_squares(state) & ~only(square)):
        out.square[3] += letter_for(state, seat, other) == letter
        out.square[4] += LETTER_OF[their_role, 0, other] == LETTER_OF[their_role, 0, square]
    for other in members(cards_in_hand(state, seat) & ~only(card)):
        out.rest[0] = max(out.rest[0], POINTS[other, letter] / 12)
    out.rest[1] = (_hand_strength(state, seat)[0] - strength(card)) / 100


@jit
def _list_placements(state: State, actions: np.ndarray, rows: np.ndarray) -> int:
    seat, size, is_picked = state.player, 0, state.phase == PICK_SQUARE
    role = role_of(seat, state.this_round)
    beliefs = belief_in(state, 1 - seat, PLAIN), belief_in(state, 1 - seat, BLUFFING)
    shown, standings = belief_in(state, seat, BLUFFING), standings_of(state, seat)
    for card in members(only(state.picked) if is_picked else cards_in_hand(state, seat)):
        for square in members(empty_squares(state)):
            out = laid_out(rows[size], _CANDIDATE)
            _write_card(state, card, out)
            _write_square(state, card, square, out)
            points = POINTS[card, letter_for(state, seat, square)]
            for model in (PLAIN, BLUFFING):
                counts, rescues = _write_outlook(
                    state, seat, standings, beliefs[model], points, only(square), model, out
                )
                out.counts[model, 0], out.counts[model, 1] = 2 * counts, counts * points / 6
                out.counts[model, 2] = 2 * rescues
            out.merit[0], out.expected[0] = out.outlook[0, 1], out.counts[0, 1]
            out.shown[0] = 2 * shown[state.labels[state.this_round, seat]]
            for labelling in range(LABELLING_COUNT):
                out.shown[1] += shown[labelling] * BEARS[card, LETTER_OF[role, labelling, square]]
            actions[size] = FIRST_SQUARE + FRAME[role, square] if is_picked else FIRST_CARD + card
            size += 1
    return size


@jit
def _list_reserve(state: State, actions: np.ndarray, rows: np.ndarray) -> int:
    size = 0
    for card in members(state.in_reserve[state.player]):
        out = laid_out(rows[size], _CANDIDATE)
        _write_card(state, card, out)
        out.merit[0], actions[size] = strength(card) / 100, FIRST_CARD + card
        size += 1
    return size


@list_candidates.define(State)
def candidates(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    if state.phase == CHOOSE_LABELS:
        # By symmetry no labelling is better than another, so they look alike and are drawn evenly.
        for labelling in range(LABELLING_COUNT):
            rows[labelling].fill(0)
            actions[labelling] = FIRST_LABELS + labelling
        return LABELLING_COUNT
    if state.open_cards:
        return small.list_placements(state, actions, rows)
    if state.phase == CHOOSE_DECK:
        size = _list_reserve(state, actions, rows)
    else:
        size = _list_placements(state, actions, rows)
    write_nearness(rows, size, _MERIT, _NEARNESS, 0.03)
    return size


@describe_actions.define(State)
def best_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    size = candidates(state, scratch, actions, rows)
    return keep_best_of_each(actions, rows, size, small.MERIT if state.open_cards else _MERIT)
