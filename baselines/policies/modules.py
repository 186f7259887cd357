"""A user's own torch module: how it is built, called and played. Torch is imported only then."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from matrio_env.baselines.network.policy import with_true_values
from matrio_env.baselines.network.weights import Tensors, Weights
from matrio_env.baselines.policies.base import MAX_MEMORY_SIZE
from matrio_env.baselines.policies.imports import imported, is_attribute
from matrio_env.baselines.policies.models import ScoringPolicy, evaluating, shape_of
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief, import_extra, whole_number
from matrio_env.encoders import Encoding, Observation
from matrio_env.envs.batch import GameBatch
from matrio_env.games import find_game

if TYPE_CHECKING:
    from torch import Tensor, device, nn

Network = str | Callable[..., Any]
"""A module's class, or its name as `module:Class`."""
PREFIX = "module."
"""In a file, it sets the module's own names apart from a checkpoint's."""
# Unlike the size of any axis that a module is likely to confuse with it.
_ROWS_TRIED = 7


def name_of(network: Network) -> str:
    if isinstance(network, str):
        return network
    return f"{network.__module__}:{getattr(network, '__qualname__', type(network).__name__)}"


def build(
    network: Network, encoding: Encoding, arguments: dict[str, Any], seed: int
) -> "nn.Module":
    """The module, once it has given outputs of the right shapes for a few real decisions."""
    torch, name = import_extra("torch", "train"), name_of(network)
    maker = imported(network) if isinstance(network, str) and is_attribute(network) else network
    if not callable(maker):
        raise InputError(f"The network must be a class, named as module:Class, not {brief(name)}.")
    batch = _trial_games(encoding)
    with seeded(seed, torch.device("cpu")):
        try:
            module = maker(batch.observation_space, batch.action_space, **copy.deepcopy(arguments))
        except Exception as error:
            raise InputError(
                f"{name}(observation_space, action_space) failed: {type(error).__name__}: {error}"
            ) from error
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"{name} must be a torch.nn.Module, not {brief(module)}.")
        _try_out(module, name, batch)
    _check_state(module, name)
    built: nn.Module = module
    return built


@contextmanager
def seeded(seed: int, place: "device") -> Iterator[None]:
    """Seeds torch's generators for the CPU and for that device, and puts them back afterwards."""
    import torch

    is_cpu = place.type == "cpu"
    others = [] if is_cpu else range(torch.get_device_module(place).device_count())
    with torch.random.fork_rng(others, device_type=place.type):
        if is_cpu:
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        yield


def memory_size_of(module: "nn.Module") -> int:
    return whole_number("memory_size", getattr(module, "memory_size", 0), 0, MAX_MEMORY_SIZE)


def call(
    module: "nn.Module", observation: Observation, memory: "Tensor"
) -> tuple["Tensor", "Tensor", "Tensor"]:
    """(N, actions) logits, (N,) values and the next memory, which may have no columns."""
    logits, values, *rest = _outputs(module, observation, memory)
    return logits, values.reshape(-1), rest[0] if rest else memory


def _outputs(module: "nn.Module", observation: Observation, memory: "Tensor") -> Any:
    if isinstance(observation, dict):
        inputs: Any = {key: _beside(memory, part) for key, part in observation.items()}
    else:
        inputs = _beside(memory, observation)
    with _allowing_one_row(module, len(memory)):
        return module(inputs, memory.clone()) if memory.shape[1] else module(inputs)


@contextmanager
def _allowing_one_row(module: "nn.Module", rows: int) -> Iterator[None]:
    """One row has no variance, so batch norm uses its running statistics for it."""
    from torch.nn.modules.batchnorm import _BatchNorm

    layers = module.modules() if rows == 1 else ()
    norms = [each for each in layers if isinstance(each, _BatchNorm) and each.training]
    try:
        for each in norms:
            each.training = False
        yield
    finally:
        for each in norms:
            each.training = True


def _beside(other: "Tensor", array: np.ndarray) -> "Tensor":
    import torch

    # A copy, since a module may change its inputs in place.
    return torch.tensor(array, device=other.device)


def _trial_games(encoding: Encoding, rows: int = _ROWS_TRIED) -> GameBatch:
    variant = encoding.variant
    return GameBatch(variant.name, rows, 0, encoder=encoding, **variant.options)


@contextmanager
def _refusing(problem: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem}. It raised {type(error).__name__}: {error}") from error


def _try_out(module: "nn.Module", name: str, batch: GameBatch) -> None:
    import torch

    rows, size, step = len(batch), memory_size_of(module), batch.reset()
    wanted = [step.action_mask.shape, (rows,), *[(rows, size)] * bool(size)]
    parts = zip(("logits", "values", "memory"), wanted, strict=False)
    expected = (
        f"Given {rows} observations of shape {shape_of(batch.observation_space)}"
        + (f" and a memory of shape {(rows, size)}" if size else "")
        + f", {name}.forward must return "
        + ", ".join(f"{part} {shape}" for part, shape in parts)
    )
    with _refusing(expected), evaluating(module):
        outputs = _outputs(module.cpu(), step.observation, torch.zeros(rows, size))
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    found = [
        tuple(each.shape) if torch.is_tensor(each) else type(each).__name__ for each in outputs
    ]
    if found not in (wanted, [wanted[0], (rows, 1), *wanted[2:]]):
        raise InputError(f"{expected}. It returned {', '.join(map(str, found)) or 'nothing'}.")
    used = [outputs[0][torch.as_tensor(step.action_mask == 1)], *outputs[1:]]
    if not all(each.dtype == torch.float32 and each.isfinite().all() for each in used):
        raise InputError(f"{expected}, as finite float32 numbers. It returned others.")


def _check_state(module: "nn.Module", name: str) -> None:
    import torch

    with _refusing(f"{name} cannot give its state_dict"):
        state = module.state_dict()
    for key, part in state.items():
        if not torch.is_tensor(part):
            raise InputError(f"A weights file holds only tensors, and {name}'s {key} is not one.")
        if torch.nn.parameter.is_lazy(part):
            raise InputError(f"{name}'s {key} is lazy, and playing does not give it a shape.")
        with _refusing(f"A weights file cannot hold {name}'s {key}, which is {part.dtype}"):
            safetensors.numpy.load(safetensors.numpy.save({key: part.numpy(force=True).copy()}))


def check_training(
    module: "nn.Module", twin: "nn.Module", encoding: Encoding, place: "device"
) -> None:
    """Refuse a module that training would fail on. `twin`, built from another seed, is used up."""
    import torch

    name, size = name_of(type(module)), memory_size_of(module)
    learned = {key: each for key, each in module.named_parameters() if each.requires_grad}
    if not learned:
        raise InputError(f"{name} has no parameters to train.")
    for key, each in learned.items():
        if each.dtype not in (torch.float32, torch.float64):
            raise InputError(f"{name}'s {key} is {each.dtype}. Adam needs float32 or float64.")
    if set(learned.values()) & set(twin.parameters()):
        raise InputError(f"Each {name} that is made needs parameters of its own, for snapshots.")
    steps = {rows: _trial_games(encoding, rows).reset() for rows in (_ROWS_TRIED, 1)}

    def outputs(network: "nn.Module", memory: "Tensor") -> list["Tensor"]:
        step = steps[len(memory)]
        logits, values, after = call(network, step.observation, memory)
        shapes = (step.action_mask.shape, (len(memory),), memory.shape)
        if (logits.shape, values.shape, after.shape) != shapes:
            raise ValueError(f"its logits are {tuple(logits.shape)}, and values {len(values)}")
        if not logits.dtype == values.dtype == torch.float32:
            raise ValueError("its outputs are not float32")
        return [logits[_beside(memory, step.action_mask == 1)], values, after]

    def played(network: "nn.Module", rows: int) -> "Tensor":
        with seeded(0, torch.device("cpu")), evaluating(network):
            return torch.cat([each.flatten() for each in outputs(network, torch.zeros(rows, size))])

    with _refusing(f"{name} cannot load its own state_dict"):
        twin.load_state_dict(module.state_dict())
    with _refusing(f"{name} fails on a single observation"):
        played(twin, 1)
    if not torch.allclose(played(module, _ROWS_TRIED), played(twin, _ROWS_TRIED), atol=1e-5):
        raise InputError(
            f"Another {name} with the same state_dict gives other outputs, so saved weights would "
            "not play as they were trained. Keep what it draws at random in persistent buffers."
        )
    with _refusing(f"{name} fails in a training step on {place}"), seeded(0, place):
        twin.to(place)
        # Twice, since a module may wrongly keep a part of the last graph.
        for _ in range(2):
            memory, losses = torch.zeros(_ROWS_TRIED, size, device=place), []
            for rows in (_ROWS_TRIED, _ROWS_TRIED, 1) if size else (_ROWS_TRIED,):
                logits, values, memory = outputs(twin, memory[:rows])
                losses.append(logits.mean() + values.mean())
            torch.autograd.backward(torch.stack(losses).sum())
        for key, each in twin.named_parameters():
            if each.grad is not None and not each.grad.to_dense().isfinite().all():
                raise ValueError(f"the gradient of {key} is not finite")
    _check_state(twin, name)
    with _refusing(f"{name}'s state_dict changes its form in training"):
        twin.load_state_dict(module.state_dict())


def load_tensors(module: "nn.Module", tensors: Tensors) -> None:
    import torch

    own = {
        n.removeprefix(PREFIX): torch.tensor(t) for n, t in tensors.items() if n.startswith(PREFIX)
    }
    try:
        module.load_state_dict(own)
    except RuntimeError as error:
        raise InputError(f"The weights do not fit {type(module).__name__}. {error}") from None


class ModulePolicy(ScoringPolicy):
    """Plays weights that `matrio train --network` saved. A file never chooses what is imported."""

    def __init__(
        self,
        weights: Weights,
        game: str,
        seed: int | None = None,
        mode: str = "sample",
        network: Network | None = None,
    ) -> None:
        if network is None:
            raise InputError(
                f"These weights are for the class {brief(weights.network)}. If you trust that "
                "code, name it after the file: FILE,network=module:Class."
            )
        encoding = weights.encoding(find_game(game))
        arguments = weights.config.get("network_options")
        module = build(network, encoding, arguments if isinstance(arguments, dict) else {}, 0)
        super().__init__(
            None, game, "network", encoder=weights.encoder, mode=mode, seed=seed, network=module
        )
        self.memory_size, self._space = memory_size_of(module), encoding.space
        self.weights = weights

    @property
    def weights(self) -> Weights:
        return self._saved

    @weights.setter
    def weights(self, weights: Weights) -> None:
        load_tensors(self._network, weights.tensors)
        self._saved, self.values_are_wins = weights, weights.values_are_wins

    def scores(self, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
        import torch

        self._require(self._space, turns)
        outputs = call(self._network, turns.observation, torch.tensor(turns.memory))
        logits, values, memory = (each.numpy(force=True) for each in outputs)
        # Training skips picks with one legal action, so they leave the memory as it was.
        is_choice = turns.action_mask.sum(axis=1, keepdims=True) > 1
        turns.memory = np.where(is_choice, memory, turns.memory)
        return logits, values

    def weigh(self, turns: Turns) -> Opinion:
        return with_true_values(super().weigh(turns), turns, self.weights)
