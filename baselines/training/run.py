"""Everything that a training run must remember, and its checkpoint file."""

from pathlib import Path
from typing import Any

import torch

from matrio_env.baselines.arena.run_folders import BEST, CHECKPOINT, POLICY
from matrio_env.baselines.network.layers import Tensors
from matrio_env.baselines.network.policy import NetworkPolicy
from matrio_env.baselines.network.weights import MAX_BYTES, Weights
from matrio_env.baselines.policies import modules
from matrio_env.baselines.policies.modules import ModulePolicy, Network
from matrio_env.baselines.training.config import TrainConfig, checked_config
from matrio_env.baselines.training.fingerprints import Fingerprint, of_play
from matrio_env.baselines.training.model import Model, OwnModel, UsersModel
from matrio_env.baselines.training.optimizer import AXES, MOMENTS, is_rotated, optimizer_for
from matrio_env.core.errors import InputError
from matrio_env.core.game import Game
from matrio_env.encoders import encoding_of
from matrio_env.games.variant import Variant

_LIVE = "live."


class Run:
    """The optimiser steps `model`. Its moving `average` is what is rated, saved and played."""

    def __init__(
        self, game: Game, config: TrainConfig, command: str, network: Network | None = None
    ) -> None:
        self.game, self.config, self.command, self._network = game, config, command, network
        self.encoding = encoding_of(config.encoder, Variant(game.id, config.options))
        self.model = self._new_model()
        # A checkpoint holds the weights, their average, Adam's two moments and the past selves.
        size = (4 + config.past_selves) * sum(t.nbytes for t in self.model.state_dict().values())
        if config.optimizer == "soap":
            size += sum(8 * t.shape[1] ** 2 for t in self.model.parameters() if is_rotated(t))
        if size > 0.99 * MAX_BYTES:
            raise InputError(
                f"A checkpoint would take {size >> 20} MB, and at most {MAX_BYTES >> 20} MB can be "
                "read back. Use a smaller network, or fewer 'past_selves'."
            )
        self.average = self._new_model() if config.averaging > 1 else self.model
        is_fused = not network and config.device == "cpu"
        self.optimizer = optimizer_for(
            config.optimizer, self.model.parameters(), momentum=config.momentum, fused=is_fused
        )
        self.iterations = self.steps = 0
        self.seconds = 0.0
        self.history: list[dict[str, float]] = []
        self.earlier: list[dict[str, Any]] = []
        """For each resume that changed settings: its `steps`, and their `config` until then."""
        self.target = ""
        """The policy that `exploit` responds to."""
        self.fingerprints: dict[str, Fingerprint] = {}
        self.average.load_numpy(self.model.to_numpy())
        self.past = [self.policy() for _ in range(config.past_selves)]

    def _new_model(self) -> Model:
        config = self.config
        if self._network:
            return UsersModel(self.new_module(config.seed), self.encoding)
        return OwnModel(self.encoding, config.trunk, config.scorer, config.seed)

    def new_module(self, seed: int) -> torch.nn.Module:
        assert self._network
        return modules.build(self._network, self.encoding, self.config.network_options, seed)

    def start_from(self, weights: Weights) -> None:
        for model in (self.model, self.average):
            model.load_numpy(weights.current_tensors(self.game))
        for past in self.past:
            past.weights = self.weights()

    def move_to(self, device: torch.device) -> None:
        self.model.to(device)
        self.average.to(device)
        # Loading a state puts it where its parameters are.
        self.optimizer.load_state_dict(self.optimizer.state_dict())

    @property
    def budget_spent(self) -> float:
        """As a fraction: training stops at 1."""
        return self.budget_spent_under(self.config)

    def budget_spent_under(self, config: TrainConfig) -> float:
        return self.steps / config.steps if config.steps else self.seconds / (60 * config.minutes)

    def finish_iteration(self, steps: int, seconds: float, *, imitated: bool) -> None:
        """Count it, update the moving average, and when it is due, snapshot a past self."""
        self.iterations, self.steps, self.seconds = self.iterations + 1, self.steps + steps, seconds
        if self.average is not self.model:
            # Early weights are soon out of date, so the average reaches back a quarter at most.
            share = 1 / max(1 if imitated else min(self.config.averaging, self.iterations / 4), 1)
            live, means = self.model.state_dict(), self.average.state_dict()
            # All are found before any is stored, since tied weights appear under two names.
            moved = {name: _towards(mean, live[name], share) for name, mean in means.items()}
            self.average.load_state_dict(moved)
        rounds, rest = divmod(self.iterations, self.config.snapshot_every)
        if not rest:
            self.past[rounds % len(self.past)].weights = self.weights()

    def weights(self) -> Weights:
        about = {"encoder": self.config.encoder, "config": self.config.model_dump()}
        spent = {"command": self.command, "steps": self.steps, "seconds": self.seconds}
        return Weights(self.average.to_numpy(), about | spent | {"earlier": self.earlier})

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
        about = {"iterations": self.iterations, "history": self.history, "target": self.target}
        return Weights(tensors, weights.about | about | {"fingerprints": self.fingerprints})

    def save(self, folder: Path, *, is_best: bool = False) -> None:
        """The checkpoint comes first, since a resumed run can make every other file from it."""
        if self._network:
            played = of_play(self.policy(), self.encoding.variant, self.config.network)
            self.fingerprints["network"] = played
        checkpoint = self.checkpoint()
        checkpoint.save(folder / CHECKPOINT, self.game)
        if is_best:
            checkpoint.save(folder / BEST, self.game)
        self.weights().save(folder / POLICY, self.game)

    @classmethod
    def restored(
        cls, game: Game, saved: Weights, changes: dict[str, Any], network: Network | None
    ) -> "Run":
        about, tensors = saved.about, saved.current_tensors(game)
        config = checked_config(about["config"] | {"encoder": saved.encoder} | changes)
        run = cls(game, config, about["command"], network)
        run.iterations, run.steps = about["iterations"] + 0, about["steps"] + 0
        run.seconds, run.history = about["seconds"] + 0.0, [dict(row) for row in about["history"]]
        run.earlier, run.target = list(about.get("earlier", [])), about.get("target", "")
        run.fingerprints = dict(about.get("fingerprints", {}))
        run.average.load_numpy(tensors)
        run.model.load_numpy(_under(tensors, _LIVE) or tensors)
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
                    each: part.float() if each == "step" else part.to(parameter.dtype)
                    for each, part in state.items()
                }
        return run


def _towards(mean: torch.Tensor, live: torch.Tensor, share: float) -> torch.Tensor:
    """Counters and a mask's infinities have no average, so they are copied."""
    if not mean.is_floating_point():
        return live.clone()
    moved = mean.lerp(live, share)
    return moved.where(moved.isfinite(), live)


def _prefixed(tensors: Tensors, prefix: str) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _under(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
