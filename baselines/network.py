"""A trained network as a policy, in NumPy alone. `training.model` is the same network in torch."""

from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.decisions import Decisions, potentials_of
from matrio_env.baselines.features import features_of
from matrio_env.baselines.policy import MODES, Opinion, Policy, Turns, pick
from matrio_env.baselines.weights import Tensors, Weights
from matrio_env.core.cache import digest
from matrio_env.core.errors import InputError, one_of
from matrio_env.core.record import Array
from matrio_env.games import find_game

_PRETRAINED = Path(__file__).with_name("pretrained")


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


class NetworkPolicy(Policy):
    _compiles = True

    def __init__(
        self,
        weights: Weights,
        game: str,
        seed: int | None = None,
        mode: str = "sample",
    ) -> None:
        super().__init__(game, seed, "network")
        self.weights = weights
        self._mode = one_of("mode", mode, MODES)
        self._features = features_of(find_game(game))
        self._action_count = len(find_game(game).actions)

    @property
    def settings(self) -> dict[str, Any]:
        tensors = sorted(self.weights.tensors.items())
        return {"mode": self._mode, "weights": digest([part.tobytes() for _, part in tensors])}

    def weigh(self, turns: Turns) -> Opinion:
        decisions = Decisions.awaiting(self._features, turns._states, turns._rows)
        scores, values = forward(self.weights.tensors, decisions)
        if shaping := self.weights.shaping:
            values = values + shaping * potentials_of(turns._states, turns._rows, turns.player)
        return Opinion(decisions.probabilities(scores, self._action_count), values)

    def choose(self, turns: Turns) -> Array:
        return pick(self.weigh(turns).probabilities, turns, self._mode)
