"""The policies that run wholly inside compiled code."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.baselines.policies.asking import env_at_decision
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.compiler.jit import jit, kernel
from matrio_env.core.chance import Generator
from matrio_env.core.errors import InputError, one_of
from matrio_env.core.state import RUNNING, GameState, count_legal, nth_legal, random_action
from matrio_env.core.verbs import heuristic_action, heuristic_weights
from matrio_env.envs.batch import GameBatch
from matrio_env.games import find_game

__all__ = ["Scripted"]

SCRIPTS = ("random", "heuristic", "first", "last")
RANDOM, HEURISTIC, FIRST, LAST = range(len(SCRIPTS))


class Scripted(Policy):
    """Uniform over the mask, the game's heuristic, or always the first or the last legal action."""

    deals_at_once, pure = 256, True

    def __init__(self, script: str, game: str, seed: int | None = None) -> None:
        super().__init__(game, seed, script)
        self.script = SCRIPTS.index(one_of("script", script, SCRIPTS))
        self._dtype = find_game(game).state.dtype
        if self.script == HEURISTIC and not heuristic_action.is_defined(self._dtype):
            raise InputError(f"The game {game} has no heuristic. Use random or search.")

    def choose(self, turns: Turns) -> np.ndarray:
        actions = np.empty(len(turns), np.int64)
        turns.imagine(1, seed=0).apply(
            _choose_all, turns.generators.reshape(-1, 1), self.script, actions
        )
        return actions

    def choose_and_weigh(self, turns: Turns) -> tuple[ArrayLike, np.ndarray]:
        is_exact = self.script != HEURISTIC or heuristic_weights.is_defined(self._dtype)
        if not (is_exact and type(self) is Scripted):
            return super().choose_and_weigh(turns)
        return self.choose(turns), self.weigh(turns).probabilities

    # A script takes less time than copying the games for it, so these two run on the real ones.

    def act(self, env: Any) -> int:
        inner, actions = env_at_decision(env), np.empty(1, np.int64)
        generators = self._own_generators(inner.variant, 1)
        _choose_all(inner.raw_states(), generators, self.script, actions)
        return int(actions[0])

    def act_batch(self, batch: GameBatch) -> np.ndarray:
        if not isinstance(batch, GameBatch):
            return super().act_batch(batch)
        actions = np.empty(len(batch), np.int64)
        generators = self._own_generators(batch.variant, len(actions))
        batch.apply(_choose_all, generators, self.script, actions)
        return actions

    def weigh(self, turns: Turns) -> Opinion:
        if self.script == RANDOM:
            weights = turns.action_mask * 1.0
        elif self.script != HEURISTIC:
            return Opinion.certain(self.choose(turns), turns)
        elif heuristic_weights.is_defined(self._dtype):
            world, scratch = turns.imagine(1, seed=0), np.zeros(1, Generator.dtype)
            weights = np.zeros((len(world), len(world.variant.game.actions)))
            world.apply(_weigh_all, scratch, weights)
        else:
            return super().weigh(turns)
        return Opinion(weights / weights.sum(axis=1, keepdims=True))


@jit
def scripted_action(state: GameState, generator: Generator, script: int) -> int:
    if script == RANDOM:
        return random_action(state, generator)
    if script == HEURISTIC:
        return heuristic_action(state, generator)
    return nth_legal(state, 0 if script == FIRST else count_legal(state) - 1)


@kernel
def _choose_all(
    states: np.ndarray, generators: np.ndarray, script: int, actions: np.ndarray
) -> None:
    """Each row of `generators` has one for every seat, or one for the mover."""
    for row in range(len(states)):
        state = states[row]
        generator = generators[row, state.player % generators.shape[1]]
        actions[row] = scripted_action(state, generator, script) if state.status == RUNNING else 0


@kernel
def _weigh_all(states: np.ndarray, scratch: np.ndarray, weights: np.ndarray) -> None:
    for row in range(len(states)):
        heuristic_weights(states[row], scratch[0], weights[row])


def described(policy: Policy) -> dict[str, Any]:
    """What a policy is, whatever name it goes by."""
    kind = SCRIPTS[policy.script] if isinstance(policy, Scripted) else type(policy).__name__
    return {"kind": kind, **policy.settings}
