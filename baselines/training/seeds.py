"""Training once for each of several seeds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matrio_env.baselines.run_folders import CHECKPOINT, seed_folder
from matrio_env.baselines.training.loop import Progress, train
from matrio_env.baselines.training.opening import refuse_used, saved_settings
from matrio_env.baselines.training.workers import joined
from matrio_env.core.errors import InputError, brief, whole_number
from matrio_env.formats.files import PathLike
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

    def plan() -> list[dict[str, Any] | None]:
        """The settings that each seed starts with, or None if it resumes."""
        begun = [each for each in folders if resume and (each / CHECKPOINT).exists()]
        if resume and not begun:
            raise InputError(f"There is nothing to resume: {out} has none of these seeds.")
        if (Path(out) / CHECKPOINT).exists():
            raise InputError(f"{out} holds a run of one seed. Choose another folder.")
        for folder in set(folders) - set(begun):
            refuse_used(folder)
        inherited = saved_settings(find_game(game), begun[0], settings) if begun else {}
        return [None if folder in begun else inherited for folder in folders]

    with joined(wanted=distributed) as workers:
        return [
            train(
                game,
                folder,
                resume=inherited is None,
                progress=progress,
                command=command and f"{command} --seed {seed}",
                distributed=distributed,
                **(inherited or {}) | settings | {"seed": seed},
            )
            for seed, folder, inherited in zip(
                chosen, folders, workers.from_first(plan), strict=True
            )
        ]
