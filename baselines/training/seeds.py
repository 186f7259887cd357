"""Training once for each of several seeds."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matrio_env.baselines.arena.run_folders import BUDGET, CHECKPOINT, INCIDENTAL, seed_folder
from matrio_env.baselines.network.weights import Weights, about_of
from matrio_env.baselines.training.loop import Progress, named, train_one
from matrio_env.baselines.training.opening import (
    changed_settings,
    plain_settings,
    refuse_used,
    restated,
)
from matrio_env.baselines.training.workers import joined
from matrio_env.core.errors import InputError, brief, whole_number
from matrio_env.core.files import PathLike, newest
from matrio_env.games import find_game


def train_seeds(
    game: str,
    out: PathLike,
    seeds: Iterable[int],
    *,
    resume: bool = False,
    progress: Progress | None = None,
    command: str = "",
    distributed: bool = False,
    **settings: Any,
) -> list[Path]:
    """`train` for each seed in turn, into `out/seed-N`. Each has the whole budget.

    On `resume`, a seed that has yet to start takes the settings of one that has.
    """
    if "seed" in settings:
        raise InputError("Give the setting 'seed' or 'seeds', not both.")
    chosen = [whole_number("Each seed", seed, 0, 2**63 - 1) for seed in seeds]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"'seeds' needs one seed or more, all different, not {brief(chosen)}.")
    folders = [seed_folder(Path(out), seed) for seed in chosen]

    def plan() -> tuple[list[Path], dict[str, Any], str]:
        """The seeds that resume, and the settings and command that the others start with."""
        begun = [each for each in folders if resume and newest(each / CHECKPOINT).exists()]
        if resume and not begun:
            raise InputError(f"There is nothing to resume: {out} has none of these seeds.")
        if (Path(out) / CHECKPOINT).exists():
            raise InputError(f"{out} holds a run of one seed. Choose another folder.")
        for folder in set(folders) - set(begun):
            refuse_used(folder)
        inherited = [_inherited(game, folder, settings) for folder in begun]
        return begun, *(inherited[0] if begun else ({}, command))

    def fingerprints(folder: Path) -> dict[str, Any]:
        path = newest(folder / CHECKPOINT)
        return dict(about_of(path).get("fingerprints", {})) if path.exists() else {}

    with joined(wanted=distributed) as workers:
        begun, inherited, command = workers.from_first(plan)
        return [
            train_one(
                game,
                folder,
                ({} if folder in begun else inherited) | settings | {"seed": seed},
                command and f"{command} --seed {seed}",
                progress,
                workers,
                resume=folder in begun,
                known=workers.from_first(lambda: fingerprints((begun or folders)[0])),
            )
            for seed, folder in zip(chosen, folders, strict=True)
        ]


def _inherited(game: str, folder: Path, given: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The settings and the command that would start a run like the one in `folder`."""
    rules, settings = find_game(game), plain_settings(given)
    if "opponents" in settings:
        settings["opponents"] = named(settings["opponents"], game)[0]
    saved = Weights.load(newest(folder / CHECKPOINT), rules)
    config, changed = changed_settings(rules, saved, settings)
    spent = {"steps": saved.about.get("steps", 0), "minutes": saved.about.get("seconds", 0) / 60}
    budget = "steps" if config.steps else "minutes"
    if changed.keys() & BUDGET and getattr(config, budget) < spent[budget]:
        raise InputError(f"The setting {budget!r} cannot be below what {folder} has spent.")
    for key in (key for key in changed if key not in BUDGET + INCIDENTAL):
        raise InputError(
            f"The setting {key!r} cannot change: each seed would get it at another point."
        )
    command = restated(str(saved.about.get("command", "")), config, changed)
    unused = "minutes" if config.steps else "steps"
    return config.model_dump(exclude={unused}), re.sub(r" --seed \d+", "", command)
