"""Small Letter Grid, under PettingZoo's usual names."""

from functools import partial

from matrio_env import make

__all__ = ["env", "raw_env"]

env = raw_env = partial(make, "letter_grid_small")
