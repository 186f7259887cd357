"""Letter Grid's yardstick: the strongest deck, random labels, and the placement worth most.

Every square counts one time in three, so a placement is worth what it would score if it counted.
Ties are broken at random.
"""

import functools
import math

import numpy as np

from matrio_env.compiler.bits import BitSet, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import Generator, any_member
from matrio_env.core.verbs import heuristic_action, heuristic_weights, potential
from matrio_env.games.letter_grid.features.worth import best_squares, keep_best, strength
from matrio_env.games.letter_grid.pieces import (
    DECK_SIZE,
    FIRST_CARD,
    FIRST_LABELS,
    FIRST_SQUARE,
    LABELLING_COUNT,
    PLAYERS,
    POINTS,
)
from matrio_env.games.letter_grid.rules import (
    CHOOSE_DECK,
    CHOOSE_LABELS,
    PICK_SQUARE,
    State,
    cards_in_hand,
    in_own_frame,
    letter_for,
)


@jit
def _best_actions(state: State) -> tuple[int, BitSet]:
    """The first action of a block, and the equally good choices within it."""
    seat = state.player
    if state.phase == CHOOSE_LABELS:
        return FIRST_LABELS, only(LABELLING_COUNT) - 1
    if state.phase == PICK_SQUARE:
        squares = best_squares(state, state.picked)[1]
        return FIRST_SQUARE, in_own_frame(state, seat, squares)
    best = cards = 0
    if state.phase == CHOOSE_DECK:
        for card in members(state.in_reserve[seat]):
            best, cards = keep_best(best, cards, strength(card), card)
    else:
        for card in members(cards_in_hand(state, seat)):
            best, cards = keep_best(best, cards, best_squares(state, card)[0], card)
    return FIRST_CARD, cards


@heuristic_action.define(State)
def choose(state: State, generator: Generator) -> int:
    first, choices = _best_actions(state)
    return first + any_member(generator, choices)


@heuristic_weights.define(State)
def weigh(state: State, generator: Generator, weights: np.ndarray) -> None:
    first, choices = _best_actions(state)
    for choice in members(choices):
        weights[first + choice] = 1


@potential.define(State)
def promise(state: State, seat: int) -> float:
    """Rounds won so far, and the lead in points that the board gives on average."""
    lead = 0
    for offset in range(PLAYERS):
        for square in members(state.squares[seat ^ offset]):
            lead += (1 - 2 * offset) * POINTS[state.board[square], letter_for(state, seat, square)]
    rounds_ahead = state.wins[seat] - state.wins[1 - seat] + math.tanh(lead / 60)
    return rounds_ahead / state.rounds


def match_values(states: np.ndarray, round_values: np.ndarray) -> np.ndarray:
    """Each mover's win reward for the match, from that of a game of this round alone."""
    rows, seats = np.arange(len(states)), states["player"]
    wins, sizes = states["wins"].astype(np.int64), states["sizes"].astype(np.int64)
    standings = zip(
        (wins[rows, seats] - wins[rows, 1 - seats]).tolist(),
        (states["rounds"] - states["this_round"]).tolist(),
        sizes[rows, seats].tolist(),
        sizes[rows, 1 - seats].tolist(),
        strict=True,
    )
    won, lost = np.array([_after_round(*standing) for standing in standings]).T
    return np.asarray(lost + (won - lost) * (round_values.clip(-1, 1) + 1) / 2)


@functools.cache
def _after_round(lead: int, rounds_left: int, cards: int, their_cards: int) -> tuple[float, float]:
    """The match's value if this round is won, and if it is lost. Later rounds are taken as even."""

    def value(result: int) -> float:
        if rounds_left == 1:
            return float(np.sign(lead + result))
        # The loser pays a card, and loses the match without enough for another deck.
        if min(cards + result, their_cards - result) < DECK_SIZE:
            return result
        later = _after_round(lead + result, rounds_left - 1, cards + result, their_cards - result)
        return sum(later) / 2

    return value(1), value(-1)
