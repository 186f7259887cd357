"""The networks that the trainer can train: our own, or a user's module behind the same calls."""

import numpy as np
import torch
from torch import Tensor, nn

from matrio_env.baselines.network import layers
from matrio_env.baselines.network.layers import Tensors
from matrio_env.baselines.policies import modules
from matrio_env.baselines.scorer import Scorer, linear
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions


class Model(nn.Module):
    """Maps N decisions and their memory to (M,) scores of the candidates, values and memory."""

    memory_size = 0

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def to_numpy(self) -> Tensors:
        return {name: part.numpy(force=True).copy() for name, part in self.state_dict().items()}

    def load_numpy(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})


class OwnModel(Model, Scorer):
    def __init__(self, encoding: Encoding, trunk: int, scorer: int, seed: int = 0) -> None:
        shapes = layers.layer_shapes(*layers.input_sizes(encoding), trunk, scorer)
        super().__init__(shapes, torch.Generator().manual_seed(seed))

    def forward(self, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = layers.rows_of(decisions, self.scorer_in.in_features)
        arrays = decisions.summaries, rows, decisions.owners
        inputs = (torch.as_tensor(each, device=memory.device) for each in arrays)
        return *layers.forward(linear, self, *inputs), memory


class UsersModel(Model):
    def __init__(self, module: nn.Module, encoding: Encoding) -> None:
        super().__init__()
        self.module, self._encoding = module, encoding
        self.memory_size = modules.memory_size_of(module)

    def forward(self, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, values, memory = modules.call(self.module, self._encoding.padded(decisions), memory)
        owners, actions = decisions.owners, decisions.actions
        scores = logits[self.tensor(owners), self.tensor(actions)]
        # An action with several candidates shares its probability out among them.
        places = self.tensor(owners * logits.shape[1] + actions)
        return scores - places.bincount()[places].log(), values, memory

    def load_numpy(self, tensors: Tensors) -> None:
        modules.load_tensors(self.module, tensors)
