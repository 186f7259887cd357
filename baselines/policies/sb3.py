"""A Stable-Baselines3 model as a policy. The library is imported only when one is made."""

import copy
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.models import ScoringPolicy
from matrio_env.baselines.policies.turns import Turns
from matrio_env.compiler.record import Array
from matrio_env.core.errors import InputError, brief, import_extra
from matrio_env.encoders import Encoder
from matrio_env.games import find_game

__all__ = ["ModelPolicy", "load"]


class ModelPolicy(ScoringPolicy):
    """Plays a copy of an actor-critic model's network, which further training leaves as it is.

    `encoder` is the one that the model was trained with. If the model's env is under a
    `VecNormalize`, its statistics are copied too.
    """

    def __init__(
        self,
        model: Any,
        game: str,
        seed: int | None = None,
        mode: str = "sample",
        encoder: str | Encoder = "flat",
        name: str = "sb3",
    ) -> None:
        super().__init__(None, game, name, encoder=encoder, mode=mode, seed=seed)
        network: Any = getattr(model, "policy", None)
        if not hasattr(network, "get_distribution"):
            raise InputError(f"Expected a model such as MaskablePPO or PPO, not {brief(model)}.")
        actions = spaces.Discrete(len(find_game(game).actions))
        if network.action_space != actions:
            raise InputError(
                f"The model's actions are {network.action_space}, but {game} has {actions}. "
                "It was trained on another game, or on whole moves."
            )
        # Play needs neither, and the last distribution holds a graph that cannot be copied.
        left_out = (network.optimizer, getattr(network.action_dist, "distribution", None))
        self._network = copy.deepcopy(network, dict.fromkeys(map(id, left_out)))
        self._network.set_training_mode(False)
        self._network.requires_grad_(False)
        self._scales = _scales_of(getattr(model, "get_vec_normalize_env", lambda: None)())

    @property
    def settings(self) -> dict[str, Any]:
        # Saved leagues know a model by its weights alone, and must still resume.
        return {name: value for name, value in super().settings.items() if name != "layers"}

    def scores(self, turns: Turns) -> tuple[Array, Array]:
        """The values are the critic's, so they include any shaping and discount of training."""
        inputs = self._inputs(turns)
        logits = self._network.get_distribution(inputs).distribution.logits
        return logits.cpu().numpy(), self._network.predict_values(inputs)[:, 0].cpu().numpy()

    def _weights(self) -> list[bytes]:
        scales = (np.array(part).tobytes() for scale in self._scales.values() for part in scale)
        return [*super()._weights(), *scales]

    def _inputs(self, turns: Turns) -> Any:
        self._require(self._network.observation_space, turns)
        seen = turns.observation
        if isinstance(seen, dict):
            seen = {key: self._scaled(part, key) for key, part in seen.items()}
        else:
            seen = self._scaled(seen, None)
        return self._network.obs_to_tensor(seen)[0]

    def _scaled(self, values: Array, key: str | None) -> Array:
        if key not in self._scales:
            return values
        mean, deviation, limit = self._scales[key]
        scaled: Array = np.clip((values - mean) / deviation, -limit, limit)
        return scaled.astype(np.float32)


def load(
    path: str | Path,
    game: str,
    seed: int | None = None,
    mode: str = "sample",
    encoder: str | Encoder = "flat",
    name: str | None = None,
) -> ModelPolicy:
    """The policy of a saved MaskablePPO model. SB3 unpickles it, so load only what you trust."""
    algorithm = import_extra("sb3_contrib", "sb3").MaskablePPO
    # Like SB3, accept the name that the model was saved under, without its suffix.
    file = Path(path) if Path(path).is_file() else Path(f"{path}.zip")
    if not file.is_file():
        raise InputError(f"There is no saved model at {path}.")
    try:
        # The saved seed would reseed the caller's global generators.
        model = algorithm.load(file, device="cpu", custom_objects={"seed": None})
    except (ValueError, KeyError, AssertionError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not a saved MaskablePPO model: {error}") from error
    return ModelPolicy(model, game, seed, mode, encoder, name or f"sb3:{path}")


def _scales_of(normalizer: Any) -> dict[str | None, tuple[Array, Array, float]]:
    """A VecNormalize's mean, deviation and limit for each key. A copy of it cannot be pickled."""
    if normalizer is None or not normalizer.norm_obs:
        return {}
    moments = normalizer.obs_rms
    return {
        key: (part.mean.copy(), np.sqrt(part.var + normalizer.epsilon), normalizer.clip_obs)
        for key, part in (moments if isinstance(moments, dict) else {None: moments}).items()
    }
