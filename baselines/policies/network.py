"""A trained network as a policy, in NumPy alone. `training.model` is the same network in torch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.policies.base import WeighingPolicy
from matrio_env.baselines.policies.turns import Opinion, Turns
from matrio_env.baselines.policies.weights import Tensors, Weights
from matrio_env.baselines.shaping import potentials_of
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Array
from matrio_env.core.errors import InputError
from matrio_env.decisions import Decisions
from matrio_env.formats.documents import digest
from matrio_env.games import find_game

__all__ = ["NetworkPolicy"]

_PRETRAINED = Path(__file__).parent.with_name("pretrained")
_ROWS_IN_CACHE = 512
_FIRST_ROW = np.zeros(_ROWS_IN_CACHE, np.int64)


def has_pretrained(game: str) -> bool:
    return (_PRETRAINED / f"{find_game(game).id}.safetensors").is_file()


def pretrained_file(game: str) -> Path:
    if not has_pretrained(game):
        raise InputError(f"The game {game} has no pretrained agent. Make one with `matrio train`.")
    return _PRETRAINED / f"{find_game(game).id}.safetensors"


def forward(tensors: Tensors, decisions: Decisions) -> tuple[Array, Array]:
    """(M,) scores of the candidates, and (N,) values of the decisions."""

    def product(layer: str, inputs: Array) -> Array:
        outputs: Array = inputs @ tensors[f"{layer}.weight"].T
        return outputs

    trunk = decisions.summaries
    for layer in ("trunk_in", "trunk_out"):
        trunk = product(layer, trunk)
        _add_and_rectify(trunk, tensors[f"{layer}.bias"][None], np.zeros(len(trunk), np.int64))
    context = product("context", trunk) + (tensors["context.bias"] + tensors["scorer_in.bias"])
    scores = np.empty(len(decisions.actions), np.float32)
    for start in range(0, len(scores), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        if decisions.candidates.shape[1]:
            hidden = product("scorer_in", decisions.candidates[part])
        else:
            hidden = tensors["scorer_in.weight"].T.take(decisions.actions[part], axis=0)
        _add_and_rectify(hidden, context, decisions.owners[part])
        hidden = product("scorer_out", hidden)
        _add_and_rectify(hidden, tensors["scorer_out.bias"][None], _FIRST_ROW)
        scores[part] = hidden @ tensors["score.weight"][0]
    values = trunk @ tensors["value.weight"][0]
    return scores + tensors["score.bias"], values + tensors["value.bias"]


@kernel
def _add_and_rectify(outputs: Array, terms: Array, rows: Array) -> None:
    """Add its row of `terms` to each row of `outputs`, then apply ReLU, in one pass."""
    for row in range(min(len(outputs), len(rows))):
        term = rows[row]
        if not 0 <= term < len(terms) or terms.shape[1] != outputs.shape[1]:
            raise ValueError("The network's tensors, or the decisions, have been changed in place.")
        for column in range(outputs.shape[1]):
            outputs[row, column] = max(outputs[row, column] + terms[term, column], np.float32(0))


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
        self._action_count = len(find_game(game).actions)
        self.weights = weights

    @property
    def weights(self) -> Weights:
        return self._weights

    @weights.setter
    def weights(self, weights: Weights) -> None:
        game = find_game(self.game)
        widened = weights.widened(game)
        widened.check_network(weights.encoding(game), "The network")
        self._weights, self._tensors, self.encoder = weights, widened.tensors, weights.encoder

    @property
    def settings(self) -> dict[str, Any]:
        tensors = sorted(self.weights.tensors.items())
        return super().settings | {"weights": digest([part.tobytes() for _, part in tensors])}

    def distribution(self, turns: Turns) -> Opinion:
        decisions, inputs = turns.decisions, self._tensors["trunk_in.weight"].shape[1]
        if decisions.summaries.shape[1] != inputs:
            raise InputError(
                f"The policy {self.name!r} takes {inputs} numbers, not "
                f"{decisions.summaries.shape[1]}. Play with the options that it trained on."
            )
        scores, values = forward(self._tensors, decisions)
        return Opinion(decisions.probabilities(scores, self._action_count), values)

    def weigh(self, turns: Turns) -> Opinion:
        return with_potential(super().weigh(turns), turns, self.weights.shaping)


def with_potential(opinion: Opinion, turns: Turns, shaping: float) -> Opinion:
    """Values that were learned under shaping leave the potential out. This puts it back."""
    if not shaping or opinion.values is None:
        return opinion
    # A potential reads only what the mover knows, so any one world gives it.
    world = turns.imagine(1, seed=0)
    potentials = potentials_of(world, np.arange(len(world)), world.player)
    return replace(opinion, values=opinion.values + shaping * potentials)
