"""What must hold at every decision of MatriO."""

from matrio_env.compiler.bits import count, has, members
from matrio_env.core import verbs
from matrio_env.games.matrio.pieces import (
    ALL_CARDS,
    CARD_COUNT,
    CELL_COUNT,
    PLAYERS,
    TRAYS_OF_CELL,
    VALUE,
)
from matrio_env.games.matrio.rules import State, dot_product


@verbs.audit.define(State)
def audit(state: State) -> None:
    cards, places = state.seen, count(state.seen)
    for seat in range(PLAYERS):
        cards |= state.hands[seat]
        places += count(state.hands[seat])
        total = 0
        for cell in members(state.claimed):
            total += dot_product(state, cell) if state.owners[cell] == seat else 0
        assert state.totals[seat] == total, "a total is not the sum of its owner's cells"
    assert cards == ALL_CARDS and places == CARD_COUNT, "a card is missing or in two places"
    for cell in range(CELL_COUNT):
        is_full = TRAYS_OF_CELL[cell] & ~state.filled == 0
        assert is_full == has(state.claimed, cell), "a cell's claim does not match its trays"
        assert not is_full or state.cells[cell] == dot_product(state, cell), "a cell is misscored"
    for tray in members(state.filled):
        assert state.values[tray] == VALUE[state.tops[tray]], "a tray's value is not its top card's"
