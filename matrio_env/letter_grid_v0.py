"""Letter Grid, under PettingZoo's usual names. The env checks its own input, so needs no wrappers."""

from functools import partial

from matrio_env import make

__all__ = ["env", "raw_env"]

env = raw_env = partial(make, "letter_grid")
