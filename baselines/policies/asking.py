"""Asking a policy about games. It is shown copies, so it can neither peek nor change them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief
from matrio_env.envs.aec import GameEnv, game_env_in
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.indices import action_array
from matrio_env.games import find_game

if TYPE_CHECKING:
    from matrio_env.baselines.policies.base import Policy

Answer = TypeVar("Answer")


def consult(
    policy: "Policy",
    question: Callable[[Turns], Answer],
    games: GameBatch | GameEnv,
    rows: np.ndarray,
    generators: np.ndarray,
    *,
    acts: bool = False,
) -> Answer:
    """`generators` has one for each game and seat. If it fails, they and all memories stay."""
    encoding = policy.encoding_for(games.variant)
    if isinstance(games, GameBatch):
        copies = games.take(rows, autoreset=False, encoder=encoding)
    else:
        copies = GameBatch.from_envs([games], encoder=encoding)
    seats, key = copies.player, policy.memory_key
    own, memory = generators[rows, seats], games.memories.read(key, rows, seats)
    with refusing_exit(policy.name):
        answer = question(Turns(copies, own, memory))
    generators["rng"][rows, seats] = own["rng"]
    if memory.size:
        games.memories.write(key, rows, seats, memory, acted=acts)
    return answer


def ask(
    policy: "Policy", games: GameBatch | GameEnv, rows: np.ndarray, generators: np.ndarray
) -> np.ndarray:
    """The policy's actions in `rows`."""

    def choose(turns: Turns) -> np.ndarray:
        return action_array(policy.choose(turns), len(rows))

    return consult(policy, choose, games, rows, generators, acts=True)


def opinion_in(
    policy: "Policy", batch: GameBatch, rows: np.ndarray, generators: np.ndarray
) -> Opinion:
    return consult(policy, partial(checked_opinion, policy), batch, rows, generators)


def checked_opinion(policy: "Policy", turns: Turns) -> Opinion:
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


def env_at_decision(env: Any) -> GameEnv:
    inner = game_env_in(env, "A policy")
    if any(inner.last(observe=False)[2:4]):
        raise InputError(f"{inner.agent_selection} is done, so its only action is None.")
    return inner


@contextmanager
def refusing_exit(name: str) -> Iterator[None]:
    """A policy that exits has failed. Left alone, it would end a run early as if that were done."""
    try:
        yield
    except SystemExit as error:
        raise InputError(f"{name} called sys.exit({brief(error.code)}).") from error
