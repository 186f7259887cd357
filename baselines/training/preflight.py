"""Refusing a module or sizes that training would fail on, before any time is spent on them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from matrio_env.baselines.policies.models import evaluating
from matrio_env.baselines.policies.modules import (
    ROWS_TRIED,
    call,
    check_state,
    memory_size_of,
    name_of,
    refusing,
    seeded,
    trial_games,
)
from matrio_env.baselines.training.model import UsersModel
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions
from matrio_env.envs.batch import GameBatch

_GAMES, _STEPS = 4, 64
# A decision's action, probability, value, advantage and their like.
_BOOKKEEPING = 200
_ADVICE = "Lower 'batch_size', 'minibatch_size' or 'envs'."


def check_trainable(run: Run, device: torch.device) -> None:
    if isinstance(run.model, UsersModel):
        _check_module(run.model.module, run.new_module(run.config.seed + 1), run.encoding, device)


def _check_module(
    module: nn.Module, twin: nn.Module, encoding: Encoding, place: torch.device
) -> None:
    """Refuse a module that training would fail on. `twin`, built from another seed, is used up."""
    name, size = name_of(type(module)), memory_size_of(module)
    learned = {key: each for key, each in module.named_parameters() if each.requires_grad}
    if not learned:
        raise InputError(f"{name} has no parameters to train.")
    for key, each in learned.items():
        if each.dtype not in (torch.float32, torch.float64):
            raise InputError(f"{name}'s {key} is {each.dtype}. Adam needs float32 or float64.")
    if set(learned.values()) & set(twin.parameters()):
        raise InputError(f"Each {name} that is made needs parameters of its own, for snapshots.")
    steps = {rows: trial_games(encoding, rows).reset() for rows in (ROWS_TRIED, 1)}

    def outputs(network: nn.Module, memory: Tensor) -> list[Tensor]:
        step = steps[len(memory)]
        logits, values, after = call(network, step.observation, memory)
        shapes = (step.action_mask.shape, (len(memory),), memory.shape)
        if (logits.shape, values.shape, after.shape) != shapes:
            raise ValueError(f"its logits are {tuple(logits.shape)}, and values {len(values)}")
        if not logits.dtype == values.dtype == torch.float32:
            raise ValueError("its outputs are not float32")
        return [logits[torch.tensor(step.action_mask == 1).to(memory.device)], values, after]

    def played(network: nn.Module, rows: int) -> Tensor:
        with seeded(0, torch.device("cpu")), evaluating(network):
            return torch.cat([each.flatten() for each in outputs(network, torch.zeros(rows, size))])

    with refusing(f"{name} cannot load its own state_dict"):
        twin.load_state_dict(module.state_dict())
    with refusing(f"{name} fails on a single observation"):
        played(twin, 1)
    if not torch.allclose(played(module, ROWS_TRIED), played(twin, ROWS_TRIED), atol=1e-5):
        raise InputError(
            f"Another {name} with the same state_dict gives other outputs, so saved weights would "
            "not play as they were trained. Keep what it draws at random in persistent buffers."
        )
    with refusing(f"{name} fails in a training step on {place}"), seeded(0, place):
        twin.to(place)
        # Twice, since a module may wrongly keep a part of the last graph.
        for _ in range(2):
            memory, losses = torch.zeros(ROWS_TRIED, size, device=place), []
            for rows in (ROWS_TRIED, ROWS_TRIED, 1) if size else (ROWS_TRIED,):
                logits, values, memory = outputs(twin, memory[:rows])
                losses.append(logits.mean() + values.mean())
            torch.autograd.backward(torch.stack(losses).sum())
        for key, each in twin.named_parameters():
            if each.grad is not None and not each.grad.to_dense().isfinite().all():
                raise ValueError(f"the gradient of {key} is not finite")
    check_state(twin, name)
    with refusing(f"{name}'s state_dict changes its form in training"):
        twin.load_state_dict(module.state_dict())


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
        # Each hidden layer's outputs, and as much again for their gradients.
        activations = 4 * (4 * config.trunk + seen.counts.mean() * (3 * config.scorer + columns))
    env = batch.raw_states().itemsize + 4 * (run.game.players + 1) * model.memory_size
    # A rollout is held in pieces and joined, while the last one is still there.
    rollouts = 3 * config.batch_size * stored
    update = min(config.minibatch_size, config.batch_size) * (stored + activations)
    return int(config.envs * env + rollouts + update * (model.device.type == "cpu"))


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
