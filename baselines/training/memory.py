"""Refusing sizes that cannot fit in memory, before any time is spent on them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.autograd.graph import saved_tensors_hooks

from matrio_env.baselines.policies.models import evaluating
from matrio_env.baselines.policies.modules import seeded
from matrio_env.baselines.training.model import UsersModel
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.encoders.decisions import Decisions
from matrio_env.envs.batch import GameBatch

_GAMES, _STEPS = 4, 64
# A decision's action, probability, value, advantage and their like.
_BOOKKEEPING = 200
_ADVICE = "Lower 'batch_size', 'minibatch_size' or 'envs'."


@contextmanager
def fitting_in_memory(run: Run) -> Iterator[None]:
    needed = _bytes_needed(run)
    try:
        np.empty(needed, np.uint8)
    except MemoryError:
        raise InputError(
            f"Training needs about {needed / 2**30:,.1f} GB, more memory than there is. {_ADVICE}"
        ) from None
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class for this error.
        is_memory = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not is_memory and "DefaultCPUAllocator" not in str(error):
            raise
        raise InputError(f"Training ran out of memory. {_ADVICE}") from None


def _bytes_needed(run: Run) -> int:
    """An estimate from a few random games, since decisions differ in their number of moves."""
    config, model, variant = run.config, run.model, run.encoding.variant
    batch = GameBatch(variant.name, _GAMES, 0, encoder=run.encoding, **variant.options)
    batch.reset()
    parts = []
    for _ in range(_STEPS):
        parts.append(batch.decisions())
        batch.step(batch.random_actions())
    seen = Decisions.joined(parts)
    # Training skips forced picks, which are the smallest.
    seen = seen.take(np.flatnonzero(seen.counts > 1))
    summaries = seen.summaries.values() if isinstance(seen.summaries, dict) else [seen.summaries]
    stored = sum(each.nbytes for each in (*summaries, seen.candidates, seen.actions)) / len(seen)
    stored += 4 * model.memory_size + _BOOKKEEPING
    if isinstance(model, UsersModel):
        # The difference leaves out what does not grow with the rows, such as the weights.
        activations = (_saved_bytes(model, seen, 16) - _saved_bytes(model, seen, 8)) / 8
    else:
        columns = 0 if seen.candidates.shape[1] else len(run.game.actions)
        activations = 4 * (2 * config.trunk + seen.counts.mean() * (1.5 * config.scorer + columns))
    env = batch.raw_states().itemsize + 4 * run.game.players * model.memory_size
    # A rollout is held in pieces and joined, while the last one is still there.
    rollouts = 3 * config.batch_size * stored
    update = min(config.minibatch_size, config.batch_size) * (stored + activations)
    return int(config.envs * env + rollouts + update * next(model.parameters()).is_cpu)


def _saved_bytes(model: UsersModel, seen: Decisions, rows: int) -> int:
    """What a forward pass keeps for the backward one."""
    sizes = []
    memory = model.tensor(np.zeros((rows, model.memory_size), np.float32))

    def note(tensor: torch.Tensor) -> torch.Tensor:
        sizes.append(tensor.numel() * tensor.element_size())
        return tensor.detach()

    noting = saved_tensors_hooks(note, lambda each: each)
    with seeded(0, memory.device), evaluating(model), torch.enable_grad(), noting:
        model(seen.part(0, rows), memory)
    return sum(sizes)
