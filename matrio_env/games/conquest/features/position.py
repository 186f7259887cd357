"""The facts of a Matrix Conquest position that every summary for learners holds."""

from typing import Any

from matrio_env.compiler.bits import count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import table
from matrio_env.core.features import feature, squashed
from matrio_env.core.state import RUNNING
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.combat import most_sixes
from matrio_env.games.conquest.odds import largest_rival, nearest_straight
from matrio_env.games.conquest.pieces import ACTIONS, FIGHT_CARDS, KINGS, PLAYERS
from matrio_env.games.conquest.state import State

PLAYER_BLOCKS = (
    feature(
        "stage",
        (len(stages.STAGES),),
        "The stage, one-hot. Four of the stages are internal, and never show.",
    ),
    feature("faction", (PLAYERS,), "Your faction."),
    feature(
        "by_seat",
        (PLAYERS, 7),
        "For each player: share of all agents, agents, largest stack, squares, hand size, fight "
        "cards that you know of, and whether still in.",
    ),
    feature(
        "by_faction", (2, PLAYERS), "Each faction's share of the agents, and whether it is in."
    ),
)
TURN_BLOCKS = (
    feature(
        "hand",
        (6,),
        "Your fight cards, your kings, and how many cards of one straight flush you hold.",
    ),
    feature(
        "turn",
        (8,),
        "Whether it is your turn; whether the draw is done; rolls and Manipulation rolls left; "
        "the size of a set being picked; rounds played, at two scales; deck cards that Zion "
        "knows.",
    ),
    feature(
        "fight",
        (6,),
        "How many sixes you are behind; whether level; whether behind; whether your cards could "
        "draw level; your agents there; the largest rival stack there.",
    ),
)
KIND_BLOCK = feature("kind", (len(ACTIONS.blocks),), "The action's block.")
KIND = table([kind for kind, block in enumerate(ACTIONS.blocks) for _ in block.names])


@jit
def largest_stack(state: State, seat: int) -> int:
    largest = 0
    for square in members(state.occupied[seat]):
        largest = max(largest, state.agents[seat, square])
    return largest


@jit
def write_players(state: State, seat: int, out: Any) -> None:
    out.stage[state.stage], everyone = 1, 0
    if state.factions[seat] != stages.UNPICKED:
        out.faction[state.factions[seat]] = 1
    for other in range(PLAYERS):
        everyone += state.totals[other]
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        agents, largest, hand = state.totals[other], largest_stack(state, other), state.hands[other]
        out.by_seat[offset, 0] = 2 * agents / everyone
        out.by_seat[offset, 1] = squashed(agents / 12)
        out.by_seat[offset, 2] = 2 * largest / everyone
        out.by_seat[offset, 3] = squashed(count(state.occupied[other]) / 3)
        out.by_seat[offset, 4] = squashed(count(hand) / 5)
        out.by_seat[offset, 5] = count(hand & known_to(state, seat) & FIGHT_CARDS) / 2
        out.by_seat[offset, 6] = agents > 0
        if state.factions[other] != stages.UNPICKED:
            out.by_faction[0, state.factions[other]] = 2 * agents / everyone
            out.by_faction[1, state.factions[other]] = agents > 0


@jit
def write_turn(state: State, seat: int, out: Any) -> None:
    hand = state.hands[seat]
    out.hand[0], out.hand[1] = count(hand & FIGHT_CARDS) / 2, count(hand & KINGS) / 2
    out.hand[max(nearest_straight(hand), 2)] = 1
    out.turn[0], out.turn[1] = state.active == seat, state.has_drawn
    for length in range(len(state.rolls)):
        out.turn[2] += state.rolls[length] / 2
        out.turn[3] += state.manipulations[length] / 2
    out.turn[4] = state.set_size / 2 if state.active == seat else 0
    out.turn[5], out.turn[6] = squashed(state.cycles / 10), state.cycles / state.max_cycles
    out.turn[7] = state.peeked / 7
    if state.status == RUNNING and state.stage == stages.FIGHT and has(state.sides, seat):
        behind = most_sixes(state, state.sides & ~only(seat)) - state.sixes[seat]
        out.fight[0], out.fight[1], out.fight[2] = squashed(behind), behind == 0, behind > 0
        out.fight[3] = behind >= 0 and count(hand & FIGHT_CARDS) >= behind
        out.fight[4] = state.agents[seat, state.battlefield] / state.totals[seat]
        out.fight[5] = squashed(largest_rival(state, seat, state.battlefield) / state.totals[seat])
