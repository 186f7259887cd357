"""Policies to play against, and the means to evaluate them. Training is in `baselines.training`."""

from matrio_env.baselines.arena.league import LeagueResult, league
from matrio_env.baselines.arena.match import PolicyError, evaluate
from matrio_env.baselines.arena.results import MatchResult
from matrio_env.baselines.loading import load_policy
from matrio_env.baselines.policy import Opinion, Policy, Turns
from matrio_env.baselines.search import Search

__all__ = [
    "LeagueResult",
    "MatchResult",
    "Opinion",
    "Policy",
    "PolicyError",
    "Search",
    "Turns",
    "evaluate",
    "league",
    "load_policy",
]
