"""What must hold at every decision of Letter Grid."""

from matrio_env.compiler.bits import count, has
from matrio_env.core import verbs
from matrio_env.games.letter_grid.pieces import (
    KIND_COUNT,
    PLAYERS,
)
from matrio_env.games.letter_grid.rules import SCORED, State


@verbs.audit.define(State)
def audit(state: State) -> None:
    for seat in range(PLAYERS):
        in_deck = 0 if state.phase == SCORED else state.chosen[seat]
        owned = in_deck
        for card in range(KIND_COUNT):
            copies = state.reserve[seat, card]
            owned += copies
            assert (copies > 0) == has(state.in_reserve[seat], card), "the reserve set is stale"
            for place in range(in_deck):
                copies += state.decks[state.this_round, seat, place] == card
            assert 0 <= state.shown[seat, card] <= copies, "a card is known but not owned"
        assert owned == state.sizes[seat], "an inventory has the wrong size"
    assert not state.squares[0] & state.squares[1], "a square holds two cards"
    assert count(state.squares[0] | state.squares[1]) == state.placed, "a placed card is missing"
    assert state.net[0] + state.net[1] == 0, "a stake was not handed over whole"
