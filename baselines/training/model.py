"""The networks that the trainer can train: our own, or a user's module behind the same calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from matrio_env.baselines.network.inference import CompiledScorer, rows_of
from matrio_env.baselines.network.weights import Tensors, input_sizes, layer_shapes
from matrio_env.baselines.policies import modules
from matrio_env.baselines.policies.models import evaluating
from matrio_env.baselines.scorer import Scorer
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions

_NEVER = -1e9
Frozen = Callable[[Decisions, np.ndarray], list[np.ndarray]]


class Model(nn.Module):
    """Maps N decisions and their memory to (M,) scores of the candidates, values and memory."""

    memory_size = 0

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)

    def frozen(self) -> Frozen:
        """The same call on arrays, in evaluation mode. It holds until the weights next change."""

        def call(decisions: Decisions, memory: np.ndarray) -> list[np.ndarray]:
            with evaluating(self):
                return [each.numpy(force=True) for each in self(decisions, self.tensor(memory))]

        return call

    def to_numpy(self) -> Tensors:
        return {name: part.numpy(force=True).copy() for name, part in self.state_dict().items()}

    def take_on(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})


class OwnModel(Model, Scorer):
    """On a CPU it runs as a `CompiledScorer`, and torch only holds and updates its weights."""

    def __init__(
        self, encoding: Encoding, trunk: int, scorer: int, seed: int = 0, threads: int = 1
    ) -> None:
        shapes = layer_shapes(*input_sizes(encoding), trunk, scorer)
        super().__init__(shapes, torch.Generator().manual_seed(seed))
        self._threads = threads

    def forward(self, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not memory.is_cpu:
            return *self.in_torch(decisions), memory
        run: Any = _Compiled.apply
        scores, values = run(self._compiled(), decisions, *self.parameters())
        return scores, values, memory

    def in_torch(self, decisions: Decisions) -> tuple[Tensor, Tensor]:
        rows = self.tensor(rows_of(decisions, self.scorer_in.in_features))
        trunk = self.read(self.tensor(decisions.summaries))
        return self.rate(trunk, rows, self.tensor(decisions.owners)), self.value(trunk).view(-1)

    def frozen(self) -> Frozen:
        if not self.value.weight.is_cpu:
            return super().frozen()
        scorer = self._compiled()

        def call(decisions: Decisions, memory: np.ndarray) -> list[np.ndarray]:
            found = scorer.forward(decisions)
            return [found.scores, found.values, memory]

        return call

    def _compiled(self) -> CompiledScorer:
        tensors = {name: each.detach().numpy() for name, each in self.named_parameters()}
        return CompiledScorer(tensors, self._threads)


class _Compiled(torch.autograd.Function):
    """`parameters` are the scorer's tensors, in their order."""

    @staticmethod
    def forward(
        context: Any, scorer: CompiledScorer, decisions: Decisions, *parameters: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = scorer.forward(decisions, for_gradients=True)
        context.gradients = partial(scorer.gradients, outputs)
        return torch.from_numpy(outputs.scores), torch.from_numpy(outputs.values)

    @staticmethod
    def backward(context: Any, *of_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.gradients(*(each.numpy() for each in of_outputs))
        return None, None, *map(torch.from_numpy, gradients.values())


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
