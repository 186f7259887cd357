"""Our own parts for SB3's networks: one reads the `compact` encoder, and one is the scorer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.core.errors import InputError, needing_extra

with needing_extra("sb3"):
    import torch
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    from matrio_env.baselines.scorer import ActionScorer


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


class _Outputs(BaseFeaturesExtractor):
    """The logits, and then the value."""

    def __init__(self, observation_space: Any, **widths: int) -> None:
        scorer = ActionScorer(observation_space, **widths)
        super().__init__(observation_space, scorer.action_count + 1)
        self.scorer = scorer

    def forward(self, observations: Any) -> torch.Tensor:
        return torch.column_stack(self.scorer(observations))


class _Columns(torch.nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self._columns = columns

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[:, self._columns]


class ScorerPolicy(MaskableActorCriticPolicy):
    """For `moves` or `actions`. Its `features_extractor_kwargs` are `ActionScorer`'s widths."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        own: dict[str, Any] = {
            "features_extractor_class": _Outputs,
            "net_arch": [],
            "ortho_init": False,
        }
        super().__init__(*arguments, **own | settings)

    def _build(self, lr_schedule: Any) -> None:
        self._build_mlp_extractor()
        self.action_net = _Columns(slice(-1))
        self.value_net = _Columns(slice(-1, None))  # type: ignore[assignment]
        optimizer: Any = self.optimizer_class
        self.optimizer = optimizer(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)
