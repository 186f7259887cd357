"""The network in torch: a trunk reads the summary, and one small scorer rates every candidate."""

import torch
from torch import Tensor, nn

from matrio_env.baselines.features import Features
from matrio_env.baselines.features.decisions import Decisions
from matrio_env.baselines.policies.network import forward
from matrio_env.baselines.policies.weights import Tensors, layer_shapes
from matrio_env.compiler.record import Array

_NEVER = -1e9


class Model(nn.ModuleDict):
    def __init__(self, features: Features, trunk: int, scorer: int, seed: int = 0) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        for name, (outputs, inputs) in layer_shapes(features, trunk, scorer).items():
            # Skipping torch's own start leaves the user's global generator alone.
            layer = nn.utils.skip_init(nn.Linear, inputs, outputs)  # type: ignore[no-untyped-call]
            nn.init.orthogonal_(layer.weight, 0.05 if outputs == 1 else 1.0, generator)
            nn.init.zeros_(layer.bias)
            self[name] = layer

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)

    def _trunk(self, summaries: Array) -> Tensor:
        trunk: Tensor = self["trunk_out"](self["trunk_in"](self.tensor(summaries)).relu_()).relu_()
        return trunk

    def values_of(self, summaries: Array) -> Tensor:
        values: Tensor = self["value"](self._trunk(summaries))[:, 0]
        return values

    def forward(self, decisions: Decisions) -> tuple[Tensor, Tensor]:
        """(M,) log-probabilities of the candidates, and (N,) values of the decisions."""
        trunk, owners = self._trunk(decisions.summaries), self.tensor(decisions.owners)
        hidden = self["scorer_in"](self.tensor(decisions.candidates))
        hidden = hidden.add_(self["context"](trunk).index_select(0, owners)).relu_()
        scores = self["score"](self["scorer_out"](hidden).relu_())[:, 0]
        log_totals = log_sums(scores, owners, len(decisions))
        return scores - log_totals.index_select(0, owners), self["value"](trunk)[:, 0]

    def evaluate_actions(
        self, decisions: Decisions, actions: Array, reference: Tensors | None = None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(N,) log-probabilities of `actions`, the mean entropy, (N,) values, and the mean KL.

        The KL is from the network with the `reference` weights, and 0 without any.
        """
        log_probs, values = self(decisions)
        owners, probs = self.tensor(decisions.owners), log_probs.exp()
        is_taken = self.tensor(decisions.actions == actions[decisions.owners])
        taken = log_sums(torch.where(is_taken, log_probs, _NEVER), owners, len(decisions))
        entropy = -(probs * log_probs).sum() / len(decisions)
        if reference is None:
            return taken, entropy, values, entropy.new_zeros(())
        scores = self.tensor(forward(reference, decisions)[0])
        anchors = scores - log_sums(scores, owners, len(decisions))[owners]
        return taken, entropy, values, (probs * (log_probs - anchors)).sum() / len(decisions)

    def to_numpy(self) -> Tensors:
        return {name: part.detach().cpu().numpy().copy() for name, part in self.named_parameters()}

    def take_on(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})


def log_sums(values: Tensor, groups: Tensor, size: int) -> Tensor:
    """The logsumexp of each group of `values`."""
    peaks = values.new_full((size,), _NEVER).scatter_reduce_(0, groups, values.detach(), "amax")
    weights = (values - peaks.index_select(0, groups)).exp()
    return values.new_zeros(size).index_add(0, groups, weights).log() + peaks
