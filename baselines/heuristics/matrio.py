"""MatriO's yardstick: the whole move that leaves the largest lead, with ties broken at random.

The lead is the player's total less the best opponent's, and a player without cells counts 0.
Published results depend on this definition, so it never changes.
"""

import math

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import Generator, any_member, below
from matrio_env.core.verbs import heuristic_action, heuristic_weights, potential
from matrio_env.games.matrio.features.leads import WORST, lead_on, lines_of
from matrio_env.games.matrio.pieces import (
    CARD_COUNT,
    FIRST_CARD,
    FIRST_TRAY,
    NO_CARD,
    PLAYERS,
    VALUE,
)
from matrio_env.games.matrio.rules import State, open_trays, playable_cards


@jit
def _count_moves(tally: np.ndarray, cards: BitSet, tray: int, is_new_best: bool) -> None:
    if is_new_best:
        tally.fill(0)
    for card in members(cards):
        tally[FIRST_CARD + card] += 1
        tally[FIRST_TRAY + tray] += 1


@jit
def _best_moves(
    state: State, cards: BitSet, generator: Generator, tally: np.ndarray | None
) -> tuple[int, int]:
    """A uniformly random one of the best moves with any of `cards`, as (card, tray).

    `tally` gets, for each card and each tray, the number of those moves that have it.
    """
    # Cards that may cover go on any filled tray; the rest are tried on their own few trays.
    covering = filling = empty_trays = 0
    for card in members(cards):
        trays = open_trays(state, card)
        covering |= only(card) if trays & state.filled else 0
        filling |= only(card) if trays & ~state.filled else 0
        empty_trays |= trays & ~state.filled

    best, tied_moves, chosen_cards, chosen_tray = WORST, 0, 0, 0
    for tray in members(empty_trays | (state.filled if covering else 0)):
        lines = lines_of(state, state.player, tray)
        best_here, cards_here = WORST, 0
        is_filled = has(state.filled, tray)
        for card in members(covering if is_filled else filling):
            if is_filled or has(open_trays(state, card), tray):
                lead = lead_on(lines, VALUE[card])
                cards_here = 0 if lead > best_here else cards_here
                best_here = max(best_here, lead)
                cards_here |= only(card) if lead == best_here else 0
        if best_here >= best:
            if tally is not None:
                _count_moves(tally, cards_here, tray, best_here > best)
            tied_moves = count(cards_here) + (tied_moves if best_here == best else 0)
            best = best_here
            if below(generator, tied_moves) < count(cards_here):
                chosen_cards, chosen_tray = cards_here, tray
    return any_member(generator, chosen_cards), chosen_tray


@heuristic_action.define(State)
def choose(state: State, generator: Generator) -> int:
    if state.picked == NO_CARD:
        return FIRST_CARD + _best_moves(state, playable_cards(state), generator, None)[0]
    return FIRST_TRAY + _best_moves(state, only(state.picked), generator, None)[1]


@heuristic_weights.define(State)
def weigh(state: State, generator: Generator, weights: np.ndarray) -> None:
    if state.picked == NO_CARD:
        _best_moves(state, playable_cards(state), generator, weights)
        weights[FIRST_TRAY:].fill(0)
    else:
        _best_moves(state, only(state.picked), generator, weights)
        weights[:FIRST_TRAY].fill(0)


@jit
def lead_of(state: State, seat: int) -> int:
    rival = WORST
    for offset in range(1, PLAYERS):
        rival = max(rival, state.totals[(seat + offset) % PLAYERS])
    return state.totals[seat] - rival


@potential.define(State)
def promise(state: State, seat: int) -> float:
    """The lead, squashed, and counting for more as the cards run out."""
    return 0.5 * math.tanh(lead_of(state, seat) / 200) * count(state.seen) / CARD_COUNT
