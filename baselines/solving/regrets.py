"""The expected reward that each move gives up against a known opponent, in a small game.

A move's value is what it earns if the player goes on with a best response. Over a game, the
regrets add up, on average, to the best response's reward less the player's own.
"""

import numpy as np

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.opinions import ROWS_REPEATED
from matrio_env.baselines.policies.table import extend_keys
from matrio_env.baselines.runner.replays import Replays
from matrio_env.baselines.solving.sequence_form import best_values, plan_of
from matrio_env.baselines.solving.strategies import strategy_of, try_out
from matrio_env.baselines.solving.survey import estimated_endings
from matrio_env.baselines.solving.tree import build_tree, no_progress
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.errors import InputError
from matrio_env.core.state import RUNNING, count_legal, nth_legal
from matrio_env.encoders import encoding_of
from matrio_env.games.variant import Variant

_ILLEGAL, _FORCED = -1, -2


class Regrets:
    def __init__(self, variant: Variant, opponent: Policy) -> None:
        estimated_endings(variant)
        self._encoding = encoding_of("history", variant)
        try_out(opponent, variant)
        tree = build_tree(variant, no_progress, keeps_draws=True)
        plan = plan_of(tree, strategy_of(opponent, tree, no_progress, ROWS_REPEATED))
        earned = best_values(tree, plan)
        # With every ending worth 1, a sequence earns the probability that the others lead to it.
        tree.payoffs.fill(1)
        reach = best_values(tree, plan)
        self._values = np.divide(earned, reach, out=np.zeros_like(earned), where=reach > 0)
        self._states = tree.states[np.argsort(tree.states["key"])]
        self._keys = self._states["key"].copy()
        self.best_reward = float(self._values[: variant.game.players].mean())
        """What a best response earns, on average over the seats."""

    def in_games(self, replays: Replays, seats: np.ndarray) -> np.ndarray:
        """What the player in each game's seat gave up. A forfeit gives up all that was left."""
        states, movers = replays.before, seats[replays.games]
        is_own = states["player"] == movers
        ranks = np.empty(len(states), np.int64)
        _rank(states, replays.actions, ranks)
        rows = np.flatnonzero(is_own & (ranks != _FORCED))
        keys = np.zeros(len(rows), np.uint64)
        extend_keys(keys, movers[rows], self._encoding.of(states, movers[rows], rows))
        found = self._states[np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)]
        if (found["key"] != keys).any():
            raise InputError("A policy forfeited at its last, forced pick, which has no regret.")
        regrets = np.zeros(len(seats))
        for row, (first, count) in zip(rows, found[["first", "count"]].tolist(), strict=True):
            values, game = self._values[first : first + count], replays.games[row]
            got = values[ranks[row]] if ranks[row] >= 0 else replays.payoffs[game, seats[game]]
            regrets[game] += values.max() - got
        return regrets


@kernel
def _rank(states: np.ndarray, actions: np.ndarray, ranks: np.ndarray) -> None:
    """Each action's place among the legal ones. A forfeited state goes on to its next choice."""
    for row in range(len(states)):
        state, ranks[row] = states[row], _ILLEGAL
        for index in range(count_legal(state)):
            if nth_legal(state, index) == actions[row]:
                ranks[row] = index if count_legal(state) > 1 else _FORCED
        seat = state.player
        while ranks[row] == _ILLEGAL and count_legal(state) == 1:
            if state.status != RUNNING or state.player != seat:
                break
            engine.advance(state, nth_legal(state, 0))
