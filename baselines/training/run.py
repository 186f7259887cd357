"""Everything that a training run must remember, and its checkpoint file."""

import copy
from pathlib import Path
from typing import Any

import torch

from matrio_env.baselines.policies import modules
from matrio_env.baselines.policies.modules import ModulePolicy, Network
from matrio_env.baselines.policies.network import NetworkPolicy
from matrio_env.baselines.policies.weights import MAX_BYTES, Tensors, Weights
from matrio_env.baselines.run_folders import CHECKPOINT, POLICY
from matrio_env.baselines.training.config import TrainConfig, checked_config
from matrio_env.baselines.training.model import Model, OwnModel, UsersModel
from matrio_env.baselines.training.optimizer import AXES, MOMENTS, is_rotated, optimizer_for
from matrio_env.core.errors import InputError
from matrio_env.core.game import Game
from matrio_env.encoders import Encoding
from matrio_env.variant import Variant

_LIVE = "live."


class Run:
    """`model` is what learns. `average` trails it, and is what is rated, saved and played."""

    def __init__(
        self, game: Game, config: TrainConfig, command: str, network: Network | None = None
    ) -> None:
        self.game, self.config, self.command, self._network = game, config, command, network
        self.encoding = Encoding(config.encoder, Variant(game.id, config.options))
        self.model: Model
        if network:
            module = modules.build(network, self.encoding, config.network_options, config.seed)
            self.model = UsersModel(module, self.encoding)
            if not any(each.requires_grad for each in module.parameters()):
                raise InputError(f"{config.network} has no parameters to train.")
        else:
            self.model = OwnModel(
                self.encoding, config.trunk, config.scorer, config.seed, config.threads
            )
        # A checkpoint holds the weights, their average, Adam's two moments and the past selves.
        size = (4 + config.past_selves) * sum(t.nbytes for t in self.model.state_dict().values())
        if config.optimizer == "soap":
            size += sum(8 * t.shape[1] ** 2 for t in self.model.parameters() if is_rotated(t))
        if size > 0.99 * MAX_BYTES:
            raise InputError(
                f"A checkpoint would take {size >> 20} MB, and at most {MAX_BYTES >> 20} MB can be "
                "read back. Use a smaller network, or fewer 'past_selves'."
            )
        self.average = copy.deepcopy(self.model) if config.averaging > 1 else self.model
        self.optimizer = optimizer_for(config.optimizer, self.model.parameters())
        self.iterations = self.steps = 0
        self.seconds = 0.0
        self.history: list[dict[str, float]] = []
        self.past = [self.policy() for _ in range(config.past_selves)]

    def start_from(self, weights: Weights) -> None:
        for model in (self.model, self.average):
            model.take_on(weights.widened(self.game).tensors)
        for past in self.past:
            past.weights = self.weights()

    def move_to(self, device: torch.device) -> None:
        self.model.to(device)
        self.average.to(device)
        # Loading a state puts it where its parameters are.
        self.optimizer.load_state_dict(self.optimizer.state_dict())

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.config.steps:
            return self.steps / self.config.steps
        return self.seconds / (60 * self.config.minutes)

    def count_iteration(self, steps: int, seconds: float, *, imitated: bool) -> None:
        self.iterations, self.steps, self.seconds = self.iterations + 1, self.steps + steps, seconds
        if self.average is not self.model:
            # Early weights are soon out of date, so the average reaches back a quarter at most.
            share = 1 / max(1 if imitated else min(self.config.averaging, self.iterations / 4), 1)
            live = self.model.state_dict()
            for name, mean in self.average.state_dict().items():
                mean.copy_(mean.lerp(live[name], share) if mean.is_floating_point() else live[name])
        rounds, rest = divmod(self.iterations, self.config.snapshot_every)
        if not rest:
            self.past[rounds % len(self.past)].weights = self.weights()

    def weights(self) -> Weights:
        about = {"encoder": self.config.encoder, "config": self.config.model_dump()}
        spent = {"command": self.command, "steps": self.steps, "seconds": self.seconds}
        return Weights(self.average.to_numpy(), about | spent)

    def policy(self, mode: str = "sample") -> NetworkPolicy | ModulePolicy:
        if self._network:
            return ModulePolicy(self.weights(), self.game.id, mode=mode, network=self._network)
        return NetworkPolicy(self.weights(), self.game.id, mode=mode)

    def checkpoint(self) -> Weights:
        weights = self.weights()
        tensors = dict(weights.tensors)
        for index, past in enumerate(self.past):
            tensors |= _prefixed(past.weights.tensors, f"past{index}.")
        if self.average is not self.model:
            tensors |= _prefixed(self.model.to_numpy(), _LIVE)
        for name, parameter in self.model.named_parameters():
            for moment, value in self.optimizer.state.get(parameter, {}).items():
                tensors[f"{moment}.{name}"] = value.numpy(force=True).copy()
        return Weights(
            tensors, weights.about | {"iterations": self.iterations, "history": self.history}
        )

    def save(self, folder: Path) -> None:
        self.checkpoint().save(folder / CHECKPOINT, self.game)
        self.weights().save(folder / POLICY, self.game)

    @classmethod
    def restored(
        cls, game: Game, saved: Weights, changes: dict[str, Any], network: Network | None
    ) -> "Run":
        about, tensors = saved.about, saved.widened(game).tensors
        config = checked_config(about["config"] | {"encoder": saved.encoder} | changes)
        run = cls(game, config, about["command"], network)
        run.iterations, run.steps = about["iterations"] + 0, about["steps"] + 0
        run.seconds, run.history = about["seconds"] + 0.0, [dict(row) for row in about["history"]]
        run.average.take_on(tensors)
        run.model.take_on(_under(tensors, _LIVE) or tensors)
        for index, past in enumerate(run.past):
            past.weights = Weights(_under(tensors, f"past{index}."), past.weights.about)
        for name, parameter in run.model.named_parameters():
            # A parameter has no moments until it has had a gradient.
            if f"step.{name}" in tensors:
                wanted = dict(zip(MOMENTS, [(), parameter.shape, parameter.shape], strict=True))
                if f"basis.{name}" in tensors:
                    wanted |= dict.fromkeys(AXES, parameter.shape[1:] * 2)
                state = {each: torch.tensor(tensors[f"{each}.{name}"]) for each in wanted}
                if {each: part.shape for each, part in state.items()} != wanted:
                    raise RuntimeError(f"Adam's moments do not fit {name}.")
                run.optimizer.state[parameter] = {
                    each: part.float() for each, part in state.items()
                }
        return run


def _prefixed(tensors: Tensors, prefix: str) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _under(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
