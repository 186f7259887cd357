"""Scripted play for each game, compiled so that it can serve in rollouts."""

from matrio_env.baselines.heuristics import conquest, letter_grid, matrio
from matrio_env.core.verbs import heuristic_action, heuristic_weights, potential

# What suits `search` in each game: within about 50 ms a move on one core.
SEARCH_SETTINGS: dict[str, dict[str, float]] = {
    "matrio_v0": {"simulations": 1000},
    "letter_grid_v0": {"simulations": 10000},
    "conquest_v0": {"simulations": 800, "horizon": 45, "caution": 0.6},
}
# What suits a guide in each game. With `expert`, that is `master`.
GUIDED_SETTINGS: dict[str, dict[str, float | str]] = {
    "matrio_v0": {"horizon": 12, "temperature": 0.006, "rarest": 0, "doubt": 0.5},
    "letter_grid_v0": {"horizon": 12, "temperature": 0.05, "hindsight": 18, "mode": "sample"},
    "conquest_v0": {"simulations": 128, "horizon": 32, "temperature": 0.004, "rarest": 0.03},
}
# For a game of several `rounds`: what the value of one round means for the match.
MATCH_VALUES = {"letter_grid_v0": letter_grid.match_values}

__all__ = [
    "GUIDED_SETTINGS",
    "MATCH_VALUES",
    "SEARCH_SETTINGS",
    "conquest",
    "heuristic_action",
    "heuristic_weights",
    "letter_grid",
    "matrio",
    "potential",
]
