"""What a MatriO player observes."""

import numpy as np

from matrio_env.compiler.bits import count, has, members
from matrio_env.compiler.record import laid_out
from matrio_env.compiler.vectors import flags, lanes, write, write_flags, write_scaled
from matrio_env.core import verbs
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import NOBODY, RUNNING
from matrio_env.games.matrio.pieces import (
    CARD_COUNT,
    CELL_COUNT,
    CELL_PLACES,
    CROSSING_CELL,
    HAND_SIZE,
    NO_CARD,
    PLAYERS,
    TRAY_COUNT,
    TRAY_PLACES,
    VALUE,
)
from matrio_env.games.matrio.rules import (
    State,
    cells_completed,
    claim_value,
    claiming_trays,
    hand_of,
    open_trays,
)

PER_VALUE = 1 / 10
PER_POINT = 1 / 100
_CELL_BOUND = 4.3  # 13 × 10 + 3 × 10 × 10 points

OBSERVATION = Layout(
    Block("hand", (CARD_COUNT,), "Your cards, the picked one included."),
    Block("seen", (CARD_COUNT,), "The cards played so far, covered or not."),
    Block("filled", (TRAY_COUNT,), "The trays that hold a card.", places=TRAY_PLACES),
    Block(
        "tray_values",
        (TRAY_COUNT,),
        "Each top card's value / 10.",
        -1,
        1.3,
        TRAY_PLACES,
        scale=PER_VALUE,
    ),
    Block("owners", (PLAYERS, CELL_COUNT), "Each player's cells.", places=CELL_PLACES),
    Block(
        "cells",
        (CELL_COUNT,),
        "Each claimed cell's score / 100.",
        -_CELL_BOUND,
        _CELL_BOUND,
        CELL_PLACES,
        scale=4 * PER_POINT,
        rounded=True,
    ),
    Block(
        "totals",
        (PLAYERS,),
        "Each player's total / 100.",
        -9 * _CELL_BOUND,
        9 * _CELL_BOUND,
        scale=16 * PER_POINT,
        rounded=True,
    ),
    Block("hand_sizes", (PLAYERS,), "Each player's number of cards / 13.", scale=1 / HAND_SIZE),
    Block("out", (PLAYERS,), "Who is out."),
    Block("picked", (CARD_COUNT,), "The card that you have picked and must now place."),
    Block("picked_value", (1,), "Its value / 10.", -1, 1.3, scale=PER_VALUE),
    Block("to_move", (PLAYERS,), "Whose turn it is."),
    Block("starter", (PLAYERS,), "Who started, and so was dealt the 2 of clubs."),
    Block("phase", (2,), "Whether the mover is to pick a card, or a tray."),
    Block(
        "gains",
        (PLAYERS, TRAY_COUNT),
        "For each open tray, what your picked card would add to each player's total / 100.",
        -3 * _CELL_BOUND,
        3 * _CELL_BOUND,
        TRAY_PLACES,
        scale=11 * PER_POINT,
        rounded=True,
    ),
    Block(
        "claims",
        (3, TRAY_COUNT),
        "For each open tray, which of the three cells in its line your picked card would claim.",
        places=TRAY_PLACES,
    ),
)
HISTORY = Layout(
    Block("played_when", (CARD_COUNT,), "For each card played, its move number / 52."),
    Block("played_by", (PLAYERS, CARD_COUNT), "Who played it."),
    Block("played_on", (TRAY_COUNT, CARD_COUNT), "On which tray."),
    Block("discarded", (CARD_COUNT,), "The cards that you discarded on being knocked out."),
)
HIDDEN = Layout(
    Block("their_hands", (PLAYERS - 1, CARD_COUNT), "Each rival's cards, held or discarded unseen.")
)
_OBSERVATION, _HISTORY, _HIDDEN = OBSERVATION.packing, HISTORY.dtype, HIDDEN.dtype
_ALWAYS_WRITTEN = OBSERVATION.slices["picked"].start


@verbs.observe.define(State)
def observe(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _OBSERVATION, _ALWAYS_WRITTEN)
    write_flags(out.hand, hand_of(state, seat))
    write_flags(out.seen, state.seen)
    write_flags(out.filled, state.filled)
    # In float32, 13 × 0.1 is just over 1.3, and so out of its block's bounds. 13 / 10 is not.
    write(out.tray_values, lanes(state.values) / 10)
    write(out.cells, lanes(state.cells) * PER_POINT)
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        write_flags(out.owners, state.cells_of[other], offset)
        out.totals[offset] = state.totals[other] * PER_POINT
        write_scaled(out.hand_sizes, count(hand_of(state, other)), 1 / HAND_SIZE, offset)
        out.out[offset] = has(state.out, other)
    if state.starter != NOBODY:
        out.starter[(state.starter - seat) % PLAYERS] = 1
    if state.status != RUNNING:
        return
    out.to_move[(state.player - seat) % PLAYERS] = 1
    out.phase[int(state.picked != NO_CARD)] = 1
    if state.picked == NO_CARD or state.player != seat:
        return

    value = VALUE[state.picked]
    out.picked[state.picked] = 1
    write_scaled(out.picked_value, value, PER_VALUE, 0)
    trays = open_trays(state, state.picked)
    rises = (value - lanes(state.values)) * flags(out.gains, trays & state.filled)
    for offset in range(PLAYERS if state.claimed else 0):
        # Adding 0 turns -0 into 0, so that equal observations have equal bytes.
        gains = rises * lanes(state.leverage, (seat + offset) % PLAYERS) * PER_POINT + 0
        write(out.gains, gains, offset)
    # A cell takes eight trays.
    if not 7 <= count(state.filled) < TRAY_COUNT:
        return
    for tray in members(trays & claiming_trays(state)):
        completed = cells_completed(state, tray)
        base, per_point = claim_value(state, tray)
        out.gains[0, tray] = (base + per_point * value) * PER_POINT
        for crossing in range(3):
            out.claims[crossing, tray] = has(completed, CROSSING_CELL[tray, crossing])


def lacks_history(states: np.ndarray) -> np.ndarray:
    return np.asarray(np.bitwise_count(states["seen"]) > states["moves"])


@verbs.recall.define(State)
def recall(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _HISTORY)
    for move in range(state.moves):
        card = state.move_cards[move]
        out.played_when[card] = (move + 1) / CARD_COUNT
        out.played_by[(state.move_seats[move] - seat) % PLAYERS, card] = 1
        out.played_on[state.move_trays[move], card] = 1
    if has(state.out, seat):
        write_flags(out.discarded, state.hands[seat])


@verbs.reveal.define(State)
def reveal(state: State, seat: int, row: np.ndarray) -> None:
    hands = laid_out(row, _HIDDEN).their_hands
    for offset in range(1, PLAYERS):
        write_flags(hands, state.hands[(seat + offset) % PLAYERS], offset - 1)
