"""Everything that a training run must remember, and its checkpoint file."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from matrio_env.baselines.features import TRAINING_SETTINGS, features_of
from matrio_env.baselines.policies.network import NetworkPolicy, pretrained_file
from matrio_env.baselines.policies.weights import Tensors, Weights
from matrio_env.baselines.training.config import TrainConfig, checked_config
from matrio_env.baselines.training.model import Model
from matrio_env.core.errors import InputError
from matrio_env.core.game import Game

CHECKPOINT, POLICY = "checkpoint.safetensors", "policy.safetensors"
_FIXED_ON_RESUME = ("trunk", "scorer", "past_selves", "shaping")
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def _device(name: str) -> torch.device:
    try:
        return torch.empty(1, device=name).cpu().new_empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The setting 'device' is {name!r}, which fails here: {reason}") from None


def _refuse_changes(fixed: dict[str, Any], settings: dict[str, Any]) -> None:
    for key, value in fixed.items():
        if settings.get(key, value) != value:
            raise InputError(f"The setting {key!r} cannot change: the saved weights have {value}.")


class Run:
    def __init__(self, game: Game, config: TrainConfig, command: str) -> None:
        self.game, self.config, self.command = game, config, command
        self.model = Model(features_of(game), config.trunk, config.scorer, config.seed)
        self.model.to(_device(config.device))
        self.optimizer = torch.optim.Adam(self.model.parameters(), eps=1e-6)
        self.past = [
            NetworkPolicy(Weights(self.model.to_numpy(), {}), game.id)
            for _ in range(config.past_selves)
        ]
        self.iterations = self.steps = 0
        self.seconds = 0.0
        self.history: list[dict[str, float]] = []

    @classmethod
    def open(
        cls, game: Game, folder: Path, settings: dict[str, Any], command: str, *, resume: bool
    ) -> "Run":
        if settings.get("steps") and "minutes" in settings:
            raise InputError("Give the setting 'minutes' or 'steps', not both.")
        if resume:
            return cls._resume(
                game, folder, {"steps": 0} | settings if "minutes" in settings else settings
            )
        if (folder / CHECKPOINT).exists():
            raise InputError(f"{folder} already holds a run. Resume it, or choose another folder.")
        if (folder / POLICY).exists():
            raise InputError(
                f"{folder} holds weights, which a new run would replace. Choose another folder, "
                "and use start_from to go on from them."
            )
        suited = TRAINING_SETTINGS.get(game.id, {})
        config = checked_config(suited | settings)
        if not config.start_from:
            return cls(game, config, command)
        is_shipped = config.start_from == "pretrained"
        start = Weights.load(pretrained_file(game.id) if is_shipped else config.start_from, game)
        scorer, trunk = start.tensors["context.weight"].shape
        inherited = {"trunk": trunk, "scorer": scorer, "shaping": start.shaping}
        _refuse_changes(inherited, settings)
        run = cls(
            game, checked_config(suited | {"imitation_steps": 0} | inherited | settings), command
        )
        run.model.take_on(start.tensors)
        for past in run.past:
            past.weights = start
        return run

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.config.steps:
            return self.steps / self.config.steps
        return self.seconds / (60 * self.config.minutes)

    def weights(self) -> Weights:
        about = {"config": self.config.model_dump(), "command": self.command}
        return Weights(
            self.model.to_numpy(), about | {"steps": self.steps, "seconds": self.seconds}
        )

    def take_snapshot(self) -> None:
        """The oldest past self becomes the present one."""
        self.latest_snapshot.weights = self.weights()

    @property
    def latest_snapshot(self) -> NetworkPolicy:
        return self.past[self.iterations // self.config.snapshot_every % len(self.past)]

    def save(self, folder: Path) -> None:
        weights = self.weights()
        tensors = dict(weights.tensors)
        for index, past in enumerate(self.past):
            tensors |= {
                f"past{index}.{name}": past.weights.tensors[name] for name in weights.tensors
            }
        for name, parameter in self.model.named_parameters():
            for moment, value in self.optimizer.state[parameter].items():
                tensors[f"{moment}.{name}"] = value.cpu().numpy()
        about = weights.about | {"iterations": self.iterations, "history": self.history}
        Weights(tensors, about).save(folder / CHECKPOINT, self.game)
        weights.save(folder / POLICY, self.game)

    @classmethod
    def _resume(cls, game: Game, folder: Path, changes: dict[str, Any]) -> "Run":
        path = folder / CHECKPOINT
        if not path.exists():
            raise InputError(f"There is nothing to resume: {path} does not exist.")
        saved = Weights.load(path, game)
        try:
            run = cls._restored(game, saved, changes)
        except (KeyError, TypeError, RuntimeError, AttributeError) as error:
            raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
        for index in range(len(run.past)):
            saved.check_network(features_of(game), path, f"past{index}.")
        return run

    @classmethod
    def _restored(cls, game: Game, saved: Weights, changes: dict[str, Any]) -> "Run":
        about = saved.about
        _refuse_changes({key: about["config"][key] for key in _FIXED_ON_RESUME}, changes)
        run = cls(game, checked_config(about["config"] | changes), about["command"])
        run.model.take_on(saved.tensors)
        run.iterations, run.steps = about["iterations"] + 0, about["steps"] + 0
        run.seconds, run.history = about["seconds"] + 0.0, [dict(row) for row in about["history"]]
        for index, past in enumerate(run.past):
            past.weights = Weights(_under(saved.tensors, f"past{index}."), {})
        for name, parameter in run.model.named_parameters():
            run.optimizer.state[parameter] = {
                moment: torch.tensor(np.asarray(saved.tensors[f"{moment}.{name}"])).to(
                    "cpu" if moment == "step" else parameter.device
                )
                for moment in _MOMENTS
            }
        return run


def _under(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
