"""A user's own torch module: how it is built, called and played. Torch is imported only then."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from matrio_env.baselines.network.layers import Tensors
from matrio_env.baselines.network.policy import with_true_values
from matrio_env.baselines.network.weights import Weights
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
ROWS_TRIED = 7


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
    batch = trial_games(encoding)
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
    check_state(module, name)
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
    import torch

    # A copy, since a module may change its inputs in place.
    copied = partial(torch.tensor, device=memory.device)
    if isinstance(observation, dict):
        inputs: Any = {key: copied(part) for key, part in observation.items()}
    else:
        inputs = copied(observation)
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


def trial_games(encoding: Encoding, rows: int = ROWS_TRIED) -> GameBatch:
    variant = encoding.variant
    return GameBatch(variant.name, rows, 0, encoder=encoding, **variant.options)


@contextmanager
def refusing(problem: str) -> Iterator[None]:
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
    with refusing(expected), evaluating(module):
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


def check_state(module: "nn.Module", name: str) -> None:
    import torch

    with refusing(f"{name} cannot give its state_dict"):
        state = module.state_dict()
    for key, part in state.items():
        if not torch.is_tensor(part):
            raise InputError(f"A weights file holds only tensors, and {name}'s {key} is not one.")
        if torch.nn.parameter.is_lazy(part):
            raise InputError(f"{name}'s {key} is lazy, and playing does not give it a shape.")
        with refusing(f"A weights file cannot hold {name}'s {key}, which is {part.dtype}"):
            safetensors.numpy.load(safetensors.numpy.save({key: part.numpy(force=True).copy()}))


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
