"""Policies to play against, and the means to evaluate them. Training is in `baselines.training`."""

from matrio_env.baselines import heuristics  # noqa: F401  (it defines verbs)
from matrio_env.baselines.arena.exploits import Exploitation, Responder, exploit
from matrio_env.baselines.arena.league import LeagueResult, league
from matrio_env.baselines.arena.match import PolicyError, evaluate
from matrio_env.baselines.arena.panel import BenchmarkResult, benchmark
from matrio_env.baselines.arena.reports import Report, report
from matrio_env.baselines.arena.results import MatchResult
from matrio_env.baselines.datasets import collect
from matrio_env.baselines.policies.base import Policy, WeighingPolicy
from matrio_env.baselines.policies.chat import ChatPolicy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.runner.runner import play_out
from matrio_env.baselines.search.beliefs import weigh_worlds
from matrio_env.baselines.search.policy import Search
from matrio_env.baselines.solving.best_response import Exploitability, exploitability
from matrio_env.baselines.solving.cfr import Solution, solve

__all__ = [
    "BenchmarkResult",
    "ChatPolicy",
    "Exploitability",
    "Exploitation",
    "LeagueResult",
    "MatchResult",
    "Opinion",
    "Policy",
    "PolicyError",
    "Report",
    "Responder",
    "Search",
    "Solution",
    "Turns",
    "WeighingPolicy",
    "benchmark",
    "collect",
    "evaluate",
    "exploit",
    "exploitability",
    "league",
    "load_policy",
    "play_out",
    "report",
    "solve",
    "weigh_worlds",
]
