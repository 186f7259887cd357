"""Rollouts by a script, all in compiled code."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matrio_env.baselines.policies.scripted import SCRIPTS, scripted_action
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.search.halving import SequentialHalving, Wanted
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import engine
from matrio_env.core.chance import CHOOSING, Generator, derived
from matrio_env.core.state import RUNNING, GameState
from matrio_env.core.threads import parallel_for
from matrio_env.core.verbs import heuristic_action, potential
from matrio_env.games.variant import legal_actions

_MOST_WORLDS_AT_ONCE = 4096


@dataclass(frozen=True)
class Plan:
    rollouts: str
    horizon: int
    caution: float
    threads: int


class ScriptedRollouts:
    """For some decisions. Every legal action is tried, and the heuristic's is the favourite."""

    def __init__(self, plan: Plan, turns: Turns) -> None:
        # One world is enough to start from, since every simulation redraws it.
        self._plan, self._roots = plan, turns.imagine(1, seed=0).raw_states()

    def halving(self, row: int, seed: np.uint64) -> SequentialHalving:
        root = self._roots[row : row + 1]
        favourite = _favourite(root, np.zeros(1, Generator.dtype), seed)
        actions = np.array(sorted(legal_actions(root[0]), key=lambda action: action != favourite))
        return SequentialHalving(
            root[0], row, seed, actions, np.zeros(len(actions)), self._plan.caution
        )

    def simulate(self, wanted: Wanted) -> None:
        script, horizon = SCRIPTS.index(self._plan.rollouts), self._plan.horizon
        for halving, worlds in wanted:
            root = self._roots[halving.row : halving.row + 1]
            for first in range(0, worlds, _MOST_WORLDS_AT_ONCE):
                size = min(worlds - first, _MOST_WORLDS_AT_ONCE)
                rewards = np.empty((size, len(halving.actions), halving.players))
                work = (root, halving.actions, halving.seed, halving.worlds, script, horizon)
                parallel_for(_roll_out_slice, size, self._plan.threads, *work, rewards)
                halving.add(rewards)


@jit
def judge(state: GameState, rewards: np.ndarray) -> None:
    """Each seat's win reward, or while that is open its potential."""
    for seat in range(state.players):
        is_settled = engine.has_ended_for(state, seat)
        rewards[seat] = engine.win_reward(state, seat) if is_settled else potential(state, seat)


@kernel
def _favourite(root: np.ndarray, generators: np.ndarray, seed: np.uint64) -> int:
    generators[0].rng = derived(seed, CHOOSING)
    return heuristic_action(root[0], generators[0])


def _roll_out_slice(start: int, stop: int, root: np.ndarray, *plan: Any) -> None:
    _roll_out(start, stop, empty_records(2, root.dtype), np.empty(1, Generator.dtype), root, *plan)


@kernel
def _roll_out(
    start: int,
    stop: int,
    scratch: np.ndarray,
    generators: np.ndarray,
    root: np.ndarray,
    actions: np.ndarray,
    seed: np.uint64,
    worlds_before: int,
    script: int,
    horizon: int,
    rewards: np.ndarray,
) -> None:
    world, state, seat = scratch[0], scratch[1], root[0].player
    for index in range(start, stop):
        scratch[0] = root[0]
        engine.redraw_hidden(world, seat, derived(seed, worlds_before + index))
        for arm in range(len(actions)):
            scratch[1] = world
            generators[0].rng = derived(world.seed, CHOOSING)
            action = actions[arm]
            for picks in range(horizon + 1):
                engine.advance(state, action)
                if state.status != RUNNING or picks == horizon:
                    break
                action = scripted_action(state, generators[0], script)
            judge(state, rewards[index, arm])
