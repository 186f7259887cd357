"""Masked self-play PPO."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.training.logs import Logs, yardstick
from matrio_env.baselines.training.rollouts import Collector, Rollout
from matrio_env.baselines.training.run import POLICY, Run
from matrio_env.core.errors import InputError
from matrio_env.formats.files import PathLike, locked
from matrio_env.games import find_game
from matrio_env.variant import Variant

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
    **settings: Any,
) -> Path:
    """Train into the folder `out`, and return the weights file. `settings` are TrainConfig's."""
    folder, given = Path(out), dict[str, Policy]()
    if "opponents" in settings:
        settings["opponents"], given = _named(settings["opponents"], game)
    with locked(folder):
        run = Run.open(find_game(game), folder, settings, command, resume=resume)
        learn(run, folder, opponent_pool(run, given), yardstick(game), progress)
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


def opponent_pool(run: Run, given: Mapping[str, Policy]) -> list[tuple[Policy | None, float]]:
    pool: list[tuple[Policy | None, float]] = []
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
    pool: list[tuple[Policy | None, float]],
    rival: Policy,
    progress: Progress | None,
) -> None:
    """Collect and update until the budget is spent, rating each checkpoint against `rival`."""
    if run.progress >= 1:
        _LOG.warning("Nothing was trained: the budget is spent. Raise 'minutes' or 'steps'.")
    config = run.config
    rng = np.random.default_rng([config.seed, run.iterations])
    collector = Collector(Variant(run.game.id, config.options), config, pool, rng)
    teacher = load_policy("heuristic", run.game.id) if config.imitation_steps else None
    began, saved_at = time.monotonic() - run.seconds, run.seconds
    with Logs(run, folder, rival) as logs:
        while run.progress < 1:
            imitates = run.steps < config.imitation_steps
            rollout = collector.collect(run.model, teacher if imitates else None)
            losses = update(run, rollout, rng, imitates=imitates)
            run.iterations += 1
            run.steps += len(rollout.actions)
            run.seconds = time.monotonic() - began
            if run.iterations % config.snapshot_every == 0:
                run.take_snapshot()
            if run.seconds - saved_at >= config.checkpoint_seconds or run.progress >= 1:
                logs.add_row(losses)
                run.save(folder)
                saved_at = run.seconds
            if progress:
                progress(min(run.progress, 1), run.history[-1] if run.history else {})


def update(
    run: Run, rollout: Rollout, rng: np.random.Generator, *, imitates: bool
) -> dict[str, float]:
    """A few epochs of clipped policy gradient on `rollout`. Returns the mean losses."""
    config, model, spent = run.config, run.model, run.progress
    entropy_weight = config.entropy_start + (config.entropy_end - config.entropy_start) * spent
    run.optimizer.param_groups[0]["lr"] = config.learning_rate * (1 - spent)
    old_log_probs = model.tensor(rollout.log_probs[rollout.known]).float()
    targets, advantages = (
        model.tensor(rollout.targets).float(),
        model.tensor(rollout.advantages).float(),
    )
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    minibatches = max(len(rollout.known) // config.minibatch_size, 1)
    reference = run.latest_snapshot.weights.tensors if config.kl_weight else None
    measures = []
    for _ in range(config.epochs):
        for chosen in np.array_split(rng.permutation(len(rollout.known)), minibatches):
            rows, picked = rollout.known[chosen], model.tensor(chosen)
            log_probs, entropy, values, kl = model.evaluate_actions(
                rollout.decisions.take(rows), rollout.actions[rows], reference
            )
            ratio = (log_probs - old_log_probs[picked]).exp()
            clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
            surrogate = torch.minimum(ratio * advantages[picked], clipped * advantages[picked])
            policy_loss = -(log_probs if imitates else surrogate).mean()
            value_loss = (values - targets[picked]).square().mean()
            loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
            loss = loss + config.kl_weight * kl

            run.optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            run.optimizer.step()
            clip_share = (ratio != clipped).float().mean()
            measures.append(torch.stack([policy_loss, value_loss, entropy, clip_share]).detach())
    names = ("policy_loss", "value_loss", "entropy", "clip_share")
    return dict(zip(names, torch.stack(measures).mean(dim=0).tolist(), strict=True))
