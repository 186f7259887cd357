"""Wrappers and adapters that fit the games to RL libraries.

A library's adapter is a module of its own, such as `sb3`, and is not imported from here.
"""

from matrio_env.wrappers.all_seats import AllSeats, Visits
from matrio_env.wrappers.shaping import ShapedRewards
from matrio_env.wrappers.single_seat import SingleSeatEnv
from matrio_env.wrappers.vector import SingleSeatVectorEnv
from matrio_env.wrappers.whole_moves import WholeMoves

__all__ = [
    "AllSeats",
    "ShapedRewards",
    "SingleSeatEnv",
    "SingleSeatVectorEnv",
    "Visits",
    "WholeMoves",
]
