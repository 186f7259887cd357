"""What a policy thinks of a decision, in a form to show."""

from typing import Any

import numpy as np

from matrio_env.baselines.policies.base import Policy
from matrio_env.envs.aec import GameEnv

_ACTIONS_SHOWN = 5
_SMALLEST_SHOWN = 0.0005


def advice(policy: Policy, env: GameEnv, played: int | None = None) -> dict[str, Any]:
    """The likeliest `actions` as [name, probability], then any `played`, and their `ranks`.

    If the policy has a `value` of the win reward, `winning` is that as the mover's share of it.
    """
    opinion, legal = policy.opinion(env), env.legal_actions()
    probabilities = opinion.probabilities[0]
    likeliest = np.argsort(-probabilities, kind="stable")[:_ACTIONS_SHOWN].tolist()
    shown = [action for action in likeliest if probabilities[action] >= _SMALLEST_SHOWN]
    shown += [] if played is None or played in shown else [played]
    value = winning = None
    if opinion.values is not None:
        value, players = round(float(opinion.values[0]), 3), env.variant.game.players
        winning = round(min(max((value * (players - 1) + 1) / players, 0), 1), 3)
    values_wins = policy.values_are_wins and env.options["reward"] == "win"
    return {
        "actions": [
            [env.action_name(each), round(float(probabilities[each]), 4)] for each in shown
        ],
        "ranks": [1 + int((probabilities > probabilities[each]).sum()) for each in shown],
        "choices": len(legal),
        "exact": opinion.exact,
        "value": value,
        # A network never learns the value of a pick that is forced.
        "winning": winning if len(legal) > 1 and values_wins else None,
    }
