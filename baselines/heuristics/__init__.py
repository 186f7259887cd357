"""Scripted play for each game, compiled for rollouts. Importing this defines its verbs."""

from matrio_env.baselines.heuristics import conquest, letter_grid, matrio

__all__ = ["conquest", "letter_grid", "matrio"]
