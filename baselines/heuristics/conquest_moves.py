"""The transport move that Matrix Conquest's heuristic makes."""

import numpy as np

from matrio_env.compiler.bits import BitSet, members
from matrio_env.compiler.jit import jit
from matrio_env.core.chance import Generator, below
from matrio_env.games.conquest.features.merits import WORST, arrival_merit, change_on, onward_merit
from matrio_env.games.conquest.pieces import (
    FIRST_FROM,
    FIRST_OWNER,
    FIRST_TO,
    PLAYERS,
)
from matrio_env.games.conquest.state import DESTINATION, OWNER, State
from matrio_env.games.conquest.transport import lengths_for, movable_owners, reach


@jit
def _next_pick(state: State, source: int, owner: int, destination: int) -> int:
    if state.stage == DESTINATION:
        return FIRST_TO + destination
    if state.stage == OWNER:
        return FIRST_OWNER + (owner - state.active) % PLAYERS
    return FIRST_FROM + source


@jit
def best_move(
    state: State, generator: Generator, sources: BitSet, owners: BitSet, tally: np.ndarray | None
) -> tuple[float, int]:
    """The merit and next pick of the best move of one agent or a whole stack among those given.

    Ties are broken at random. `tally` gets the number of tied moves that go on with each pick.
    """
    best, chosen, ties = WORST, _next_pick(state, 0, 0, 0), 0
    for source in members(sources):
        for owner in members(movable_owners(state, source) & owners):
            stack = int(state.agents[owner, source])
            squares = reach(source, lengths_for(state, owner))
            for agents in range(1, stack + 1, max(stack - 1, 1)):
                leaving = change_on(state, source, owner, -agents)
                for square in members(squares):
                    merit = leaving + arrival_merit(state, source, owner, square, agents)
                    if merit > best - 1e-6:
                        ties = 1 if merit > best + 1e-6 else ties + 1
                        pick = _next_pick(state, source, owner, square)
                        if not below(generator, ties):
                            best, chosen = merit, pick
                        if tally is not None:
                            if ties == 1:
                                tally.fill(0)
                            tally[pick] += 1
    return best, chosen


@jit
def best_count(state: State) -> int:
    """One agent or the whole stack, for a move whose roll is spent."""
    owner, source, square = state.owner, state.source, state.destination
    stack = int(state.agents[owner, source])
    one = change_on(state, source, owner, -1) + change_on(state, square, owner, 1)
    whole = change_on(state, square, owner, stack)
    if owner == state.active:
        whole = max(whole, onward_merit(state, source, square, stack, lengths_for(state, owner)))
    return stack if change_on(state, source, owner, -stack) + whole >= one else 1
