"""The network in a saved SB3 model, from its weights and its plain JSON alone.

SB3 pickles each setting that JSON cannot hold, and writes the text of its attributes beside the
pickle. Only that text is read, and it only chooses among the classes that are listed here.
"""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.outside import Space, encoder_for, form_of
from matrio_env.baselines.policies.sb3_networks import Rescale, ScorerPolicy
from matrio_env.core.errors import InputError, brief, import_extra
from matrio_env.encoders import Encoder, encoding_of
from matrio_env.games.variant import Variant

import_extra("sb3_contrib", "sb3")

import torch
from sb3_contrib.ppo_mask import MlpPolicy, MultiInputPolicy
from stable_baselines3.common import policies, torch_layers
from torch import nn


def _by_name(*classes: type) -> dict[str, type]:
    return {f"{each.__module__}.{each.__qualname__}": each for each in classes}


_POLICIES = _by_name(
    MlpPolicy,
    MultiInputPolicy,
    policies.ActorCriticPolicy,
    policies.MultiInputActorCriticPolicy,
    ScorerPolicy,
) | {"matrio_env.wrappers.sb3_scorer.ScorerPolicy": ScorerPolicy}
_CLASSES = {
    "activation_fn": _by_name(nn.Identity, *map(vars(nn).get, nn.modules.activation.__all__)),  # type: ignore[arg-type]
    "features_extractor_class": _by_name(
        torch_layers.FlattenExtractor, torch_layers.CombinedExtractor, Rescale
    )
    | {"matrio_env.wrappers.sb3_compact.Rescale": Rescale},
}
_FLAGS = ("share_features_extractor", "normalize_images")
# The weights show the first two, and the rest play no part once a discrete policy is trained.
_UNREAD = (
    *("net_arch", "features_extractor_kwargs", "ortho_init", "optimizer_class", "optimizer_kwargs"),
    *("log_std_init", "full_std", "use_expln", ":type:", ":serialized:"),
)
_NAMED_BOX = re.compile(r"'([^']*)'[:,] Box\([^()]*\(([\d, ]*)\), (\w+)\)")
_NUMBER = re.compile(r"-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)")


def read_network(file: Path, game: str, encoder: str | Encoder | None) -> tuple[Any, str | Encoder]:
    """The network, and the encoder that it trained on."""
    try:
        with zipfile.ZipFile(file) as archive:
            data, stored = json.loads(archive.read("data")), archive.read("policy.pth")
        weights = _tensors_in(stored)
        if data.get("_last_original_obs") is not None:
            raise InputError(
                "It trained under VecNormalize, whose statistics it does not hold. Use ModelPolicy("
                "MaskablePPO.load(path, env=VecNormalize.load(statistics, envs)), game)."
            )
        maker, settings = _policy_class(data["policy_class"]), _settings(data, weights)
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
    try:
        return torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    # Torch's own message advises turning its guard off.
    except Exception:
        raise InputError("Its weights are damaged, or hold more than tensors.") from None


def _policy_class(saved: Mapping[str, Any]) -> type:
    # A class's name shows only in the text of its methods.
    found = re.match(r"<function (\w+)\.__init__ ", saved.get("__init__", ""))
    name = f"{saved['__module__']}.{found[1]}" if found else ""
    if name not in _POLICIES:
        raise _needs_code(f"policy class, from {brief(saved['__module__'])},")
    return _POLICIES[name]


def _settings(data: Mapping[str, Any], weights: Mapping[str, torch.Tensor]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in data["policy_kwargs"].items():
        name = str(value).removeprefix("<class '").removesuffix("'>")
        if name in _CLASSES.get(key, ()):
            settings[key] = _CLASSES[key][name]
        elif key in _FLAGS and isinstance(value, bool):
            settings[key] = value
        elif key not in _UNREAD:
            raise _needs_code(f"setting {brief(key)}, {brief(value)},")

    def widths(prefix: str) -> list[int]:
        return [len(each) for n, each in weights.items() if n.startswith(prefix) and each.ndim == 2]

    pi, vf = (widths(f"mlp_extractor.{head}_net.") for head in ("policy", "value"))
    extractor: dict[str, Any] = {}
    if settings.get("features_extractor_class") is Rescale:
        extractor = {"scale": weights["features_extractor.scale"].numpy()}
    elif trunk := widths("features_extractor.scorer.trunk_in."):
        extractor = {"trunk": trunk[0], "scorer": widths("features_extractor.scorer.context.")[0]}
    return settings | {"net_arch": {"pi": pi, "vf": vf}, "features_extractor_kwargs": extractor}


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
