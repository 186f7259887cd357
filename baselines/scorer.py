"""One small torch module for the `actions` encoder: a scorer that all actions share."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

from collections.abc import Mapping
from typing import Any

from matrio_env.baselines.network.weights import layer_shapes
from matrio_env.core.errors import InputError, import_extra

import_extra("torch", "train")

import torch
from torch import Tensor, nn

__all__ = ["ActionScorer"]


class Scorer(nn.Module):
    """A trunk reads the summary, and gives a value and a context. The scorer rates each row."""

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

    def read(self, summaries: Tensor) -> Tensor:
        trunk: Tensor = self.trunk_out(self.trunk_in(summaries).relu_()).relu_()
        return trunk

    def rate(self, trunk: Tensor, rows: Tensor, owners: Tensor) -> Tensor:
        hidden = (self.context(trunk) + self.scorer_in.bias).index_select(0, owners)
        hidden.addmm_(rows, self.scorer_in.weight.T)
        scores: Tensor = self.score(self.scorer_out(hidden.relu_()).relu_())
        return scores.view(-1)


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
        super().__init__(layer_shapes(summary, rows - 1, trunk, scorer))

    def forward(self, observation: Any) -> tuple[Tensor, Tensor]:
        summaries, rows = self._tensor(observation["summary"]), self._tensor(observation["actions"])
        trunk, every_row = self.read(summaries), rows.flatten(0, -2)
        legal = (every_row[:, -1] > 0).nonzero()[:, 0]
        scores = self.rate(
            trunk.view(-1, trunk.shape[-1]),
            every_row.index_select(0, legal)[:, :-1],
            legal // rows.shape[-2],
        )
        logits = scores.new_zeros(len(every_row)).index_copy(0, legal, scores)
        return logits.view(rows.shape[:-1]), self.value(trunk).squeeze(-1)

    def values(self, summaries: Any) -> Tensor:
        """(..., 1), from the summaries alone."""
        values: Tensor = self.value(self.read(self._tensor(summaries)))
        return values

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.value.weight.device)


class ScorerHead(nn.Module):
    """For a library that wants an actor and a critic apart. A subclass writes `forward`."""

    def __init__(self, scorer: ActionScorer) -> None:
        super().__init__()
        self.scorer = scorer
