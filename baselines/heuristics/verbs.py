"""The compiled functions that a game's heuristic module may define.

Each may read only what the player in question knows.
"""

from typing import Any

from matrio_env.core.chance import Dice
from matrio_env.core.jit import Verb
from matrio_env.core.state import random_action


@Verb.optional
def heuristic_action(state: Any, dice: Dice) -> int:
    """A sensible action for the mover. A game without a heuristic rolls out at random."""
    return random_action(state, dice)


@Verb.optional
def potential(state: Any, seat: int) -> float:
    """A rough guess at the win reward that `seat` will get, for shaping and cut-off rollouts."""
    return 0.0
