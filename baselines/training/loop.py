"""The training loop: masked self-play PPO."""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.run_folders import POLICY
from matrio_env.baselines.training.logs import Logs, rivals_of
from matrio_env.baselines.training.opening import opened
from matrio_env.baselines.training.ppo import update
from matrio_env.baselines.training.rollouts import Collector, Pool
from matrio_env.baselines.training.run import Run
from matrio_env.baselines.training.workers import Workers, joined
from matrio_env.core.errors import InputError
from matrio_env.formats.files import PathLike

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
