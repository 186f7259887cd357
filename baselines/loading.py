"""Turning a name into a policy."""

from matrio_env.baselines.policy import Policy
from matrio_env.baselines.scripted import SCRIPTS, Scripted
from matrio_env.core.errors import one_of

PolicyLike = str | Policy


def load_policy(policy: PolicyLike, game: str, seed: int | None = None) -> Policy:
    if isinstance(policy, Policy):
        policy._check_game(game)
        return policy
    return Scripted(one_of("policy", policy, SCRIPTS), game, seed)
