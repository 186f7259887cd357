"""Turning a name into a policy."""

from matrio_env.baselines.network import NetworkPolicy, pretrained_file
from matrio_env.baselines.policy import Policy
from matrio_env.baselines.scripted import SCRIPTS, Scripted
from matrio_env.baselines.search import Search
from matrio_env.baselines.weights import Weights
from matrio_env.core.errors import one_of
from matrio_env.core.options import read_assignment
from matrio_env.games import find_game

PolicyLike = str | Policy


def load_policy(policy: PolicyLike, game: str, seed: int | None = None) -> Policy:
    if isinstance(policy, Policy):
        policy._check_game(game)
        return policy
    name, *assignments = policy.split(",")
    settings = dict(map(read_assignment, assignments))
    if name == "search":
        return Search(game, seed, **settings)
    if name == "pretrained" or name.endswith(".safetensors"):
        path = pretrained_file(game) if name == "pretrained" else name
        return NetworkPolicy(Weights.load(path, find_game(game)), game, seed, name, **settings)
    return Scripted(one_of("policy", policy, SCRIPTS), game, seed)
