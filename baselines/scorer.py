"""One small torch module for the `actions` encoder: a scorer that all actions share."""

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


class ActionScorer(Scorer):
    """Maps observations of the `actions` encoder to (..., actions) logits and (...,) values.

    Only legal actions are scored. The others get 0, and still need masking.
    """

    def __init__(
        self, observation_space: Any, action_space: Any = None, trunk: int = 128, scorer: int = 64
    ) -> None:
        try:
            summary, rows = (observation_space[key].shape[-1] for key in ("summary", "actions"))
        except (KeyError, TypeError, IndexError):
            raise InputError('ActionScorer needs an env with encoder="actions".') from None
        super().__init__(layers.layer_shapes(summary, rows - 1, trunk, scorer))

    def forward(self, observation: Any) -> tuple[Tensor, Tensor]:
        summaries, rows = self._tensor(observation["summary"]), self._tensor(observation["actions"])
        every_row = rows.flatten(0, -2)
        legal = (every_row[:, -1] > 0).nonzero()[:, 0]
        scores, values = layers.forward(
            linear,
            self,
            summaries.reshape(-1, summaries.shape[-1]),
            every_row.index_select(0, legal)[:, :-1],
            legal // rows.shape[-2],
        )
        logits = scores.new_zeros(len(every_row)).index_copy(0, legal, scores)
        return logits.view(rows.shape[:-1]), values.reshape(summaries.shape[:-1])

    def values(self, summaries: Any) -> Tensor:
        """(..., 1), from the summaries alone."""
        return layers.trunk_and_values(linear, self, self._tensor(summaries))[1].unsqueeze(-1)

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.value.weight.device)


class ScorerHead(nn.Module):
    """For a library that wants an actor and a critic apart. A subclass writes `forward`."""

    def __init__(self, scorer: ActionScorer) -> None:
        super().__init__()
        self.scorer = scorer
