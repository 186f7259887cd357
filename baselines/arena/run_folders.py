"""What a training run keeps in its folder, and reading its log without torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat

from matrio_env.baselines.network.weights import about_of
from matrio_env.core.errors import InputError, located
from matrio_env.core.files import newest
from matrio_env.formats.documents import Integer, validated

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
    eval_games: int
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


@dataclass(frozen=True)
class _Settings:
    seed: Integer
    steps: Integer
    minutes: Annotated[FiniteFloat, Field(gt=0)]
    eval_games: Annotated[Integer, Field(ge=1, le=10**12)]


@dataclass(frozen=True)
class _Rating:
    steps: Annotated[Integer, Field(ge=0, le=10**18)]
    seconds: FiniteFloat


@dataclass(frozen=True)
class _Earlier:
    config: dict[str, Any]


@dataclass(frozen=True)
class _Checkpoint:
    """The part of a checkpoint's metadata that a report reads."""

    env: str
    config: dict[str, Any]
    history: list[dict[str, Any]]
    earlier: list[_Earlier] = field(default_factory=list)


def _saved_run(path: Path) -> SavedRun:
    about = about_of(newest(path))
    with located(f"{path} is damaged, or is not a checkpoint"):
        saved = validated(_Checkpoint, about)
        settings = validated(_Settings, saved.config)
        ratings = validated(list[_Rating], saved.history)
        curves = {name: _curve(saved.history, name) for name in _measures(saved.history)}
    if not ratings:
        raise InputError(f"The run in {path.parent} has not been rated yet.")
    last = ratings[-1]
    is_finished = (
        last.steps >= settings.steps if settings.steps else last.seconds / 60 >= settings.minutes
    )
    return SavedRun(
        folder=path.parent,
        env=saved.env,
        seed=settings.seed,
        recipe=_recipe(saved),
        steps=last.steps,
        seconds=last.seconds,
        is_finished=is_finished,
        eval_games=settings.eval_games,
        curves=curves,
    )


def _measures(history: list[dict[str, Any]]) -> list[str]:
    names = list({name: None for row in history for name in row})
    # A log of version 1 has one rival, which it does not name.
    rates = [name for name in names if name.startswith(AGAINST)] or ["win_rate"] * bool(names)
    return rates + [EXPLOITABILITY] * (EXPLOITABILITY in names)


def _curve(history: list[dict[str, Any]], measure: str) -> np.ndarray:
    points = [(row["steps"], row[measure]) for row in history if measure in row]
    if not points:
        raise InputError(f"{measure!r} is missing.")
    with located(repr(measure)):
        return np.array(validated(list[tuple[FiniteFloat, FiniteFloat]], points))


def _recipe(saved: _Checkpoint) -> dict[str, Any]:
    left_out = (*_NOT_IN_RECIPE, "minutes" if saved.config["steps"] else "steps")
    recipe = {key: value for key, value in saved.config.items() if key not in left_out}
    # A run whose settings changed on the way is not one that always had the last of them.
    earlier = [
        {key: value for key, value in each.config.items() if key not in BUDGET + INCIDENTAL}
        for each in saved.earlier
    ]
    return recipe | {"env": saved.env, "earlier": [each for each in earlier if each]}
