"""The networks that the trainer can train: our own, or a user's module behind the same calls."""

import torch
from torch import Tensor, nn

from matrio_env.baselines.policies import modules
from matrio_env.baselines.policies.weights import Tensors, input_sizes, layer_shapes
from matrio_env.baselines.scorer import Scorer
from matrio_env.compiler.record import Array
from matrio_env.decisions import Decisions
from matrio_env.encoders import Encoding

_NEVER = -1e9


class Model(nn.Module):
    """Maps N decisions and their memory to (M,) scores of the candidates, values and memory."""

    memory_size = 0

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)

    def to_numpy(self) -> Tensors:
        return {name: part.numpy(force=True).copy() for name, part in self.state_dict().items()}

    def take_on(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})


class OwnModel(Model, Scorer):
    def __init__(self, encoding: Encoding, trunk: int, scorer: int, seed: int = 0) -> None:
        shapes = layer_shapes(*input_sizes(encoding), trunk, scorer)
        super().__init__(shapes, torch.Generator().manual_seed(seed))

    def forward(self, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = decisions.candidates if decisions.candidates.shape[1] else decisions.actions
        trunk = self.read(self.tensor(decisions.summaries))
        scores = self.rate(trunk, self.tensor(rows), self.tensor(decisions.owners))
        return scores, self.value(trunk).view(-1), memory


class UsersModel(Model):
    def __init__(self, module: nn.Module, encoding: Encoding) -> None:
        super().__init__()
        self.module, self._encoding = module, encoding
        self.memory_size = modules.memory_size_of(module)

    def forward(self, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, values, memory = modules.call(self.module, self._encoding.padded(decisions), memory)
        owners, actions = decisions.owners, decisions.actions
        scores = logits[self.tensor(owners), self.tensor(actions)]
        # An action with several candidates shares its chance out among them.
        places = self.tensor(owners * logits.shape[1] + actions)
        return scores - places.bincount()[places].log(), values, memory

    def take_on(self, tensors: Tensors) -> None:
        modules.load_tensors(self.module, tensors)


def log_softmax(scores: Tensor, owners: Tensor, size: int) -> Tensor:
    """Within each of `size` groups."""
    return scores - log_sums(scores, owners, size).index_select(0, owners)


def log_sums(values: Tensor, groups: Tensor, size: int) -> Tensor:
    """The logsumexp of each group of `values`."""
    peaks = values.new_full((size,), _NEVER).scatter_reduce_(0, groups, values.detach(), "amax")
    weights = (values - peaks.index_select(0, groups)).exp()
    return values.new_zeros(size).index_add(0, groups, weights).log() + peaks


def log_chances(log_probs: Tensor, owners: Tensor, is_taken: Tensor, size: int) -> Tensor:
    """(N,) of each decision's action, from those of the candidates that begin with it."""
    if int(is_taken.sum()) == size:
        return log_probs[is_taken]
    return log_sums(log_probs[is_taken], owners[is_taken], size)
