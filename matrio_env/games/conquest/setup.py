"""Before the first turn: agents, the deal, the roll-off and the factions."""

from matrio_env.compiler.bits import BitSet, only
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import any_member, below
from matrio_env.core.state import NOBODY, allow
from matrio_env.games.conquest.board import add_agents
from matrio_env.games.conquest.cards import deal_face_up, draw, shuffle_into_deck
from matrio_env.games.conquest.pieces import (
    CARD_COUNT,
    CORNERS,
    FIRST_AGENTS,
    FIRST_FACTION,
    NOWHERE,
    PLAYERS,
)
from matrio_env.games.conquest.state import AT_RANDOM, FACTION, RECRUIT, UNPICKED, State


@jit
def set_up(state: State) -> None:
    for card in range(CARD_COUNT):
        shuffle_into_deck(state, card)
    for seat in range(PLAYERS):
        add_agents(state, seat, CORNERS[seat], FIRST_AGENTS)
        draw(state, seat)
        state.factions[seat] = UNPICKED
    deal_face_up(state)
    state.starter = state.active = state.player = below(state, PLAYERS)
    for seat in range(PLAYERS):
        faction = state.faction_option[seat]
        state.factions[seat] = any_member(state, _free(state)) if faction == AT_RANDOM else faction
    state.source = state.destination = state.battlefield = NOWHERE
    state.owner = state.looked_at = NOBODY
    state.stage = FACTION if _free(state) else RECRUIT


@jit
def _free(state: State) -> BitSet:
    factions = only(PLAYERS) - 1
    for seat in range(PLAYERS):
        if state.factions[seat] != UNPICKED:
            factions &= ~only(state.factions[seat])
    return factions


@jit
def offer(state: State) -> None:
    allow(state, FIRST_FACTION, _free(state))


@jit
def play(state: State, action: int) -> None:
    state.factions[state.active] = action - FIRST_FACTION
    state.active = (state.active + 1) % PLAYERS
    if state.active == state.starter:
        state.stage = RECRUIT
