"""What a policy is, and how it is asked."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.baselines.policies.turns import Opinion, Turns
from matrio_env.core.chance import checked_seed, new_generators, seed_range
from matrio_env.core.errors import InputError, brief, one_of, whole_number
from matrio_env.core.state import RUNNING
from matrio_env.encoders import Encoder, Encoding
from matrio_env.envs.aec import GameEnv, game_env_in
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.indices import action_array
from matrio_env.envs.memories import Key, Memories
from matrio_env.games import find_game, registered_name
from matrio_env.games.variant import Variant

__all__ = ["Policy", "WeighingPolicy"]

MODES = ("sample", "argmax")
MAX_MEMORY_SIZE = 2**20
ROWS_REPEATED = 2048
"""A policy with a generator of its own is found out by asking about so many decisions again."""
_MOST_REPEATS = 32
_ROUNDING = 1e-5
# Named, since they import this module. A subclass of one may draw, and so is not among them.
_FIXED = {"Scripted", "NetworkPolicy", "TablePolicy"}
Answer = TypeVar("Answer")


class Policy(ABC):
    """A way of playing one game. Subclasses write `choose`, and `weigh` if they can."""

    encoder: str | Encoder = "flat"
    memory_size = 0
    """The length of each row of `turns.memory`."""
    deals_at_once = 128
    """How many deals a match plays side by side. A slow policy wants few."""
    opinion_draws = 256
    """How often `weigh` calls a random `choose`, to estimate chances. A slow policy wants few."""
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
        """The chance that `choose` takes each action. By default it is found by calling that."""
        return estimated(self._one_choice, turns, self.opinion_draws)

    def opinion(self, env: Any) -> Opinion:
        """`weigh` for an env's selected agent, or for each mover of a batch.

        Probabilities that are themselves random are averaged, and are not `exact`.
        It uses up none of the policy's random numbers. A game that is done gets zeros.
        """
        return self.repeated_opinion(env, ROWS_REPEATED)

    def repeated_opinion(self, env: Any, rows_repeated: int) -> Opinion:
        """`opinion`, repeating so many decisions. With 0, it takes `weigh`'s word for `exact`."""
        batch, memories = (env, env.memories) if isinstance(env, GameBatch) else _decision_in(env)
        rows = np.flatnonzero(~batch.done)
        generators = self._own_generators(batch.variant, len(batch)).copy()
        probabilities = np.zeros((len(batch), len(batch.variant.game.actions)))
        if not len(rows):
            return Opinion(probabilities)

        def question(turns: Turns) -> Opinion:
            if is_fixed(self) or not rows_repeated:
                return checked_opinion(self, turns)
            return estimated(self._one_opinion, turns, self.opinion_draws, rows_repeated)

        found = _consult(self, question, batch, rows, generators, memories)
        probabilities[rows], values = found.probabilities, None
        if found.values is not None:
            values = np.zeros(len(batch), np.result_type(np.asarray(found.values), np.float32))
            values[rows] = found.values
        return Opinion(probabilities, values, found.exact)

    def act(self, env: Any) -> int:
        """The action for `env.agent_selection`."""
        return int(self._answer_in(env, lambda turns: action_array(self.choose(turns), 1))[0])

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

    def encoding_for(self, batch: GameBatch) -> Encoding:
        """The policy's encoder, bound to the batch's game and options."""
        check_game(self, batch.game)
        if batch.variant not in self._encodings:
            self._encodings[batch.variant] = Encoding(self.encoder, batch.variant)
        return self._encodings[batch.variant]

    @property
    def _encoder_name(self) -> str:
        return self.encoder if isinstance(self.encoder, str) else type(self.encoder).__name__

    def _one_choice(self, turns: Turns) -> Opinion:
        return Opinion.certain(self.choose(turns), turns)

    def _one_opinion(self, turns: Turns) -> Opinion:
        """For a caller that repeats the question itself, so that `weigh` need not."""
        is_default = type(self).weigh is Policy.weigh
        return self._one_choice(turns) if is_default else checked_opinion(self, turns)

    def _answer_in(self, env: Any, question: Callable[[Turns], Answer]) -> Answer:
        batch, memories = _decision_in(env)
        generators, rows = self._own_generators(batch.variant, len(batch)), np.zeros(1, np.int64)
        return _consult(self, question, batch, rows, generators, memories, acts=True)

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
    """A policy that has a chance for each action, and draws by them or takes the likeliest."""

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
        """The chances, before `mode` is applied."""

    def choose(self, turns: Turns) -> np.ndarray:
        return pick(self.distribution(turns).probabilities, turns, self._mode)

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


@contextmanager
def refusing_exit(name: str) -> Iterator[None]:
    """A policy that exits has failed. Left alone, it would end a run early as if that were done."""
    try:
        yield
    except SystemExit as error:
        raise InputError(f"{name} called sys.exit({brief(error.code)}).") from error


def ask(policy: Policy, batch: GameBatch, rows: np.ndarray, generators: np.ndarray) -> np.ndarray:
    """The policy's actions in `rows`. If it fails, neither `generators` nor any memory changes."""

    def choose(turns: Turns) -> np.ndarray:
        return action_array(policy.choose(turns), len(rows))

    return _consult(policy, choose, batch, rows, generators, batch.memories, acts=True)


def is_fixed(policy: Policy) -> bool:
    """Whether it is one of ours whose settings and position decide its probabilities."""
    return type(policy).__name__ in _FIXED and type(policy).__module__.startswith("matrio_env.")


def opinion_in(
    policy: Policy, batch: GameBatch, rows: np.ndarray, generators: np.ndarray
) -> Opinion:
    question = partial(checked_opinion, policy)
    return _consult(policy, question, batch, rows, generators, batch.memories)


def checked_opinion(policy: Policy, turns: Turns) -> Opinion:
    found, shape = policy.weigh(turns), (len(turns), len(find_game(policy.game).actions))
    if not (
        isinstance(found, Opinion)
        and np.shape(found.probabilities) == shape
        and (found.values is None or np.shape(found.values) == shape[:1])
    ):
        raise InputError(
            f"{policy.name}.weigh must return an Opinion with probabilities of shape {shape}, "
            f"and values of shape {shape[:1]} or None, not {brief(found)}."
        )
    return found


def _consult(
    policy: Policy,
    question: Callable[[Turns], Answer],
    batch: GameBatch,
    rows: np.ndarray,
    generators: np.ndarray,
    memories: Memories,
    *,
    acts: bool = False,
) -> Answer:
    games = batch.take(rows, autoreset=False, encoder=policy.encoding_for(batch))
    seats, key = games.player, policy.memory_key
    own, memory = generators[rows, seats], memories.read(key, rows, seats)
    with refusing_exit(policy.name):
        answer = question(Turns(games, own, memory))
    generators["rng"][rows, seats] = own["rng"]
    if memory.size:
        memories.write(key, rows, seats, memory, acted=acts)
    return answer


def env_at_decision(env: Any) -> GameEnv:
    inner = game_env_in(env, "A policy")
    if inner.raw_states()["status"][0] != RUNNING or inner.terminations[inner.agent_selection]:
        raise InputError(f"{inner.agent_selection} is done, so its only action is None.")
    return inner


def _decision_in(env: Any) -> tuple[GameBatch, Memories]:
    inner = env_at_decision(env)
    return GameBatch.from_envs([inner]), inner.memories


def follow(policy: Policy, env: Any) -> None:
    """Show a decision that someone else will make to a policy, if it has a memory to keep up."""
    policy.encoding_for(GameBatch.from_envs([env]))
    if policy.memory_size:
        policy.repeated_opinion(env, 0)


def estimated(
    draw: Callable[[Turns], Opinion], turns: Turns, draws: int, rows_repeated: int = _MOST_REPEATS
) -> Opinion:
    """The mean of `draws` opinions, unless `draw` always says and remembers the same."""
    untouched, numbers = turns.copy(), turns.generators.tobytes()
    # A coin that is tossed at a forced pick matters only if it is remembered.
    at_stake = np.count_nonzero((untouched.action_mask.sum(axis=1) > 1) | (turns.memory.size > 0))
    first = draw(turns)
    if not (at_stake and first.exact):
        return first
    is_random = turns.generators.tobytes() != numbers
    repeats = min(math.ceil(rows_repeated / at_stake), _MOST_REPEATS)
    said = np.array(first.probabilities, np.float64)  # a copy, since a policy may reuse its array
    values = None if first.values is None else np.array(first.values)
    total, drawn = said, 1
    while (drawn < draws) if is_random else (drawn <= repeats):
        again = draw(other := untouched.copy())
        is_random = is_random or not (
            again.exact
            and are_alike(again.probabilities, said)
            and are_alike(other.memory, turns.memory)
        )
        total, drawn = total + np.asarray(again.probabilities), drawn + 1
    return Opinion(total / drawn if is_random else said, values, exact=not is_random)


def are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Equal but for rounding, which may differ from call to call where threads share a sum."""
    return np.array_equal(one, other) or np.allclose(one, other, atol=_ROUNDING, equal_nan=True)


def softmax(scores: np.ndarray) -> np.ndarray:
    """A row of probabilities for each row of `scores`, in which -inf marks an illegal action."""
    weights: np.ndarray = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def pick(probabilities: np.ndarray, turns: Turns, mode: str) -> np.ndarray:
    """An action from each row, by one of MODES."""
    return turns.sample(probabilities) if mode == "sample" else probabilities.argmax(axis=1)
