"""What a policy is, and what it is shown."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.aec import GameEnv
from matrio_env.batch import GameBatch, action_array
from matrio_env.core import engine
from matrio_env.core.chance import checked_seed, new_dice, next_bits, seed_range
from matrio_env.core.errors import InputError, brief
from matrio_env.core.game import View
from matrio_env.core.jit import kernel
from matrio_env.core.record import Array
from matrio_env.core.state import RUNNING
from matrio_env.encoders import Encoder, Encoding, Observation
from matrio_env.games import find_game
from matrio_env.variant import Variant

MODES = ("sample", "argmax")


@dataclass(frozen=True)
class Opinion:
    """What a policy makes of N decisions."""

    probabilities: Array  # (N, actions)
    values: Array | None = None  # (N,): the reward that the mover can expect

    @classmethod
    def certain(cls, actions: ArrayLike, turns: "Turns", values: Array | None = None) -> "Opinion":
        every_action = np.arange(len(turns._variant.game.actions))
        return cls((action_array(actions, len(turns))[:, None] == every_action) * 1.0, values)


class Turns:
    """The decisions that await a policy, one per row, each as its player knows it."""

    def __init__(
        self, variant: Variant, states: Array, rows: Array, dice: Array, encoding: Encoding
    ) -> None:
        """`dice` has a generator for each state and seat."""
        self._variant, self._states, self._rows, self._dice = variant, states, rows, dice
        self._encoding = encoding

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def player(self) -> Array:
        seats: Array = self._states["player"][self._rows]
        return seats.astype(np.int64)

    @cached_property
    def observation(self) -> Observation:
        """In the form that the policy's `encoder` names."""
        return self._encoding.of(self._states, self.player, self._rows)

    @cached_property
    def action_mask(self) -> Array:
        masks = np.empty((len(self), len(self._variant.game.actions)), np.int8)
        write_masks(self._states, self._rows, masks)
        return masks

    def view(self, row: int) -> View:
        return self._variant.game.view(self._states[self._rows[row]], int(self.player[row]))

    def uniform(self) -> Array:
        """A fresh number in [0, 1) per row, seeded so that results do not depend on batching."""
        numbers = np.empty(len(self))
        _write_uniform(self._states, self._rows, self._dice, numbers)
        return numbers


class Policy(ABC):
    """A way of playing one game. Subclasses write `choose`."""

    encoder: str | Encoder = "flat"
    deals_at_once = 128
    """How many deals a match plays side by side. A slow policy wants few."""
    _compiles = False

    def __init__(self, game: str, seed: int | None = None, name: str | None = None) -> None:
        self._players = find_game(game).players
        self.game = game
        self.name = name or type(self).__name__
        self._seed = checked_seed(seed)
        self._dice: Array | None = None
        self._encodings: dict[str, Encoding] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """Whatever changes how the policy plays. Results record it."""
        return {}

    @abstractmethod
    def choose(self, turns: Turns) -> ArrayLike:
        """One action for each of `turns`."""

    def weigh(self, turns: Turns) -> Opinion:
        """The chance of each action. Unless a subclass knows better, its choice gets all of it."""
        return Opinion.certain(self.choose(turns), turns)

    def opinion(self, env: Any) -> Opinion:
        """`weigh` for `env.agent_selection`, as a batch of one."""
        return self.weigh(self._turn_in(env))

    def act(self, env: Any) -> int:
        """The action for `env.agent_selection`."""
        return int(action_array(self.choose(self._turn_in(env)), 1)[0])

    def act_batch(self, batch: GameBatch) -> Array:
        """The action for the player to move in each env of `batch`."""
        if not isinstance(batch, GameBatch):
            raise InputError(f"act_batch needs a batch from make_batch, not {brief(batch)}.")
        batch._require_games()
        return np.asarray(self.choose(self._own_turns(batch._variant, batch._states)))

    def _turn_in(self, env: Any) -> Turns:
        game = getattr(env, "unwrapped", None)
        if not isinstance(game, GameEnv):
            raise InputError(f"act needs an env from matrio_env.make, not {brief(env)}.")
        game._require_game()
        if game._states[0]["status"] != RUNNING or game.terminations[game.agent_selection]:
            raise InputError(f"{game.agent_selection} is done, so its only action is None.")
        return self._own_turns(game._variant, game._states)

    def _own_turns(self, variant: Variant, states: Array) -> Turns:
        """Turns that draw on the policy's own seed."""
        if self._dice is None or len(self._dice) < len(states):
            seeds = seed_range(self._seed, len(states) * self._players)
            grown = new_dice(seeds).reshape(len(states), self._players)
            if self._dice is not None:
                grown[: len(self._dice)] = self._dice
            self._dice = grown
        return self._turns(variant, states, np.arange(len(states)), self._dice)

    def _turns(self, variant: Variant, states: Array, rows: Array, dice: Array) -> Turns:
        self._check_game(variant.game.name)
        options = repr(variant.options)
        if options not in self._encodings:
            self._encodings[options] = Encoding(self.encoder, variant)
        return Turns(variant, states, rows, dice, self._encodings[options])

    @property
    def _encoder_name(self) -> str:
        return self.encoder if isinstance(self.encoder, str) else type(self.encoder).__name__

    def _warm_up(self, variant: Variant, states: Array) -> None:
        """Have any compiling done now, so that it is not timed as thinking."""
        if self._compiles:
            self.choose(self._own_turns(variant, states))

    def _check_game(self, game: str) -> None:
        if game != self.game:
            raise InputError(f"The policy {self.name!r} plays {self.game}, not {game}.")


def softmax(scores: Array) -> Array:
    """A row of probabilities for each row of `scores`, in which -inf marks an illegal action."""
    weights: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def draw_from(probabilities: Array, uniform: Array) -> Array:
    """An action from each row of `probabilities`, and never one that has none."""
    actions = np.empty(len(uniform), np.int64)
    _draw(np.ascontiguousarray(probabilities, np.float64), uniform, actions)
    return actions


def pick(probabilities: Array, turns: Turns, mode: str) -> Array:
    """An action from each row, by one of MODES."""
    if mode == "sample":
        return draw_from(probabilities, turns.uniform())
    likeliest: Array = probabilities.argmax(axis=1)
    return likeliest


@kernel
def _draw(probabilities: Array, uniform: Array, actions: Array) -> None:
    for row in range(len(actions)):
        total, actions[row] = 0.0, -1
        for action in range(probabilities.shape[1]):
            total += probabilities[row, action]
        rest = uniform[row] * total
        for action in range(probabilities.shape[1]):
            if probabilities[row, action] > 0 and rest >= 0:
                rest, actions[row] = rest - probabilities[row, action], action


@kernel
def write_masks(states: Array, rows: Array, masks: Array) -> None:
    for index in range(len(rows)):
        engine.write_mask(states[rows[index]], masks[index])


@kernel
def _write_uniform(states: Array, rows: Array, dice: Array, numbers: Array) -> None:
    for index in range(len(rows)):
        row = rows[index]
        numbers[index] = (next_bits(dice[row, states[row].player]) >> np.uint64(11)) / 2.0**53
