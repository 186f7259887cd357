"""PPO's update: a few epochs of clipped policy gradient on one rollout."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from matrio_env.baselines.policies.models import evaluating
from matrio_env.baselines.training.model import Model, log_chances, log_softmax
from matrio_env.baselines.training.rollouts import Rollout
from matrio_env.baselines.training.run import Run
from matrio_env.baselines.training.workers import Workers
from matrio_env.core.errors import InputError
from matrio_env.encoders.decisions import Decisions

_MEASURES = ("policy_loss", "value_loss", "entropy", "clip_share", "approx_kl")

Minibatch = list[np.ndarray]
"""Places in `Rollout.known`, step by step in time. Each step carries on the first of the last."""


def update(
    run: Run, rollout: Rollout, rng: np.random.Generator, workers: Workers, *, imitates: bool
) -> dict[str, float]:
    """Returns this worker's mean losses."""
    config, model, spent = run.config, run.model, run.progress
    entropy_weight = config.entropy_start + (config.entropy_end - config.entropy_start) * spent
    rate = config.learning_rate * (1 - (1 - config.learning_rate_kept) * spent)
    run.optimizer.param_groups[0]["lr"] = rate
    raw = rollout.advantages
    columns = (
        rollout.log_probs[rollout.known],
        rollout.targets,
        (raw - raw.mean()) / (raw.std() + 1e-8),
    )
    table = model.tensor(np.stack(columns, axis=1, dtype=np.float32))
    sequences = _sequences(rollout, config.sequence_length if model.memory_size else 1)
    # Every worker must make the same number of updates.
    count = min(len(rollout.known) // config.minibatch_size, len(sequences[1]))
    count = max(int(min(workers.gathered(count)[0])), 1)
    parameters, measures = list(model.parameters()), []
    for minibatch in (
        each for _ in range(config.epochs) for each in _minibatches(*sequences, count, rng)
    ):
        chosen = np.concatenate(minibatch)
        rows, size = rollout.known[chosen], len(chosen)
        decisions = rollout.decisions.take(rows)
        old_log_probs, targets, advantages = table[model.tensor(chosen)].unbind(1)
        memory, owners = model.tensor(rollout.memories[rows]), model.tensor(decisions.owners)
        scores, values = _unrolled(model, decisions, memory, [len(step) for step in minibatch])
        every_log_prob = log_softmax(scores, owners, size)
        is_taken = model.tensor(decisions.actions == rollout.actions[rows][decisions.owners])
        log_probs = log_chances(every_log_prob, owners, is_taken, size)

        log_ratio, probs = log_probs - old_log_probs, every_log_prob.exp()
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        surrogate = torch.minimum(ratio * advantages, clipped * advantages)
        policy_loss = -(log_probs if imitates else surrogate).mean()
        value_loss = torch.nn.functional.mse_loss(values, targets)
        entropy = probs.dot(every_log_prob) / -size
        loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
        if config.kl_weight and not imitates:
            with evaluating(run.average):
                anchors = log_softmax(run.average(decisions, memory)[0], owners, size)
            loss = loss + config.kl_weight / size * probs.dot(every_log_prob - anchors)

        run.optimizer.zero_grad()
        torch.autograd.backward(loss)
        for parameter in parameters:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()
        workers.average_gradients(parameters)
        if not torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            raise InputError("The network's gradients are not finite. Try a lower 'learning_rate'.")
        run.optimizer.step()
        with torch.no_grad():
            clip_share, kl = (ratio != clipped).float().mean(), (ratio - 1 - log_ratio).mean()
            measures.append(torch.stack([policy_loss, value_loss, entropy, clip_share, kl]))
    workers.average_weights(parameters)
    means = dict(zip(_MEASURES, torch.stack(measures).mean(dim=0).tolist(), strict=True))
    # A target is its advantage plus the value that was predicted.
    return means | {"explained_variance": float(1 - raw.var() / (rollout.targets.var() + 1e-12))}


def _sequences(rollout: Rollout, longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places in `known` with each episode's together, and the start and length of each piece."""
    episodes, places = rollout.episodes[rollout.known], np.arange(len(rollout.known))
    if longest == 1:
        return places, places, np.ones_like(places)
    order = np.argsort(episodes, kind="stable")
    depths = places - np.searchsorted(episodes[order], episodes[order])
    starts = np.flatnonzero(depths % longest == 0)
    return order, starts, np.diff(starts, append=len(order))


def _minibatches(
    order: np.ndarray, starts: np.ndarray, lengths: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[Minibatch]:
    for pieces in np.array_split(rng.permutation(len(starts)), count):
        pieces = pieces[np.argsort(-lengths[pieces], kind="stable")]
        steps = range(lengths[pieces[0]])
        yield [order[starts[pieces[lengths[pieces] > step]] + step] for step in steps]


def _unrolled(
    model: Model, decisions: Decisions, memory: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    """Scores and values. The memory is carried through the steps, which have these `sizes`."""
    if len(sizes) == 1:
        scores, values, _ = model(decisions, memory)
        return scores, values
    outputs = []
    for rows in np.split(np.arange(len(decisions)), np.cumsum(sizes[:-1])):
        *output, memory = model(decisions.take(rows), memory[: len(rows)])
        outputs.append(output)
    scores, values = map(torch.cat, zip(*outputs, strict=True))
    return scores, values
