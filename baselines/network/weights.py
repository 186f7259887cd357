"""Files of named tensors with a JSON description: weights, checkpoints and tables. No pickle."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from matrio_env.baselines.network.layers import OWN_ENCODERS, Tensors, check_layers, widened
from matrio_env.core.errors import InputError, brief, located, one_of
from matrio_env.core.files import PathLike, write_whole
from matrio_env.core.game import Game
from matrio_env.encoders import ENCODERS, Encoding, encoding_of
from matrio_env.games import registered_name
from matrio_env.games.variant import Variant

__all__ = ["Weights"]

FORMAT_VERSION = 2
MAX_BYTES = 2**30
TABLE = "table-1"
_KEY = "matrio-env"
# Version 1 had names of its own for `candidates`.
_FIRST_ENCODERS = {
    "matrio_v0": "matrio-1",
    "letter_grid_v0": "letter_grid-1",
    "conquest_v0": "conquest-1",
}


@dataclass(frozen=True)
class Weights:
    tensors: Tensors
    about: dict[str, Any]
    """How they were made: `config`, `command`, `steps` and, for a checkpoint, what a run needs."""

    def save(self, path: PathLike, game: Game) -> None:
        identity = {"game": game.name, "env": game.id, "encoder": self.encoder}
        about = {**self.about, "format_version": FORMAT_VERSION, **identity}
        write_whole(path, safetensors.numpy.save(self.tensors, {_KEY: json.dumps(about)}))

    @classmethod
    def load(cls, path: PathLike, game: Game, *, or_table: bool = False) -> "Weights":
        tensors, about = _read(Path(path))
        wanted = {"game": game.name, "env": game.id}
        is_first = about["format_version"] == 1 and about.get("encoder") != TABLE
        if is_first:
            wanted["encoder"] = _FIRST_ENCODERS.get(game.id, "flat")
        for key, value in wanted.items():
            if about.get(key) != value:
                found = brief(about.get(key))
                raise InputError(f"{path} holds weights for the {key} {found}, not {value!r}.")
        weights = cls(tensors, about | {"encoder": "candidates"} if is_first else about)
        if weights.is_table and not or_table:
            raise InputError(f"{path} holds a table, not a network.")
        if not weights.is_table:
            with located(str(path)):
                one_of("encoder", weights.encoder, ENCODERS if weights.network else OWN_ENCODERS)
                encoding = weights.encoding(game)
            if not weights.network:
                check_layers(weights.current_tensors(game), encoding, path)
        return weights

    @property
    def is_table(self) -> bool:
        """Whether the tensors are a `TablePolicy`'s, and not a network's."""
        return self.encoder == TABLE

    @property
    def encoder(self) -> str:
        return str(self.about.get("encoder", "candidates"))

    @property
    def network(self) -> str:
        """The name of a user's class, which is only ever shown. It is empty for our own."""
        return str(self.config.get("network", ""))

    @property
    def config(self) -> dict[str, Any]:
        config = self.about.get("config")
        return config if isinstance(config, dict) else {}

    @property
    def options(self) -> dict[str, Any]:
        """The game's options in training, without the defaults."""
        options = self.config.get("options")
        return options if isinstance(options, dict) else {}

    @property
    def values_are_wins(self) -> bool:
        return self.options.get("reward") != "score" and self.config.get("discount", 1) == 1

    def encoding(self, game: Game) -> Encoding:
        """What the network was trained on."""
        options = self.options if self.encoder == "history" else {}
        return encoding_of(self.encoder, Variant(game.id, options))

    def current_tensors(self, game: Game) -> Tensors:
        """The tensors, in the shapes that a network has in this version."""
        if self.encoder != "candidates" or self.network:
            return self.tensors
        return widened(self.tensors, self.encoding(game))

    @property
    def shaping(self) -> float:
        """The share of the game's potential that the value head leaves out."""
        shaping = self.config.get("shaping")
        return shaping if isinstance(shaping, float) and np.isfinite(shaping) else 0.0


def about_of(path: PathLike) -> dict[str, Any]:
    return _read(Path(path))[1]


def game_of(path: PathLike) -> str:
    return registered_name(about_of(path).get("env"))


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
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {brief(version)}, and this matrio-env reads up to version "
            f"{FORMAT_VERSION}. Upgrade matrio-env."
        )
    return tensors, about
