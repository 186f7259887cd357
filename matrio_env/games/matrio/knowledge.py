"""Redrawing the hands that one MatriO player cannot see, and retracing the game."""

import numpy as np

from matrio_env.compiler.bits import count, only
from matrio_env.compiler.record import wipe
from matrio_env.core import verbs
from matrio_env.core.chance import any_member, some_members
from matrio_env.core.state import NOBODY
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    FIRST_CARD,
    FIRST_TRAY,
    NO_CARD,
    PLAYERS,
    TWO_OF_CLUBS,
)
from matrio_env.games.matrio.rules import State, clear_board, playable_cards


@verbs.resample.define(State)
def resample(state: State, seat: int) -> None:
    unknown = ALL_CARDS & ~state.seen & ~state.hands[seat]
    # Starting the game showed who holds the two of clubs.
    shown = unknown & only(TWO_OF_CLUBS) if state.starter != NOBODY else 0
    unknown &= ~shown
    for other in range(PLAYERS):
        if other != seat:
            kept = shown if other == state.starter else 0
            drawn = some_members(state, unknown, count(state.hands[other]) - count(kept))
            state.hands[other] = kept | drawn
            unknown &= ~drawn
    if state.picked != NO_CARD and state.player != seat:
        state.picked = any_member(state, playable_cards(state))


@verbs.retrace.define(State)
def retrace(state: State, start: State, picks: np.ndarray) -> int:
    if not state.moves:
        return 0
    wipe(start)
    clear_board(start)
    start.seed, start.rng = state.seed, state.rng
    start.player, start.starter = state.move_seats[0], state.starter
    for seat in range(PLAYERS):
        start.hands[seat] = state.hands[seat]
    for move in range(state.moves):
        start.hands[state.move_seats[move]] |= only(state.move_cards[move])
        picks[2 * move] = FIRST_CARD + state.move_cards[move]
        picks[2 * move + 1] = FIRST_TRAY + state.move_trays[move]
    picks[2 * state.moves] = FIRST_CARD + state.picked
    return 2 * state.moves + (state.picked != NO_CARD)
