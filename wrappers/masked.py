"""The single-seat env for libraries that look for the mask in the observation."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from matrio_env.encoders import Observation
from matrio_env.wrappers.single_seat import SingleSeatEnv


class LegalActions(spaces.Discrete[np.int64]):
    """Samples among `legal`. Libraries' pre-checks and random warm-ups pass no mask."""

    def __init__(self, legal: np.ndarray) -> None:
        super().__init__(len(legal))
        self.legal = legal

    def sample(
        self, mask: np.ndarray | None = None, probability: np.ndarray | None = None
    ) -> np.int64:
        if mask is None and probability is None:
            mask = self.legal.astype(np.int8)
        return super().sample(mask, probability)


class MaskInObservation(gymnasium.ObservationWrapper[dict[str, Any], Any, Observation]):
    """Observations are dicts, whose two `keys` hold the env's observation and its mask."""

    def __init__(self, env: SingleSeatEnv, keys: tuple[str, str], dtype: type) -> None:
        super().__init__(env)
        self._seat, self._keys, self._dtype = env, keys, dtype
        count = int(env.action_space.n)  # type: ignore[attr-defined]
        # Set on the inner env, since Tianshou reads it from there.
        env.action_space = self._actions = LegalActions(np.ones(count, np.bool_))
        parts = (env.observation_space, spaces.Box(0, 1, (count,), dtype))
        self.observation_space = spaces.Dict(dict(zip(keys, parts, strict=True)))

    def observation(self, observation: Observation) -> dict[str, Any]:
        mask = self._actions.legal = self._seat.action_masks()
        return dict(zip(self._keys, (observation, mask.astype(self._dtype)), strict=True))
