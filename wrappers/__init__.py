"""Wrappers and adapters that fit the games to RL libraries.

A library's adapter is a module of its own, such as `sb3`, and is not imported from here.
"""

from matrio_env.wrappers.aec import ShapedRewards, WholeMoves
from matrio_env.wrappers.all_seats import AllSeats, Visits
from matrio_env.wrappers.single_seat.env import SingleSeatEnv
from matrio_env.wrappers.single_seat.vector import SingleSeatVectorEnv

__all__ = [
    "AllSeats",
    "ShapedRewards",
    "SingleSeatEnv",
    "SingleSeatVectorEnv",
    "Visits",
    "WholeMoves",
]
