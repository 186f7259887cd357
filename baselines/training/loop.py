"""The training loop: masked self-play PPO, for one seed or several."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.run_folders import CHECKPOINT, POLICY, seed_folder
from matrio_env.baselines.training.logs import Logs, rivals_of
from matrio_env.baselines.training.opening import open_run, refuse_used, saved_settings
from matrio_env.baselines.training.ppo import update
from matrio_env.baselines.training.rollouts import Collector, Pool
from matrio_env.baselines.training.run import Run
from matrio_env.baselines.training.workers import Workers, joined
from matrio_env.core.errors import InputError, brief, whole_number
from matrio_env.formats.files import PathLike, locked
from matrio_env.games import find_game

_LOG = logging.getLogger("matrio_env")

Progress = Callable[[float, Mapping[str, float]], None]
"""Called with the share of the budget that is spent, and the latest row of the log."""


def train(
    game: str,
    out: PathLike,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    command: str = "",
    distributed: bool = False,
    **settings: Any,
) -> Path:
    """Train into the folder `out`, and return the weights file. `settings` are TrainConfig's.

    With `distributed`, the processes that `torchrun` started train one network together.
    """
    folder, given = Path(out), dict[str, Policy]()
    if "opponents" in settings:
        settings["opponents"], given = _named(settings["opponents"], game)
    with (
        joined(wanted=distributed) as workers,
        opened(game, folder, settings, command, workers, resume=resume) as run,
    ):
        learn(run, folder, _opponent_pool(run, given), rivals_of(run), progress, workers)
    return folder / POLICY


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


@contextmanager
def opened(
    game: str,
    folder: Path,
    settings: dict[str, Any],
    command: str,
    workers: Workers,
    *,
    resume: bool,
) -> Iterator[Run]:
    """The first worker locks the folder and reads it, and the others start from its checkpoint."""
    rules, network = find_game(game), settings.get("network")
    with ExitStack() as held:

        def first_checkpoint() -> Any:
            held.enter_context(locked(folder))
            return open_run(rules, folder, settings, command, resume=resume).checkpoint()

        run = Run.restored(rules, workers.from_first(first_checkpoint), {}, network)
        run.move_to(workers.device(run.config.device))
        yield run


def _named(opponents: Any, game: str) -> tuple[dict[str, Any], dict[str, Policy]]:
    """A pool whose keys a config can hold, and the policies that those keys cannot load."""
    pool, given = {}, dict[str, Policy]()
    for entry, weight in opponents.items() if isinstance(opponents, Mapping) else [(opponents, 1)]:
        if isinstance(entry, str | os.PathLike):
            pool[os.fspath(entry)] = weight
            continue
        policy = load_policy(entry, game)
        name = f"<{len(given) + 1}: {policy.name}>"
        pool[name], given[name] = weight, policy
    return pool, given


def _opponent_pool(run: Run, given: Mapping[str, Policy]) -> Pool:
    pool: Pool = []
    for name, weight in run.config.opponents.items():
        if name == "past":
            pool += [(past, weight / len(run.past)) for past in run.past]
        elif name.startswith("<") and name not in given:
            raise InputError(f"The opponent {name} is a Python object. Pass `opponents` again.")
        else:
            policy = None if name == "self" else load_policy(given.get(name, name), run.game.id)
            pool.append((policy, weight))
    return pool


def learn(
    run: Run,
    folder: Path,
    pool: Pool,
    rivals: Sequence[Policy],
    progress: Progress | None,
    workers: Workers,
) -> None:
    """Collect and update until the budget is spent, rating the network against `rivals`."""
    config = run.config
    rng = np.random.default_rng([config.seed, run.iterations, workers.rank])
    collector = Collector(run.encoding, run.model, config, pool, rng)
    teacher = load_policy("heuristic", run.game.id) if config.imitation_steps else None
    began, saved_at = time.monotonic() - run.seconds, run.seconds

    def save(row: Mapping[str, float] | None) -> float:
        """Returns when it was done, so that a slow rival leaves time to train between ratings."""
        if row is None:
            run.save(folder)
        else:
            logs.add_row(row)
        return time.monotonic() - began

    with Logs(run, folder, rivals) as logs, torch.random.fork_rng(devices=[]):
        # For a user's dropout.
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        is_rated = bool(run.history) and run.history[-1]["steps"] == run.steps
        if not is_rated and (run.progress >= 1 or (config.eval_every and not run.steps)):
            saved_at = workers.from_first(partial(save, {}))
        if run.progress >= 1 and not workers.rank:
            _LOG.warning("Nothing was trained: the budget is spent. Raise 'minutes' or 'steps'.")
        while run.progress < 1:
            imitates = run.steps < config.imitation_steps
            rollout = collector.collect(teacher if imitates else None)
            losses = update(run, rollout, rng, workers, imitates=imitates)
            sizes, seconds, *each = workers.gathered(
                len(rollout.actions), time.monotonic() - began, *losses.values()
            )
            before = run.steps
            run.count_iteration(int(sum(sizes)), seconds[0], imitated=imitates)
            is_save_due = run.seconds - saved_at >= config.checkpoint_seconds
            every = config.eval_every
            is_row_due = run.steps // every > before // every if every else is_save_due
            if is_row_due or run.progress >= 1:
                means = dict(zip(losses, np.mean(each, axis=1).tolist(), strict=True))
                saved_at = workers.from_first(partial(save, means))
            elif is_save_due:
                saved_at = workers.from_first(partial(save, None))
            if progress and not workers.rank:
                progress(min(run.progress, 1), run.history[-1] if run.history else {})
