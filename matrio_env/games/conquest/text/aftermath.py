"""What follows a Matrix Conquest pick before the next: rolls, fights, losses and reshuffles.

No view shows these steps, so they are told by taking the rules through them, one at a time.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from matrio_env.compiler.bits import has, members
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import fields_of
from matrio_env.core.state import RUNNING
from matrio_env.core.telling import counted, listed
from matrio_env.games.conquest import rules
from matrio_env.games.conquest.pieces import DRAW, PLAYERS, SQUARES, TAKE, ZION
from matrio_env.games.conquest.state import (
    ANY_LENGTH,
    FIGHT,
    LOSSES,
    MISSION,
    NEXT_FIGHT,
    ROLL,
    SOURCE,
    State,
)
from matrio_env.games.conquest.text.notation import lengths_of

FIGHT_ON = "Fight on"


def aftermath(states: np.ndarray, action: int) -> str:
    sentences, asked = [], False
    before = _frozen(states)
    _carry_out(states, action)
    after = _frozen(states)
    if action in (DRAW, TAKE) and after.draws_due > (action == DRAW):
        sentences.append(f"player_{after.active} has the most full lines, and draws one more.")
    sentences += _changes(before, after)
    while after.status == RUNNING and not asked:
        asked = _asks(states)
        before, after = after, _frozen(states)
        sentences += _changes(before, after)
    return " ".join(sentences)


@kernel
def _carry_out(states: np.ndarray, action: int) -> None:
    rules.carry_out(states[0], action)


@kernel
def _asks(states: np.ndarray) -> bool:
    return rules.asks(states[0])


def _frozen(states: np.ndarray) -> State:
    state: State = fields_of(states.copy()[0])
    return state


def _changes(before: State, after: State) -> Iterator[str]:
    if before.stage == ROLL:
        yield _rolls(after)
    elif before.stage == SOURCE and after.stage == NEXT_FIGHT:
        if unspent := lengths_of(before.rolls) + lengths_of(before.manipulations):
            yield f"No move fits the {listed(sorted(filter(None, unspent)))}."
    elif before.stage == SOURCE:
        for length in Counter(lengths_of(after.rolls)) - Counter(lengths_of(before.rolls)):
            yield "It may be of any length." if length is None else f"It is a {length}."
    elif before.stage == NEXT_FIGHT and after.stage == FIGHT:
        yield _dice(before, after)
    elif before.stage == LOSSES:
        yield from _losses(before, after)
    elif (
        before.stage == MISSION
        and after.pile_size < before.pile_size
        and after.draws_due < before.draws_due
    ):
        yield "The discards are shuffled into a new deck."


def _rolls(state: State) -> str:
    thrown = [length for length in lengths_of(state.rolls) if length is not None]
    free = counted(int(state.rolls[ANY_LENGTH]), "roll")
    parts = [f"rolls {listed(thrown)}" if thrown else f"has {free} of any length"]
    if sum(state.rolls.tolist()) > 2:
        parts.append("one of them for holding the most squares")
    if any(state.manipulations):
        parts.append(f"and for Manipulation {listed(lengths_of(state.manipulations))}")
    return f"player_{state.active} {', '.join(parts)}."


def _dice(before: State, after: State) -> str:
    square = int(after.battlefield)
    sides = (
        f"player_{seat} rolls {counted(int(after.sixes[seat]), 'six')} with "
        f"{counted(int(after.agents[seat, square]), 'agent')}"
        for seat in members(after.sides)
    )
    is_again = has(before.fought, square) and before.battlefield == square
    opening = (
        f"The tie on {SQUARES[square]} is rolled again"
        if is_again
        else f"{FIGHT_ON} {SQUARES[square]}"
    )
    return f"{opening}: {listed(sides)}."


def _losses(before: State, after: State) -> Iterator[str]:
    square = int(before.battlefield)
    for seat in range(PLAYERS):
        if lost := int(before.agents[seat, square] - after.agents[seat, square]):
            sixes = f"{counted(int(before.sixes[seat]), 'six')} to {max(before.sixes)}"
            agents = counted(lost, "agent")
            yield f"player_{seat} loses {agents} on {SQUARES[square]}, with {sixes}."
            if before.factions[seat] == ZION and after.totals[seat]:
                yield f"Its escape roll frees {after.escaping or 'none'} of them."
