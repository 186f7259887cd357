"""What a move or a card is worth to the mover in Matrix Conquest, in agents."""

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.core.state import still_in
from matrio_env.games.conquest.board import held_by_rivals
from matrio_env.games.conquest.odds import WIN_CHANCE, largest_rival, straight_with
from matrio_env.games.conquest.pieces import (
    FIGHT_CARDS,
    LONGEST_ROLL,
    PLAYERS,
    TOKENS,
)
from matrio_env.games.conquest.state import ANY_LENGTH, State
from matrio_env.games.conquest.transport import distance, lengths_for, reach

_STACK_COST = 0.4  # small stacks get picked off
_NEXT_ROLL = 0.9
WORST = -1e9
# By how many cards of one straight flush a card is among: its use, in tenths of an agent.
_STRAIGHT_USE = (0, 0, 2, 8, 25, 200)
_FIGHT_USE = 15


@jit
def kill_value(state: State) -> float:
    """A rival's loss counts for less while others are left to gain from it too."""
    return 1.3 - 0.15 * count(still_in(state))


@jit
def worth(own: int, rival: int, others: int, per_kill: float) -> float:
    """What a square will be worth after combat, given the mover's, one rival's and other agents."""
    if not own:
        return per_kill * min(rival, others)
    opposed = min(max(rival, others) + min(rival, others) // 2, TOKENS)
    return float(WIN_CHANCE[own, opposed]) * (own + per_kill * (rival + others)) - _STACK_COST


@jit
def change_on(state: State, square: int, owner: int, agents: int) -> float:
    """What the mover gains if `owner`'s stack on `square` grows by `agents`."""
    seat, per_kill = state.active, kill_value(state)
    own, everyone = state.agents[seat, square], 0
    for other in range(PLAYERS):
        everyone += state.agents[other, square]
    if owner == seat:
        rival = largest_rival(state, seat, square)
        others = everyone - own - rival
        return worth(own + agents, rival, others, per_kill) - worth(own, rival, others, per_kill)
    rival = state.agents[owner, square]
    others = everyone - own - rival
    return worth(own, rival + agents, others, per_kill) - worth(own, rival, others, per_kill)


@jit
def lengths_after(state: State, length: int) -> BitSet:
    """How far the mover's own agents could go next, once a roll of `length` is spent."""
    lengths, rolls = lengths_for(state, state.active), 0
    for each in range(LONGEST_ROLL + 1):
        rolls += state.rolls[each] + state.manipulations[each]
    if rolls < 2:
        return 0
    if state.rolls[ANY_LENGTH] or state.rolls[length] + state.manipulations[length] > 1:
        return lengths
    return lengths & ~only(length)


@jit
def onward_merit(state: State, source: int, square: int, agents: int, lengths: BitSet) -> float:
    """Most of what the mover's stack from `source` could gain by going on from `square`."""
    seat, merit, plain = state.active, WORST, agents - _STACK_COST
    stacks = (held_by_rivals(state, seat) | state.occupied[seat]) & ~only(source)
    for beyond in members(reach(square, lengths) & stacks):
        merit = max(merit, plain + _NEXT_ROLL * (change_on(state, beyond, seat, agents) - plain))
    return merit


@jit
def arrival_merit(state: State, source: int, owner: int, square: int, agents: int) -> float:
    """The gain on `square`, or one more roll on if that is better."""
    merit = change_on(state, square, owner, agents)
    if owner != state.active or agents < state.agents[owner, source]:
        return merit
    lengths = lengths_after(state, distance(source, square))
    return max(merit, onward_merit(state, source, square, agents, lengths))


@jit
def use_of(hand: BitSet, card: int) -> int:
    return _STRAIGHT_USE[straight_with(hand, card)] + _FIGHT_USE * has(FIGHT_CARDS, card)
