"""The policies that run wholly inside compiled code."""

import numpy as np

from matrio_env.baselines.heuristics import heuristic_action
from matrio_env.baselines.policy import Policy, Turns
from matrio_env.core.chance import Dice
from matrio_env.core.errors import InputError
from matrio_env.core.jit import jit, kernel
from matrio_env.core.record import Array
from matrio_env.core.state import GameState, count_legal, nth_legal, random_action
from matrio_env.games import find_game

SCRIPTS = ("random", "heuristic", "first", "last")
RANDOM, HEURISTIC, FIRST, LAST = range(len(SCRIPTS))


class Scripted(Policy):
    """Uniform over the mask, the game's heuristic, or always the first or the last legal action."""

    deals_at_once = 256

    def __init__(self, script: str, game: str, seed: int | None = None) -> None:
        super().__init__(game, seed, script)
        self.script = SCRIPTS.index(script)
        if self.script == HEURISTIC and not heuristic_action.is_defined(
            find_game(game).state.dtype
        ):
            raise InputError(f"The game {game} has no heuristic. Use random or search.")

    def choose(self, turns: Turns) -> Array:
        actions = np.empty(len(turns), np.int64)
        _choose_all(turns._states, turns._rows, turns._dice, self.script, actions)
        return actions


@jit
def scripted_action(state: GameState, dice: Dice, script: int) -> int:
    if script == RANDOM:
        return random_action(state, dice)
    if script == HEURISTIC:
        return heuristic_action(state, dice)
    return nth_legal(state, 0 if script == FIRST else count_legal(state) - 1)


@kernel
def _choose_all(states: Array, rows: Array, dice: Array, script: int, actions: Array) -> None:
    for index in range(len(rows)):
        state = states[rows[index]]
        actions[index] = scripted_action(state, dice[rows[index], state.player], script)
