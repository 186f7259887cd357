"""What a policy is."""

import secrets
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.baselines.policies.asking import ask, checked_opinion, consult, env_at_decision
from matrio_env.baselines.policies.opinions import MODES, ROWS_REPEATED, Opinion, estimated, pick
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.chance import checked_seed, new_generators, seed_range
from matrio_env.core.errors import InputError, brief, one_of, whole_number
from matrio_env.encoders import Encoder, Encoding, encoding_of
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.memories import Key
from matrio_env.games import registered_name
from matrio_env.games.variant import Variant

__all__ = ["Policy", "WeighingPolicy"]

MAX_MEMORY_SIZE = 2**20
_ONLY_ROW = np.zeros(1, np.int64)


class Policy(ABC):
    """A way of playing one game. Subclasses write `choose`, and `weigh` if they can."""

    encoder: str | Encoder = "flat"
    memory_size = 0
    """The length of each row of `turns.memory`."""
    deals_at_once = 128
    """How many deals a match plays side by side. A slow policy wants few."""
    opinion_draws = 256
    """How often `weigh` calls a random `choose`, to estimate probabilities."""
    values_are_wins = True
    """False if its values are not the plain win reward, but a score margin or a discounted sum."""
    needs_warm_up = False
    """Whether a match makes one untimed call first, so that compiling is not taken for thinking."""

    def __init__(self, game: str, seed: int | None = None, name: str | None = None) -> None:
        self.game = registered_name(game)
        self.name = name or type(self).__name__
        self._seed = None if seed is None else checked_seed(seed)
        self._identity = secrets.token_hex(8)
        self._generators: np.ndarray | None = None
        self._encodings: dict[Variant, Encoding] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """Whatever changes how the policy plays. Results record it."""
        return {}

    @abstractmethod
    def choose(self, turns: Turns) -> ArrayLike:
        """One action for each of `turns`."""

    def weigh(self, turns: Turns) -> Opinion:
        """Each action's probability under `choose`. By default it is found by calling that."""
        return estimated(self._one_choice, turns, self.opinion_draws)

    def choose_and_weigh(self, turns: Turns) -> tuple[ArrayLike, np.ndarray]:
        """`choose`, and the probabilities that it drew by, or NaN if they are not known."""
        return self.choose(turns), np.full(turns.action_mask.shape, np.nan)

    def opinion(self, env: Any) -> Opinion:
        """`weigh` for an env's selected agent, or for each mover of a batch.

        Probabilities that are themselves random are averaged, and are not `exact`.
        It uses up none of the policy's random numbers. A game that is done gets zeros.
        """
        return self.repeated_opinion(env, ROWS_REPEATED)

    def repeated_opinion(self, env: Any, rows_repeated: int) -> Opinion:
        """`opinion`, repeating so many decisions. With 0, it takes `weigh`'s word for `exact`."""
        games = env if isinstance(env, GameBatch) else env_at_decision(env)
        is_running = ~games.done if isinstance(games, GameBatch) else np.ones(1, np.bool_)
        rows, size = np.flatnonzero(is_running), len(is_running)
        generators = self._own_generators(games.variant, size).copy()
        probabilities = np.zeros((size, len(games.variant.game.actions)))
        if not len(rows):
            return Opinion(probabilities)

        def question(turns: Turns) -> Opinion:
            if is_pure(self) or not rows_repeated:
                return checked_opinion(self, turns)
            return estimated(self._one_opinion, turns, self.opinion_draws, rows_repeated)

        found = consult(self, question, games, rows, generators)
        probabilities[rows], values = found.probabilities, None
        if found.values is not None:
            values = np.zeros(size, np.result_type(np.asarray(found.values), np.float32))
            values[rows] = found.values
        return Opinion(probabilities, values, found.exact)

    def act(self, env: Any) -> int:
        """The action for `env.agent_selection`."""
        game = env_at_decision(env)
        return int(ask(self, game, _ONLY_ROW, self._own_generators(game.variant, 1))[0])

    def act_batch(self, batch: GameBatch) -> np.ndarray:
        """The action for the player to move in each env of `batch`, and 0 where it is done."""
        if not isinstance(batch, GameBatch):
            raise InputError(f"act_batch needs a batch from make_batch, not {brief(batch)}.")
        rows, actions = np.flatnonzero(~batch.done), np.zeros(len(batch), np.int64)
        if len(rows):
            actions[rows] = ask(self, batch, rows, self._own_generators(batch.variant, len(batch)))
        return actions

    @property
    def memory_key(self) -> Key:
        """What its memory is kept under, in an env's or a batch's `memories`."""
        return self._identity, whole_number("memory_size", self.memory_size, 0, MAX_MEMORY_SIZE)

    def encoding_for(self, variant: Variant) -> Encoding:
        """The policy's encoder, bound to a game and its options."""
        check_game(self, variant.name)
        if variant not in self._encodings:
            self._encodings[variant] = encoding_of(self.encoder, variant)
        return self._encodings[variant]

    @property
    def _encoder_name(self) -> str:
        return self.encoder if isinstance(self.encoder, str) else type(self.encoder).__name__

    def _one_choice(self, turns: Turns) -> Opinion:
        return Opinion.certain(self.choose(turns), turns)

    def _one_opinion(self, turns: Turns) -> Opinion:
        """For a caller that repeats the question itself, so that `weigh` need not."""
        is_default = type(self).weigh is Policy.weigh
        return self._one_choice(turns) if is_default else checked_opinion(self, turns)

    def _own_generators(self, variant: Variant, envs: int) -> np.ndarray:
        """(envs, players), from the policy's own seed."""
        check_game(self, variant.name)
        if self._generators is None or len(self._generators) < envs:
            seeds = seed_range(checked_seed(self._seed), envs * variant.game.players)
            grown = new_generators(seeds).reshape(envs, -1)
            if self._generators is not None:
                grown[: len(self._generators)] = self._generators
            self._generators = grown
        return self._generators


class WeighingPolicy(Policy):
    """A policy that has a probability for each action, and draws by them or takes the likeliest."""

    def __init__(
        self, game: str, seed: int | None = None, name: str | None = None, mode: str = "sample"
    ) -> None:
        super().__init__(game, seed, name)
        self._mode = one_of("mode", mode, MODES)

    @property
    def settings(self) -> dict[str, Any]:
        return {"mode": self._mode}

    @abstractmethod
    def distribution(self, turns: Turns) -> Opinion:
        """The probabilities, before `mode` is applied."""

    def choose(self, turns: Turns) -> np.ndarray:
        return pick(self.distribution(turns).probabilities, turns, self._mode)

    def choose_and_weigh(self, turns: Turns) -> tuple[ArrayLike, np.ndarray]:
        if type(self).choose is not WeighingPolicy.choose:
            return super().choose_and_weigh(turns)
        probabilities = WeighingPolicy.weigh(self, turns).probabilities
        return pick(probabilities, turns, self._mode), probabilities

    def weigh(self, turns: Turns) -> Opinion:
        found = self.distribution(turns)
        if self._mode == "sample":
            return found
        return Opinion.certain(found.probabilities.argmax(axis=1), turns, found.values)


def check_game(policy: Policy, game: str) -> None:
    if not hasattr(policy, "_identity"):
        raise InputError(
            f"{type(policy).__name__}.__init__ must call super().__init__(game, seed) first."
        )
    if game != policy.game and registered_name(game) != policy.game:
        raise InputError(f"The policy {policy.name!r} plays {policy.game}, not {game}.")


def is_pure(policy: Policy) -> bool:
    """Whether its settings and the position alone decide its probabilities.

    A class says so for itself alone, since a subclass may draw numbers of its own.
    """
    return bool(vars(type(policy)).get("pure"))
