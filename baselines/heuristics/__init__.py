"""Scripted play for each game, compiled so that it can serve in rollouts."""

from matrio_env.baselines.heuristics import conquest, letter_grid, matrio
from matrio_env.baselines.heuristics.verbs import heuristic_action, potential

# What suits `search` in each game: within about 50 ms a move on one core.
SEARCH_SETTINGS: dict[str, dict[str, float]] = {
    "matrio": {"simulations": 1000},
    "letter_grid": {"simulations": 10000},
    "conquest": {"simulations": 800, "horizon": 45, "caution": 0.6},
}

__all__ = ["SEARCH_SETTINGS", "conquest", "heuristic_action", "letter_grid", "matrio", "potential"]
