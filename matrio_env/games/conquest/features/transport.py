"""Matrix Conquest's transport picks for learners, each described by a move that it leads to."""

from typing import Any

from matrio_env.compiler.bits import BitSet, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.features import feature, squashed
from matrio_env.games.conquest.features.merits import (
    change_on,
    lengths_after,
    onward_merit,
)
from matrio_env.games.conquest.odds import WIN_CHANCE, largest_rival, reach_chance
from matrio_env.games.conquest.pieces import (
    PLAYERS,
    TOKENS,
)
from matrio_env.games.conquest.state import COUNT, State
from matrio_env.games.conquest.transport import distance, lengths_for

MOVE_BLOCKS = (
    feature("merit", (6,), "The heuristic's merit, its gap to the best, and its parts."),
    feature("movers", (6,), "How many move, their share of stack and army, and whose they are."),
    feature(
        "landing", (7,), "Own and rival agents there, the odds, and what the rival would lose."
    ),
    feature("exposure", (4,), "Danger and prey at the end; danger at the start, before and after."),
)


@jit
def danger_and_prey(state: State, seat: int, square: int, agents: int) -> tuple[float, float]:
    """For a stack there: the chance of falling before its next turn, and the agents it may take."""
    safety, prey, agents = 1.0, 0.0, min(agents, TOKENS)
    for offset in range(1, PLAYERS if agents else 1):
        rival = (seat + offset) % PLAYERS
        for source in members(state.occupied[rival] & ~only(square)):
            stack = state.agents[rival, source]
            if stack >= agents:
                safety *= 1 - reach_chance(state, rival, source, square) * WIN_CHANCE[stack, agents]
            else:
                chance = reach_chance(state, seat, square, source) * WIN_CHANCE[agents, stack]
                prey = max(prey, chance * stack)
    return 1 - safety, prey


@jit
def _lengths_left(state: State, source: int, square: int) -> BitSet:
    if state.stage >= COUNT:
        return lengths_for(state, state.active)
    return lengths_after(state, distance(source, square))


@jit
def write_move(state: State, source: int, owner: int, square: int, agents: int, out: Any) -> None:
    seat, stack = state.active, state.agents[owner, source]
    leaving, now = change_on(state, source, owner, -agents), change_on(state, square, owner, agents)
    lengths, later = _lengths_left(state, source, square), now
    if owner == seat and agents == stack:
        later = max(now, onward_merit(state, source, square, agents, lengths))
    out.merit[0] = (leaving + later) / 8
    out.merit[3], out.merit[4] = squashed(leaving + now), squashed((later - now) / 2)
    out.merit[5] = lengths != 0
    army = state.totals[seat]
    out.movers[0], out.movers[1] = squashed(agents / 8), agents / stack
    out.movers[2], out.movers[3] = agents / state.totals[owner], agents == stack
    out.movers[4], out.movers[5] = owner != seat, squashed(state.totals[owner] / army - 1)

    own_move = agents if owner == seat else 0
    own = state.agents[seat, square] + own_move
    brought = 0 if owner == seat else state.agents[owner, square] + agents
    rival = max(largest_rival(state, seat, square), brought)
    out.landing[0], out.landing[1] = own / army, squashed(rival / army)
    out.landing[2], out.landing[3] = rival > 0, WIN_CHANCE[own, rival] if rival else 0
    out.landing[4] = state.agents[seat, square] > 0
    for other in range(PLAYERS):
        if other != seat and state.agents[other, square]:
            out.landing[5] = max(out.landing[5], state.agents[other, square] / state.totals[other])
            out.landing[6] = max(out.landing[6], squashed(state.totals[other] / army))
    danger, prey = danger_and_prey(state, seat, square, own)
    out.exposure[0], out.exposure[1] = 2 * danger * own / army, squashed(2 * prey / army)
    before = state.agents[seat, source]
    out.exposure[2] = 2 * danger_and_prey(state, seat, source, before)[0] * before / army
    left = before - own_move
    out.exposure[3] = 2 * danger_and_prey(state, seat, source, left)[0] * left / army
