"""A Stable-Baselines3 model as a policy, from the live model or from its saved file.

SB3 pickles each setting that JSON cannot hold, and writes the text of its attributes beside the
pickle. Only that text is read, and it only chooses among the classes that are listed here.
"""

import copy
import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation

from matrio_env.baselines.policies.outside import (
    Outputs,
    OutsidePolicy,
    Space,
    State,
    encoder_for,
    form_of,
)
from matrio_env.core.errors import InputError, brief, located, needing_extra
from matrio_env.encoders import Encoder, Observation, encoding_of
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

__all__ = ["ModelPolicy", "load"]

_Classes = dict[str, dict[str, type]]
_FLAGS = ("share_features_extractor", "normalize_images")
# The weights show the first two, and the rest play no part once a discrete policy is trained.
_UNREAD = (
    *("net_arch", "features_extractor_kwargs", "ortho_init", "optimizer_class", "optimizer_kwargs"),
    *("log_std_init", "full_std", "use_expln", ":type:", ":serialized:"),
)
_NAMED_BOX = re.compile(r"'([^']*)'[:,] Box\([^()]*\(([\d, ]*)\), (\w+)\)")
_NUMBER = re.compile(r"-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)")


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
        self._scales = _scales_of(model)
        super().__init__(
            _frozen(network), network.observation_space, game, name, encoder, mode, seed
        )
        if isinstance(self.encoder, str):
            _refuse_observation_wrappers(getattr(model, "env", None))

    @property
    def settings(self) -> dict[str, Any]:
        # Saved leagues know a model by its weights alone, and must still resume.
        return {name: value for name, value in super().settings.items() if name != "layers"}

    def forward(self, observation: Observation, mask: np.ndarray, state: State) -> Outputs:
        """The values are the critic's, so they include any shaping and discount of training."""
        inputs = self._network.obs_to_tensor(self._normalized(observation))[0]
        logits = self._network.get_distribution(inputs).distribution.logits
        values = self._network.predict_values(inputs)[:, 0]
        return Outputs(logits.cpu().numpy(), {}, values.cpu().numpy())

    def _weights(self) -> list[bytes]:
        scales = (np.array(part).tobytes() for scale in self._scales.values() for part in scale)
        return [*super()._weights(), *scales]

    def _normalized(self, values: Observation, key: str | None = None) -> Observation:
        if isinstance(values, dict):
            return {name: self._normalized(part, name) for name, part in values.items()}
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
    classes = _readable_classes()
    # Like SB3, accept the name that the model was saved under, without its suffix.
    file = Path(path) if Path(path).is_file() else Path(f"{path}.zip")
    if not file.is_file():
        raise InputError(f"There is no saved model at {path}.")
    with located(str(file)):
        network, encoder = _read_network(file, classes, game, encoder)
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


def _readable_classes() -> _Classes:
    """For each setting, the classes that a file may name."""
    with needing_extra("sb3"):
        from sb3_contrib.ppo_mask import MlpPolicy, MultiInputPolicy
        from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
        from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
        from torch import nn

        from matrio_env.baselines.policies.sb3_networks import Rescale, ScorerPolicy

    def by_name(*classes: type) -> dict[str, type]:
        return {f"{each.__module__}.{each.__qualname__}": each for each in classes}

    policies = by_name(
        MlpPolicy, MultiInputPolicy, ActorCriticPolicy, MultiInputActorCriticPolicy, ScorerPolicy
    )
    extractors = by_name(FlattenExtractor, CombinedExtractor, Rescale)
    activations = [getattr(nn, name) for name in nn.modules.activation.__all__]
    # Version 0.1 saved our two classes under other modules.
    return {
        "policy_class": policies | {"matrio_env.wrappers.sb3_scorer.ScorerPolicy": ScorerPolicy},
        "features_extractor_class": extractors
        | {"matrio_env.wrappers.sb3_compact.Rescale": Rescale},
        "activation_fn": by_name(nn.Identity, *activations),
    }


def _read_network(
    file: Path, classes: _Classes, game: str, encoder: str | Encoder | None
) -> tuple[Any, str | Encoder]:
    """The network, and the encoder that it trained on."""
    import torch

    try:
        with zipfile.ZipFile(file) as archive:
            data, stored = json.loads(archive.read("data")), archive.read("policy.pth")
        weights = _tensors_in(stored)
        if data.get("_last_original_obs") is not None:
            raise InputError(
                "It trained under VecNormalize, whose statistics it does not hold. Use ModelPolicy("
                "MaskablePPO.load(path, env=VecNormalize.load(statistics, envs)), game)."
            )
        maker = _policy_class(data["policy_class"], classes["policy_class"])
        settings = _settings(data["policy_kwargs"], classes) | _sizes(weights)
        saved = data["observation_space"]
        space = _unbounded_space(saved)
        encoder = encoder_for(form_of(space), lambda own: _has_bounds(own, saved), game, encoder)
        own = encoding_of(encoder, Variant(game, {})).space
        actions = spaces.Discrete(int(data["action_space"]["n"]))
        with torch.random.fork_rng(devices=[]):
            space = own if form_of(own) == form_of(space) else space
            network = maker(space, actions, lambda _: 0.0, ortho_init=False, **settings)
        network.load_state_dict(weights)
    except InputError:
        raise
    # Whatever a damaged file holds, it may fail in any way.
    except Exception as error:
        raise InputError(
            f"It is not a saved MaskablePPO model: {type(error).__name__}: {brief(str(error))}"
        ) from error
    return network, encoder


def _needs_code(what: str) -> InputError:
    return InputError(
        f"Its {what} cannot be read without running code from the file. If you trust that code, "
        "use ModelPolicy(MaskablePPO.load(path), game)."
    )


def _tensors_in(stored: bytes) -> Any:
    import torch

    try:
        return torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    # Torch's own message advises turning its guard off.
    except Exception:
        raise InputError("Its weights are damaged, or hold more than tensors.") from None


def _policy_class(saved: Mapping[str, Any], known: Mapping[str, type]) -> type:
    # A class's name shows only in the text of its methods.
    found = re.match(r"<function (\w+)\.__init__ ", saved.get("__init__", ""))
    name = f"{saved['__module__']}.{found[1]}" if found else ""
    if name not in known:
        raise _needs_code(f"policy class, from {brief(saved['__module__'])},")
    return known[name]


def _settings(saved: Mapping[str, Any], classes: _Classes) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in saved.items():
        name = str(value).removeprefix("<class '").removesuffix("'>")
        if name in classes.get(key, ()):
            settings[key] = classes[key][name]
        elif key in _FLAGS and isinstance(value, bool):
            settings[key] = value
        elif key not in _UNREAD:
            raise _needs_code(f"setting {brief(key)}, {brief(value)},")
    return settings


def _sizes(weights: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the weights show."""

    def widths(prefix: str) -> list[int]:
        return [len(each) for n, each in weights.items() if n.startswith(prefix) and each.ndim == 2]

    pi, vf = (widths(f"mlp_extractor.{head}_net.") for head in ("policy", "value"))
    extractor: dict[str, Any] = {}
    if "features_extractor.scale" in weights:
        extractor = {"scale": weights["features_extractor.scale"].numpy()}
    elif trunk := widths("features_extractor.scorer.trunk_in."):
        extractor = {"trunk": trunk[0], "scorer": widths("features_extractor.scorer.context.")[0]}
    return {"net_arch": {"pi": pi, "vf": vf}, "features_extractor_kwargs": extractor}


def _unbounded_space(saved: Mapping[str, Any]) -> Space:
    def box(shape: list[int], dtype: Any) -> spaces.Box:
        limits = np.iinfo(dtype) if np.issubdtype(dtype, np.integer) else None
        low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf)
        return spaces.Box(*((0, 1) if dtype == "bool" else (low, high)), shape, dtype)

    if "low" in saved:
        return box(saved["_shape"], saved["dtype"])
    parts = _NAMED_BOX.findall(saved.get("spaces", ""))
    if not parts:
        raise _needs_code("observation space")
    return spaces.Dict(
        [(key, box(json.loads(f"[{shape.rstrip(',')}]"), dtype)) for key, shape, dtype in parts]
    )


def _has_bounds(space: Space, saved: Mapping[str, Any]) -> bool:
    """As far as their text shows: NumPy rounds it, and leaves out the middle of a long array."""
    if not isinstance(space, spaces.Box):
        return True
    for own, text in ((space.low.ravel(), saved["low"]), (space.high.ravel(), saved["high"])):
        shown = np.array(_NUMBER.findall(text), np.float64)
        places = slice(None) if len(shown) == len(own) else [0, -1]
        if not np.allclose(shown[places], own[places], rtol=0.01, atol=0.05):
            return False
    return True
