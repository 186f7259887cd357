"""Policies to play against, and the means to evaluate them."""

from matrio_env.baselines.loading import load_policy
from matrio_env.baselines.match import MatchResult, evaluate
from matrio_env.baselines.policy import Policy, Turns

__all__ = ["MatchResult", "Policy", "Turns", "evaluate", "load_policy"]
