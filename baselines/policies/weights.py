"""Files of named tensors with a JSON description: weights, checkpoints and tables. No pickle."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from matrio_env.baselines.features import Features, features_of
from matrio_env.compiler.record import Array
from matrio_env.core.errors import InputError, brief
from matrio_env.core.game import Game
from matrio_env.formats.files import PathLike, write_whole
from matrio_env.games import registered_name

__all__ = ["Weights"]

FORMAT_VERSION = 1
MAX_BYTES = 2**30
TABLE = "table-1"
_KEY = "matrio-env"

Tensors = dict[str, Array]


def layer_shapes(features: Features, trunk: int, scorer: int) -> dict[str, tuple[int, int]]:
    """The network's linear layers, as (outputs, inputs)."""
    return {
        "trunk_in": (trunk, features.summary_size),
        "trunk_out": (trunk, trunk),
        "value": (1, trunk),
        "context": (scorer, trunk),
        "scorer_in": (scorer, features.candidate_size),
        "scorer_out": (scorer // 2, scorer),
        "score": (1, scorer // 2),
    }


@dataclass(frozen=True)
class Weights:
    tensors: Tensors
    about: dict[str, Any]
    """How they were made: `config`, `command`, `steps` and, for a checkpoint, what a run needs."""

    def save(self, path: PathLike, game: Game) -> None:
        identity = {"game": game.name, "env": game.id, "encoder": self._encoder(game)}
        about = {**self.about, "format_version": FORMAT_VERSION, **identity}
        write_whole(path, safetensors.numpy.save(self.tensors, {_KEY: json.dumps(about)}))

    @classmethod
    def load(cls, path: PathLike, game: Game, *, or_table: bool = False) -> "Weights":
        weights = cls(*_read(Path(path)))
        encoder = weights._encoder(game) if or_table else features_of(game).name
        wanted = {"game": game.name, "env": game.id, "encoder": encoder}
        for key, value in wanted.items():
            if weights.about.get(key) != value:
                found = brief(weights.about.get(key))
                raise InputError(f"{path} holds weights for the {key} {found}, not {value!r}.")
        if not weights.is_table:
            weights.check_network(features_of(game), path)
        return weights

    @property
    def is_table(self) -> bool:
        """Whether the tensors are a `TablePolicy`'s, and not a network's."""
        return self.about.get("encoder") == TABLE

    def _encoder(self, game: Game) -> str:
        return TABLE if self.is_table else features_of(game).name

    def check_network(self, features: Features, path: PathLike, prefix: str = "") -> None:
        context = self.tensors.get("context.weight", np.empty(0))
        scorer, trunk = context.shape if context.ndim == 2 else (0, 0)
        for layer, shape in layer_shapes(features, trunk, scorer).items():
            for name, wanted in ((f"{layer}.weight", shape), (f"{layer}.bias", shape[:1])):
                tensor = self.tensors.get(prefix + name, np.empty(()))
                is_sound = tensor.dtype == np.float32 and np.isfinite(tensor).all()
                if tensor.shape != wanted or not is_sound:
                    raise InputError(f"{path} is damaged: {prefix}{name} is missing or malformed.")

    @property
    def shaping(self) -> float:
        """The share of the game's potential that the value head leaves out."""
        config = self.about.get("config")
        shaping = config.get("shaping") if isinstance(config, dict) else None
        return shaping if isinstance(shaping, float) and np.isfinite(shaping) else 0.0


def game_of(path: PathLike) -> str:
    return registered_name(_read(Path(path))[1].get("env"))


def _read(path: Path) -> tuple[Tensors, dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the {MAX_BYTES >> 20} MB that weights may take.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {})[_KEY])
            version = about["format_version"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a matrio-env weights file.") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {brief(version)}, and this matrio-env reads version "
            f"{FORMAT_VERSION}. Upgrade matrio-env."
        )
    return tensors, about
