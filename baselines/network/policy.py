"""A trained network as a policy, without torch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.heuristics.values import MATCH_VALUES, potentials_of
from matrio_env.baselines.network.inference import CompiledScorer
from matrio_env.baselines.network.layers import check_layers
from matrio_env.baselines.network.weights import Weights
from matrio_env.baselines.policies.base import WeighingPolicy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError
from matrio_env.formats.documents import digest
from matrio_env.games import find_game

__all__ = ["NetworkPolicy"]

SHIPPED = ("pretrained", "expert")
"""The networks that come with the package, each in a folder of its name."""


def _place_of(name: str, game: str) -> Path:
    return Path(__file__).parent.with_name(name) / f"{find_game(game).id}.safetensors"


def has_pretrained(game: str, name: str = "pretrained") -> bool:
    return _place_of(name, game).is_file()


def pretrained_file(game: str, name: str = "pretrained") -> Path:
    if not has_pretrained(game, name):
        raise InputError(f"The game {game} has no {name} agent. Make one with `matrio train`.")
    return _place_of(name, game)


class NetworkPolicy(WeighingPolicy):
    needs_warm_up = pure = True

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
        tensors = weights.current_tensors(game)
        check_layers(tensors, weights.encoding(game), "The network")
        self._weights, self.encoder = weights, weights.encoder
        self.values_are_wins = weights.values_are_wins
        self._scorer, self._inputs = CompiledScorer(tensors), tensors["trunk_in.weight"].shape[1]
        # The scorer plays from a copy, which a change in place would not reach.
        self._copied = dict(weights.tensors)
        for tensor in self._copied.values():
            tensor.flags.writeable = False

    @property
    def settings(self) -> dict[str, Any]:
        contents = [part.tobytes() for _, part in sorted(self._weights.tensors.items())]
        return super().settings | {"weights": digest(contents)}

    def distribution(self, turns: Turns) -> Opinion:
        # A caller may replace a tensor or make it writeable, as unpickling does.
        tensors = self._weights.tensors
        if any(tensors.get(name) is not t or t.flags.writeable for name, t in self._copied.items()):
            self.weights = self._weights
        decisions, inputs = turns.decisions, self._inputs
        if decisions.summaries.shape[1] != inputs:
            raise InputError(
                f"The policy {self.name!r} takes {inputs} numbers, not "
                f"{decisions.summaries.shape[1]}. Play with the options that it trained on."
            )
        scores, values = self._scorer(decisions)
        return Opinion(decisions.probabilities(scores, self._action_count), values)

    def weigh(self, turns: Turns) -> Opinion:
        return with_true_values(super().weigh(turns), turns, self.weights)


def with_true_values(opinion: Opinion, turns: Turns, weights: Weights) -> Opinion:
    """With the values of the game at hand, or with none if these weights cannot give them."""
    trained, variant = weights.options, turns.variant
    rounds = trained.get("rounds", 1)
    is_same_length = rounds == variant.options.get("rounds", rounds)
    values_a_round = rounds == 1 and weights.values_are_wins and not weights.shaping
    convert = MATCH_VALUES.get(variant.game.id) if values_a_round else None
    is_paid_otherwise = trained.get("reward") == "score" != variant.options["reward"]
    if opinion.values is None or is_paid_otherwise or not (is_same_length or convert):
        return replace(opinion, values=None)
    if is_same_length and not weights.shaping:
        return opinion
    # Both read only what the mover knows, so any one world will do.
    world = turns.imagine(1, seed=0)
    if convert and not is_same_length:
        return replace(opinion, values=convert(world.raw_states(), opinion.values))
    # Values that were learned under shaping leave the potential out.
    potentials = potentials_of(world, np.arange(len(world)), world.player)
    return replace(opinion, values=opinion.values + weights.shaping * potentials)
