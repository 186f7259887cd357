"""What a training run keeps in its folder, and reading its log without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.network.weights import about_of
from matrio_env.core.errors import InputError
from matrio_env.core.files import newest

CHECKPOINT, POLICY, BEST = "checkpoint.safetensors", "policy.safetensors", "best.safetensors"
EXPLOITABILITY = "exploitability"
AGAINST = "win_rate against "
"""With a rival's name, a column of the log."""
BUDGET = ("minutes", "steps")
INCIDENTAL = ("device", "threads", "checkpoint_seconds", "eval_every")
"""Settings that say where a run works and how often it reports, and not what it learns."""
_NOT_IN_RECIPE = (
    "seed",
    "device",
    "checkpoint_seconds",
    "log_exact",
    "eval_every",
    "eval_games",
    "eval_against",
)


def seed_folder(folder: Path, seed: int | str) -> Path:
    return folder / f"seed-{seed}"


def seed_checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob(str(seed_folder(Path(), "*") / CHECKPOINT)))


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    env: str
    seed: int
    recipe: dict[str, Any]
    """All that decides what is learned, but for the seed."""
    steps: int
    """At its last rating, as are `seconds` and `is_finished`."""
    seconds: float
    is_finished: bool
    curves: dict[str, np.ndarray]
    """For each measure of strength, rows of steps and its value."""


def saved_runs(folder: Path) -> list[SavedRun]:
    """The run in `folder`, or else those of its seeds."""
    paths, own = seed_checkpoints(folder), folder / CHECKPOINT
    if own.is_file():
        if paths:
            raise InputError(f"{folder} holds both a run and seeds' runs. Move one of them.")
        paths = [own]
    if not paths:
        raise InputError(f"{folder} is not the folder of a training run: it has no {CHECKPOINT}.")
    return [_saved_run(path) for path in paths]


def _saved_run(path: Path) -> SavedRun:
    about = about_of(newest(path))
    try:
        config, history, env = about["config"], about["history"], str(about["env"])
        names = list({name: None for row in history for name in row})
        # A log of version 1 has one rival, which it does not name.
        rates = [name for name in names if name.startswith(AGAINST)] or ["win_rate"] * bool(names)
        curves = {
            name: np.array([(row["steps"], row[name]) for row in history if name in row], float)
            for name in (*rates, *[EXPLOITABILITY] * (EXPLOITABILITY in names))
        }
        if not all(curve.size and np.isfinite(curve).all() for curve in curves.values()):
            raise ValueError
        rated = history[-1] if history else about
        steps, seconds = int(rated["steps"]), float(rated["seconds"])
        spent = steps / config["steps"] if config["steps"] else seconds / 60 / config["minutes"]
        left_out = (*_NOT_IN_RECIPE, "minutes" if config["steps"] else "steps")
        recipe = {key: value for key, value in config.items() if key not in left_out}
        # A run whose settings changed on the way is not one that always had the last of them.
        earlier = [
            {key: value for key, value in each["config"].items() if key not in BUDGET + INCIDENTAL}
            for each in about.get("earlier", [])
        ]
        run = SavedRun(
            path.parent,
            env,
            config["seed"],
            recipe | {"env": env, "earlier": [each for each in earlier if each]},
            steps,
            seconds,
            spent >= 1,
            curves,
        )
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
    if not curves:
        raise InputError(f"The run in {path.parent} has not been rated yet.")
    return run
