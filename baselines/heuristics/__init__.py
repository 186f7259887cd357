"""Scripted play for each game, compiled so that it can serve in rollouts."""

from matrio_env.baselines.heuristics import conquest, letter_grid, matrio
from matrio_env.baselines.heuristics.verbs import heuristic_action, potential

__all__ = ["conquest", "heuristic_action", "letter_grid", "matrio", "potential"]
