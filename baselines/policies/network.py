"""A trained network as a policy, in NumPy alone. `training.model` is the same network in torch."""

from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.features import features_of
from matrio_env.baselines.features.decisions import Decisions
from matrio_env.baselines.policies.base import WeighingPolicy
from matrio_env.baselines.policies.turns import Opinion, Turns
from matrio_env.baselines.policies.weights import Tensors, Weights
from matrio_env.baselines.shaping import potentials_of
from matrio_env.compiler.record import Array
from matrio_env.core.errors import InputError
from matrio_env.formats.documents import digest
from matrio_env.games import find_game

__all__ = ["NetworkPolicy"]

_PRETRAINED = Path(__file__).parent.with_name("pretrained")


def has_pretrained(game: str) -> bool:
    return (_PRETRAINED / f"{find_game(game).id}.safetensors").is_file()


def pretrained_file(game: str) -> Path:
    if not has_pretrained(game):
        raise InputError(f"The game {game} has no pretrained agent. Make one with `matrio train`.")
    return _PRETRAINED / f"{find_game(game).id}.safetensors"


def forward(tensors: Tensors, decisions: Decisions) -> tuple[Array, Array]:
    """(M,) scores of the candidates, and (N,) values of the decisions."""

    def linear(layer: str, inputs: Array) -> Array:
        outputs: Array = inputs @ tensors[f"{layer}.weight"].T + tensors[f"{layer}.bias"]
        return outputs

    def relu(inputs: Array) -> Array:
        return np.maximum(inputs, 0, out=inputs)

    trunk = relu(linear("trunk_out", relu(linear("trunk_in", decisions.summaries))))
    context = linear("context", trunk)[decisions.owners]
    hidden = relu(linear("scorer_in", decisions.candidates) + context)
    return linear("score", relu(linear("scorer_out", hidden)))[:, 0], linear("value", trunk)[:, 0]


class NetworkPolicy(WeighingPolicy):
    needs_warm_up = True

    def __init__(
        self,
        weights: Weights,
        game: str,
        seed: int | None = None,
        mode: str = "sample",
    ) -> None:
        super().__init__(game, seed, "network", mode)
        self.weights = weights
        self._features = features_of(find_game(game))
        self._action_count = len(find_game(game).actions)

    @property
    def settings(self) -> dict[str, Any]:
        tensors = sorted(self.weights.tensors.items())
        return super().settings | {"weights": digest([part.tobytes() for _, part in tensors])}

    def distribution(self, turns: Turns) -> Opinion:
        # The features read only what the mover knows, so any one world gives them.
        world = turns.imagine(1, seed=0)
        rows = np.arange(len(world))
        decisions = Decisions.awaiting(self._features, world, rows)
        scores, values = forward(self.weights.tensors, decisions)
        if shaping := self.weights.shaping:
            values = values + shaping * potentials_of(world, rows, world.player)
        return Opinion(decisions.probabilities(scores, self._action_count), values)
