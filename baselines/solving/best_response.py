"""Exact best responses to any policy that gives its probabilities."""

from dataclasses import dataclass, field
from typing import Any

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.opinions import ROWS_REPEATED
from matrio_env.baselines.policies.table import TablePolicy
from matrio_env.baselines.solving.sequence_form import best_responses, table_of
from matrio_env.baselines.solving.strategies import strategy_of, try_out
from matrio_env.baselines.solving.survey import estimated_endings
from matrio_env.baselines.solving.tree import Progress, Tree, build_tree, no_progress
from matrio_env.core.game import Options
from matrio_env.games.variant import Variant

__all__ = ["Exploitability", "exploitability"]

# In a tree this small, it costs little to ask about each position many times.
_FEW_STATES, _ROWS_REPEATED_IN_FEW = 100_000, 8 * ROWS_REPEATED


@dataclass(frozen=True)
class Exploitability:
    game: str
    policy: str
    options: dict[str, Any]
    values: tuple[float, ...]
    """Each seat's expected reward, with the policy in every seat."""
    best_responses: tuple[float, ...]
    """The most that each seat could expect, with the policy in the others."""
    information_states: int
    responder: TablePolicy = field(repr=False, compare=False)
    """Plays those best responses, in any seat. It has `save(path)`."""

    @property
    def nash_conv(self) -> float:
        return sum(self.best_responses) - sum(self.values)

    @property
    def exploitability(self) -> float:
        """What a best response gains, on average over the seats. It is 0 at an equilibrium."""
        return self.nash_conv / len(self.values)

    def to_dict(self) -> dict[str, Any]:
        names = (
            "game",
            "policy",
            "options",
            "exploitability",
            "nash_conv",
            "best_responses",
            "values",
            "information_states",
        )
        return {name: getattr(self, name) for name in names}


def exploitability(
    game: str,
    policy: PolicyLike,
    *,
    options: Options | None = None,
    progress: Progress = no_progress,
) -> Exploitability:
    """For a game without chance that is small enough. Any other is refused, with the reason."""
    variant = Variant(game, options or {})
    estimated_endings(variant)
    loaded = load_policy(policy, game, 0)
    try_out(loaded, variant)
    tree = build_tree(variant, progress)
    repeated = _ROWS_REPEATED_IN_FEW if len(tree.states) <= _FEW_STATES else ROWS_REPEATED
    return exploitability_in(tree, loaded, progress, repeated)


def exploitability_in(
    tree: Tree, policy: Policy, progress: Progress = no_progress, rows_repeated: int = ROWS_REPEATED
) -> Exploitability:
    strategy = strategy_of(policy, tree, progress, rows_repeated)
    values, responses, response = best_responses(tree, strategy)
    responder = table_of(tree, response, {"responds_to": policy.name})
    responder.name = f"best response to {policy.name}"
    figures = tuple(values.tolist()), tuple(responses.tolist()), len(tree.states)
    return Exploitability(tree.variant.name, policy.name, tree.variant.options, *figures, responder)
