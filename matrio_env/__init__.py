"""Fast, exact reinforcement-learning environments for games with hidden information."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout, `wrappers` and `baselines` lie beside this package. In a wheel they are inside it.
if not Path(__file__).with_name("wrappers").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from matrio_env._version import VERSION
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    MissingExtraError,
    ResetNeededError,
)
from matrio_env.envs.registration import register_envs
from matrio_env.games import game_names, register_game

if TYPE_CHECKING:
    from matrio_env.core.chance import Seeds
    from matrio_env.encoders import Encoder
    from matrio_env.envs.aec import GameEnv
    from matrio_env.envs.batch import BatchStep, GameBatch
    from matrio_env.formats.records import GameRecord, load_record, save_record
    from matrio_env.formats.typed.transcripts import load_deals

__version__ = VERSION
__all__ = [
    "BatchStep",
    "Encoder",
    "GameBatch",
    "GameEnv",
    "GameRecord",
    "IllegalActionError",
    "InputError",
    "MissingExtraError",
    "ResetNeededError",
    "game_names",
    "load_deals",
    "load_record",
    "make",
    "make_batch",
    "register_game",
    "save_record",
]

# Importing Numba takes a while, so these wait until they are asked for.
_LAZY = {
    "GameEnv": "envs.aec",
    "GameBatch": "envs.batch",
    "BatchStep": "envs.batch",
    "Encoder": "encoders",
    "GameRecord": "formats.records",
    "load_record": "formats.records",
    "save_record": "formats.records",
    "load_deals": "formats.typed.transcripts",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def make(
    game: str, render_mode: str | None = None, encoder: "str | Encoder" = "flat", **options: Any
) -> "GameEnv":
    """A PettingZoo AEC env.

    `options` are the game's own, and `reward`, `on_illegal`, `leave_when_out` and `mask_in_info`.
    """
    from matrio_env.envs.aec import GameEnv

    return GameEnv(game, render_mode, encoder, **options)


def make_batch(
    game: str,
    num_envs: int = 1024,
    seed: "Seeds" = None,
    threads: int = 1,
    reuse_buffers: bool = False,
    **options: Any,
) -> "GameBatch":
    """Many games that step together.

    `options` are the game's own, and `reward`, `on_illegal`, `encoder` and `autoreset`.
    With `reuse_buffers`, each step overwrites the arrays of the one before.
    """
    from matrio_env.envs.batch import GameBatch

    return GameBatch(game, num_envs, seed, threads, reuse_buffers, **options)


register_envs()
