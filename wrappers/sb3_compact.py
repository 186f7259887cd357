"""What an SB3 policy needs to read the `compact` encoder."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.core.errors import InputError, import_extra

import_extra("stable_baselines3", "sb3")

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

__all__: list[str] = []


class Rescale(BaseFeaturesExtractor):
    """Multiplies by a layout's `scale` inside the network, so that the buffers stay int8."""

    scale: torch.Tensor

    def __init__(self, observation_space: Any, scale: ArrayLike) -> None:
        factors = np.array(scale, np.float32)
        if (observation_space.dtype, observation_space.shape) != (np.int8, factors.shape):
            raise InputError('Rescale needs an env with encoder="compact", and its layout.scale.')
        super().__init__(observation_space, len(factors))
        self.register_buffer("scale", torch.as_tensor(factors))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations * self.scale
