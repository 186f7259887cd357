"""What a policy thinks of a decision, in a form to show."""

from typing import Any

import numpy as np

from matrio_env.aec import GameEnv
from matrio_env.baselines.policies.base import Policy

_ACTIONS_SHOWN = 5
_SMALLEST_SHOWN = 0.0005


def advice(policy: Policy, env: GameEnv) -> dict[str, Any]:
    """The likeliest actions, as [name, chance], and the value if the policy has one."""
    opinion = policy.opinion(env)
    chances = opinion.probabilities[0]
    likeliest = np.argsort(-chances, kind="stable")[:_ACTIONS_SHOWN]
    return {
        "actions": [
            [env.action_name(action), round(float(chances[action]), 4)]
            for action in likeliest
            if chances[action] >= _SMALLEST_SHOWN
        ],
        "value": None if opinion.values is None else round(float(opinion.values[0]), 3),
    }
