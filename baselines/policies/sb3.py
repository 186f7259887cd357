"""A Stable-Baselines3 model as a policy. The library is imported only when one is made."""

import copy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation

from matrio_env.baselines.policies.outside import OutsidePolicy
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief, located
from matrio_env.encoders import Encoder
from matrio_env.games import find_game

__all__ = ["ModelPolicy", "load"]


class ModelPolicy(OutsidePolicy):
    """Plays a copy of an actor-critic model's network, which further training leaves as it is.

    `encoder` is the one that the model trained on, or None to tell it from the model. If the
    model's env is under a `VecNormalize`, its statistics are copied too.
    """

    def __init__(
        self,
        model: Any,
        game: str,
        seed: int | None = None,
        mode: str = "sample",
        encoder: str | Encoder | None = None,
        name: str = "sb3",
    ) -> None:
        network: Any = getattr(model, "policy", None)
        if not hasattr(network, "get_distribution"):
            raise InputError(f"Expected a model such as MaskablePPO or PPO, not {brief(model)}.")
        actions = spaces.Discrete(len(find_game(game).actions))
        if network.action_space != actions:
            raise InputError(
                f"The model's actions are {network.action_space}, but {game} has {actions}. "
                "It was trained on another game, or on whole moves."
            )
        super().__init__(
            _frozen(network), network.observation_space, game, name, encoder, mode, seed
        )
        if isinstance(self.encoder, str):
            _refuse_observation_wrappers(getattr(model, "env", None))
        self._scales = _scales_of(model)
        self.try_out()

    @property
    def settings(self) -> dict[str, Any]:
        # Saved leagues know a model by its weights alone, and must still resume.
        return {name: value for name, value in super().settings.items() if name != "layers"}

    def scores(self, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
        """The values are the critic's, so they include any shaping and discount of training."""
        inputs = self._inputs(turns)
        logits = self._network.get_distribution(inputs).distribution.logits
        return logits.cpu().numpy(), self._network.predict_values(inputs)[:, 0].cpu().numpy()

    def _weights(self) -> list[bytes]:
        scales = (np.array(part).tobytes() for scale in self._scales.values() for part in scale)
        return [*super()._weights(), *scales]

    def _inputs(self, turns: Turns) -> Any:
        seen = turns.observation
        if isinstance(seen, dict):
            seen = {key: self._scaled(part, key) for key, part in seen.items()}
        else:
            seen = self._scaled(seen, None)
        return self._network.obs_to_tensor(seen)[0]

    def _scaled(self, values: np.ndarray, key: str | None) -> np.ndarray:
        if key not in self._scales:
            return values
        mean, deviation, limit = self._scales[key]
        scaled: np.ndarray = np.clip((values - mean) / deviation, -limit, limit)
        return scaled.astype(np.float32)


def load(
    path: str | Path,
    game: str,
    seed: int | None = None,
    mode: str = "sample",
    encoder: str | Encoder | None = None,
    name: str | None = None,
) -> ModelPolicy:
    """The policy of a saved MaskablePPO model. Nothing in the file is run."""
    from matrio_env.baselines.policies.sb3_files import read_network

    # Like SB3, accept the name that the model was saved under, without its suffix.
    file = Path(path) if Path(path).is_file() else Path(f"{path}.zip")
    if not file.is_file():
        raise InputError(f"There is no saved model at {path}.")
    with located(str(file)):
        network, encoder = read_network(file, game, encoder)
        model = SimpleNamespace(policy=network)
        return ModelPolicy(model, game, seed, mode, encoder, name or f"sb3:{path}")


def _frozen(network: Any) -> Any:
    try:
        # Play needs neither, and the last distribution holds a graph that cannot be copied.
        left_out = (network.optimizer, getattr(network.action_dist, "distribution", None))
        other = copy.deepcopy(network, dict.fromkeys(map(id, left_out)))
    except (AttributeError, RuntimeError, TypeError) as error:
        raise InputError(f"The model's network cannot be copied: {error}") from error
    other.set_training_mode(False)
    return other.requires_grad_(False)


def _layers_of(env: Any, inner: str) -> list[Any]:
    """An env and those that it wraps, outermost first."""
    return [] if env is None else [env, *_layers_of(vars(env).get(inner), inner)]


def _refuse_observation_wrappers(envs: Any) -> None:
    """Those that keep the space. Flattening shows in the space, if it changes anything."""
    singles = [env for each in _layers_of(envs, "venv") for env in vars(each).get("envs", ())]
    for layer in (layer for env in singles for layer in _layers_of(env, "env")):
        if (
            isinstance(layer, gymnasium.ObservationWrapper)
            and type(layer) is not FlattenObservation
        ):
            raise InputError(
                f"The model trained under {type(layer).__name__}, which changes its observations. "
                "Pass an Encoder of your own that does the same."
            )


def _scales_of(model: Any) -> dict[str | None, tuple[np.ndarray, np.ndarray, float]]:
    """A VecNormalize's mean, deviation and limit for each key. A copy of it cannot be pickled."""
    layers = _layers_of(getattr(model, "env", None), "venv")
    normalizers = [each for each in layers if "norm_obs" in vars(each)]
    # SB3 keeps this observation only under a VecNormalize, and saves it with the model.
    has_trained_under_one = getattr(model, "_last_original_obs", None) is not None
    lost = InputError(
        "The model trained under VecNormalize, and its env lacks those statistics. "
        "Load it with MaskablePPO.load(path, env=VecNormalize.load(statistics, envs))."
    )
    if has_trained_under_one and not normalizers:
        raise lost
    active = [each for each in normalizers if each.norm_obs]
    if not active:
        return {}
    normalizer = active[0]
    if len(active) > 1:
        raise InputError("The model's observations pass through more than one VecNormalize.")
    if normalizer.observation_space.dtype == np.int8:
        raise InputError(
            "SB3 has cut VecNormalize's floats down to int8 in training. "
            "With encoder='compact', train with Rescale in its place."
        )
    moments = normalizer.obs_rms
    parts = moments if isinstance(moments, dict) else {None: moments}
    if has_trained_under_one and any(part.count < 1 for part in parts.values()):
        raise lost
    return {
        key: (part.mean.copy(), np.sqrt(part.var + normalizer.epsilon), normalizer.clip_obs)
        for key, part in parts.items()
    }
