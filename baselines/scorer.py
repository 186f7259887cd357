"""Our network as a torch module: a scorer that all moves share."""

from collections.abc import Mapping
from typing import Any

from matrio_env.baselines.network import layers
from matrio_env.core.errors import InputError, needing_extra

with needing_extra("train"):
    import torch
    from torch import Tensor, nn

__all__ = ["ActionScorer"]


class Scorer(nn.Module):
    """The parameters of our network, which `network/layers.py` defines."""

    trunk_in: nn.Linear
    trunk_out: nn.Linear
    value: nn.Linear
    context: nn.Linear
    scorer_in: nn.Linear
    scorer_out: nn.Linear
    score: nn.Linear

    def __init__(
        self, shapes: Mapping[str, tuple[int, int]], generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        for name, (outputs, inputs) in shapes.items():
            # Skipping torch's own start leaves the global generator alone, if given another.
            layer = nn.utils.skip_init(nn.Linear, inputs, outputs)  # type: ignore[no-untyped-call]
            nn.init.orthogonal_(layer.weight, 0.05 if outputs == 1 else 1.0, generator)
            nn.init.zeros_(layer.bias)
            self.add_module(name, layer)


def linear(
    inputs: Tensor,
    weight: Tensor,
    bias: Tensor,
    owners: Tensor | None = None,
    *,
    relu: bool = False,
) -> Tensor:
    """`layers.Linear` in torch. It works in place, since a pass over the rows is what costs."""
    if owners is None:
        outputs = nn.functional.linear(inputs, weight, bias)
    else:
        outputs = bias.index_select(0, owners).addmm_(inputs, weight.T)
    return outputs.relu_() if relu else outputs


def logsumexp(values: Tensor, groups: Tensor, size: int) -> Tensor:
    """(size,), over the values of each group. A group with none gets 0."""
    peaks = values.new_zeros(size)
    peaks.scatter_reduce_(0, groups, values.detach(), "amax", include_self=False)
    weights = (values - peaks.index_select(0, groups)).exp()
    # A group's peak weighs 1, so only an empty group's sum is below that.
    return values.new_zeros(size).index_add(0, groups, weights).clamp(min=1).log() + peaks


class ActionScorer(Scorer):
    """Maps observations of `moves` or `actions` to (..., actions) logits and (...,) values.

    An action's probability is the sum over the moves that begin with it. Only legal moves are
    scored. Other actions get 0, and still need masking.
    """

    def __init__(
        self, observation_space: Any, action_space: Any = None, trunk: int = 128, scorer: int = 64
    ) -> None:
        try:
            summary = observation_space["summary"].shape[-1]
            self._has_moves = "moves" in observation_space.keys()  # noqa: SIM118
            if self._has_moves:
                columns = observation_space["moves"].shape[-1]
                self.action_count = _highest(observation_space["first_action"]) + 1
            else:
                self.action_count, flagged = observation_space["actions"].shape[-2:]
                columns = flagged - 1
        except (KeyError, TypeError, IndexError):
            raise InputError(
                'ActionScorer needs an env with encoder="moves" or "actions".'
            ) from None
        super().__init__(layers.layer_shapes(summary, columns, trunk, scorer))

    def forward(self, observation: Any) -> tuple[Tensor, Tensor]:
        summaries, count = self._tensor(observation["summary"]), self.action_count
        flat = summaries.reshape(-1, summaries.shape[-1])
        rows, places = self._legal_rows(observation)
        scores, values = layers.forward(linear, self, flat, rows, places // count)
        logits, leading = logsumexp(scores, places, len(flat) * count), summaries.shape[:-1]
        return logits.view(*leading, count), values.view(leading)

    def _legal_rows(self, observation: Any) -> tuple[Tensor, Tensor]:
        """The rows that are not padding, and each one's place among all the logits."""
        if not self._has_moves:
            rows = self._tensor(observation["actions"]).flatten(0, -2)
            legal = (rows[:, -1] > 0).nonzero()[:, 0]
            return rows.index_select(0, legal)[:, :-1], legal
        rows, first = self._tensor(observation["moves"]), self._tensor(observation["first_action"])
        legal = (first.flatten() >= 0).nonzero()[:, 0]
        actions = first.flatten().index_select(0, legal)
        if actions.frac().any():
            raise InputError("'first_action' holds actions' numbers, so it must not be normalised.")
        places = legal // first.shape[-1] * self.action_count + actions.long()
        return rows.flatten(0, -2).index_select(0, legal), places

    def values(self, summaries: Any) -> Tensor:
        """(..., 1), from the summaries alone."""
        return layers.trunk_and_values(linear, self, self._tensor(summaries))[1].unsqueeze(-1)

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.value.weight.device)


def _highest(space: Any) -> int:
    """Of a Gymnasium Box, or of a TorchRL spec, which holds its bounds in a `space`."""
    return int(getattr(space, "space", space).high.max())


class ScorerHead(nn.Module):
    """For a library that wants an actor and a critic apart. A subclass writes `forward`."""

    def __init__(self, scorer: ActionScorer) -> None:
        super().__init__()
        self.scorer = scorer
