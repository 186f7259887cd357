"""Information-set Monte Carlo search, for any game.

Each simulation redraws all that the mover cannot see, takes one action and plays on with a script.
All actions are tried in the same worlds, and successive halving spends the budget on the best.
"""

import math
import time
from typing import Any

import numpy as np

from matrio_env.baselines.heuristics import SEARCH_SETTINGS, heuristic_action, potential
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.scripted import SCRIPTS, scripted_action
from matrio_env.baselines.policies.turns import Opinion, Turns
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Array, empty_records
from matrio_env.core import engine
from matrio_env.core.chance import CHOOSING, Generator, derived
from matrio_env.core.errors import InputError, one_of, real_number, whole_number
from matrio_env.core.state import RUNNING
from matrio_env.core.threads import MAX_THREADS, share_out
from matrio_env.games import find_game
from matrio_env.variant import legal_actions

__all__ = ["Search"]

MAX_SIMULATIONS = 10**9
_DEFAULTS = {"simulations": 1000, "horizon": 10**6, "caution": 0.0}
_MOST_WORLDS_AT_ONCE = 4096


class Search(Policy):
    deals_at_once = 2
    opinion_draws = 8
    needs_warm_up = True

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        threads: int = 1,
        rollouts: str = "heuristic",
        horizon: int | None = None,
        caution: float | None = None,
    ) -> None:
        """The budget for each pick is `simulations`, which is repeatable, or `seconds`.

        A rollout is cut off after `horizon` picks, and then judged by the game's potential.
        To replace the heuristic's action, another must lead it by `caution` standard errors.
        """
        super().__init__(game, seed, "search")
        if simulations is not None and seconds is not None:
            raise InputError("Give search a budget in simulations or in seconds, not both.")
        given = {"simulations": simulations, "horizon": horizon, "caution": caution}
        given = {name: value for name, value in given.items() if value is not None}
        tuned = _DEFAULTS | SEARCH_SETTINGS.get(find_game(game).id, {}) | given
        self._simulations = whole_number("simulations", tuned["simulations"], 1, MAX_SIMULATIONS)
        self._seconds = None if seconds is None else real_number("seconds", seconds, 1e-6, 86400)
        self._horizon = whole_number("horizon", tuned["horizon"], 0, 10**9)
        self._caution = real_number("caution", tuned["caution"], 0, 100)
        self._threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._rollouts = one_of("rollouts", rollouts, ("heuristic", "random"))

    @property
    def settings(self) -> dict[str, Any]:
        budget = {"seconds": self._seconds} if self._seconds else {"simulations": self._simulations}
        return budget | {
            "rollouts": self._rollouts,
            "horizon": self._horizon,
            "caution": self._caution,
        }

    def choose(self, turns: Turns) -> Array:
        return np.array([tally.choice for tally in self._search_all(turns, spare_forced=True)])

    def weigh(self, turns: Turns) -> Opinion:
        """How often each action comes out of `opinion_draws` searches, and their mean reward."""
        found = [self._search_all(turns, spare_forced=False) for _ in range(self.opinion_draws)]
        chosen = [Opinion.certain([t.choice for t in each], turns).probabilities for each in found]
        values = np.mean([[tally.values[tally.seat] for tally in each] for each in found], axis=0)
        return Opinion(np.mean(chosen, axis=0), values, exact=False)

    def values(self, env: Any) -> Array:
        """The reward that each seat can expect, as the agent to move reckons it."""
        return self._answer_in(env, lambda turns: self._search_all(turns, spare_forced=False))[
            0
        ].values

    def _search_all(self, turns: Turns, *, spare_forced: bool) -> list["_Tally"]:
        # One world is enough to start from, since every simulation redraws it.
        roots, tallies = turns.imagine(1, seed=0).raw_states(), []
        for row, number in enumerate(turns.uniform()):
            tally = _Tally(roots[row : row + 1], np.uint64(number * 2**53), self._caution)
            if len(tally.actions) > 1 or not spare_forced:
                self._halve(tally)
            tallies.append(tally)
        return tallies

    def _halve(self, tally: "_Tally") -> None:
        started, spent = time.perf_counter(), 0
        rounds = max(math.ceil(math.log2(len(tally.actions))), 1)
        for done in range(1, rounds + 1):
            arms = len(tally.actions)
            if self._seconds:
                self._simulate(tally, self._threads)
                while time.perf_counter() < started + self._seconds * done / rounds:
                    self._simulate(tally, self._threads * (1 + tally.worlds // 8))
            else:
                worlds = max((self._simulations * done // rounds - spent) // arms, done == 1)
                self._simulate(tally, worlds)
                spent += worlds * arms
            tally.keep(max(-(-arms // 2), 2) if done < rounds else 1)

    def _simulate(self, tally: "_Tally", worlds: int) -> None:
        script = SCRIPTS.index(self._rollouts)
        for first in range(0, worlds, _MOST_WORLDS_AT_ONCE):
            size = min(worlds - first, _MOST_WORLDS_AT_ONCE)
            rewards = np.empty((size, len(tally.actions), tally.players))
            plan = (tally.root, tally.actions, tally.seed, tally.worlds, script, self._horizon)
            share_out(_roll_out_slice, size, self._threads, *plan, rewards)
            tally.add(rewards)


class _Tally:
    """One decision's remaining actions, and their rewards so far. The heuristic's comes first."""

    def __init__(self, root: Array, seed: np.uint64, caution: float) -> None:
        self.root, self.seed, self._caution = root, seed, caution
        self.seat, self.players = int(root[0]["player"]), int(root[0]["players"])
        habit = _habit(root, np.zeros(1, Generator.dtype), seed)
        self.actions = np.array(sorted(legal_actions(root[0]), key=lambda action: action != habit))
        self.worlds = 0
        self._rewards = np.zeros((len(self.actions), self.players))
        self._squared_leads = np.zeros(len(self.actions))

    @property
    def choice(self) -> int:
        return int(self.actions[0])

    @property
    def values(self) -> Array:
        values: Array = self._rewards[0] / self.worlds
        return values

    def add(self, rewards: Array) -> None:
        """(worlds, actions, players)"""
        self.worlds += len(rewards)
        self._rewards += np.add.reduce(rewards)
        if self._caution:
            own = rewards[:, :, self.seat]
            self._squared_leads += ((own - own[:, :1]) ** 2).sum(axis=0)

    def keep(self, size: int) -> None:
        """Keep the best actions. With caution, the heuristic's stays to the last comparison."""
        leads = self._rewards[:, self.seat] - self._rewards[0, self.seat]
        if self._caution and size == 1:
            spread = np.maximum(self._squared_leads - leads**2 / self.worlds, 0)
            leads -= self._caution * np.sqrt(spread)
        elif self._caution:
            leads[0] = np.inf
        kept = (-leads).argsort(kind="stable")[:size]
        self.actions, self._rewards = self.actions[kept], self._rewards.take(kept, axis=0)
        self._squared_leads = self._squared_leads[kept]


@kernel
def _habit(root: Array, generators: Array, seed: np.uint64) -> int:
    generators[0].rng = derived(seed, CHOOSING)
    return heuristic_action(root[0], generators[0])


def _roll_out_slice(start: int, stop: int, root: Array, *plan: Any) -> None:
    _roll_out(start, stop, empty_records(2, root.dtype), np.empty(1, Generator.dtype), root, *plan)


@kernel
def _roll_out(
    start: int,
    stop: int,
    scratch: Array,
    generators: Array,
    root: Array,
    actions: Array,
    seed: np.uint64,
    worlds_before: int,
    script: int,
    horizon: int,
    rewards: Array,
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
            for player in range(state.players):
                is_settled = engine.has_ended_for(state, player)
                reward = (
                    engine.win_reward(state, player) if is_settled else potential(state, player)
                )
                rewards[index, arm, player] = reward
