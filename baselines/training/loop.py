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

from matrio_env.baselines.arena.run_folders import POLICY
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.policies.modules import seeded
from matrio_env.baselines.training.config import as_name
from matrio_env.baselines.training.fingerprints import Fingerprint, fingerprint
from matrio_env.baselines.training.logs import Logs
from matrio_env.baselines.training.memory import fitting_in_memory
from matrio_env.baselines.training.opening import default_rival, opened
from matrio_env.baselines.training.ppo import update
from matrio_env.baselines.training.rollouts import Collector, Pool
from matrio_env.baselines.training.run import Run
from matrio_env.baselines.training.workers import Workers, joined
from matrio_env.core.errors import InputError
from matrio_env.core.files import PathLike, newest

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
    with joined(wanted=distributed) as workers:
        return train_one(game, Path(out), settings, command, progress, workers, resume=resume)


def train_one(
    game: str,
    folder: Path,
    settings: dict[str, Any],
    command: str,
    progress: Progress | None,
    workers: Workers,
    *,
    resume: bool,
    known: Mapping[str, Fingerprint] | None = None,
) -> Path:
    """`known` are the fingerprints of a run that this one is to be compared with."""
    given = dict[str, Policy]()
    if "opponents" in settings:
        pool, given = named(settings["opponents"], game)
        settings = settings | {"opponents": pool}
    with opened(game, folder, settings, command, workers, resume=resume) as run:
        for key, found in (known or {}).items():
            if key != "network" and run.fingerprints.setdefault(key, found) != found:
                raise InputError(f"The {key} has changed since another seed began. Put it back.")
        rivals = run.config.eval_against or [default_rival(run.game)]
        learn(run, folder, given, rivals, progress, workers)
    return newest(folder / POLICY)


def named(opponents: Any, game: str) -> tuple[dict[str, Any], dict[str, Policy]]:
    """A pool whose keys a config can hold, and the policies that those keys cannot load."""
    pool, given = {}, dict[str, Policy]()
    for entry, weight in opponents.items() if isinstance(opponents, Mapping) else [(opponents, 1)]:
        if isinstance(entry, str | os.PathLike):
            pool[as_name(entry)] = weight
            continue
        policy = load_policy(entry, game)
        name = f"<{len(given) + 1}: {policy.name}>"
        pool[name], given[name] = weight, policy
    return pool, given


def _policies(run: Run, given: Mapping[str, Policy], rivals: Sequence[str]) -> dict[str, Policy]:
    """The opponents and rivals, by their names in the settings."""
    names = [*(name for name in run.config.opponents if name not in ("self", "past")), *rivals]
    for name in names:
        if name.startswith("<") and name not in given:
            raise InputError(f"The opponent {name} is a Python object. Pass `opponents` again.")
    return {name: load_policy(given.get(name, name), run.game.id) for name in dict.fromkeys(names)}


def _recognise(run: Run, policies: Mapping[str, Policy], rivals: Sequence[str]) -> None:
    """Refuse a policy whose file or code has changed, and note any that is new to the run."""
    for name, policy in policies.items():
        found = fingerprint(policy, run.encoding.variant, None if name.startswith("<") else name)
        if run.fingerprints.setdefault(f"policy {name}", found) == found:
            continue
        role = "to exploit" if name == run.target else "in 'eval_against'"
        advice = "Put it back, or start another run."
        if name not in rivals:
            role, advice = "in 'opponents'", "Put it back, or rename it, as in POLICY,name=second."
        raise InputError(f"The policy {name!r} {role} has changed since the run began. {advice}")


def learn(
    run: Run,
    folder: Path,
    given: Mapping[str, Policy],
    rivals: Sequence[str],
    progress: Progress | None,
    workers: Workers,
) -> None:
    """Train, rating the network against `rivals`. `given` are policies that are already loaded."""
    policies, pool = _policies(run, given, rivals), Pool()
    for name, weight in run.config.opponents.items():
        if name == "past":
            pool += [(past, weight / len(run.past)) for past in run.past]
        else:
            pool.append((policies.get(name), weight))
    with Logs(run, folder, [policies[name] for name in rivals]) as logs, fitting_in_memory(run):
        workers.from_first(partial(_recognise, run, policies, rivals))
        workers.from_first(logs.catch_up)
        threads = torch.get_num_threads()
        if run.config.network and run.config.threads > 1:
            torch.set_num_threads(run.config.threads)
        try:
            _spend_budget(run, folder, pool, logs, progress, workers)
        finally:
            torch.set_num_threads(threads)


def _spend_budget(
    run: Run, folder: Path, pool: Pool, logs: Logs, progress: Progress | None, workers: Workers
) -> None:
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

    # For a user's dropout.
    with seeded(int(rng.integers(2**63)), next(run.model.parameters()).device):
        if run.progress >= 1 or (config.eval_every and not run.steps):
            saved_at = workers.from_first(partial(save, None if logs.is_rated else {}))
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
