"""Potential-based reward shaping (Ng, Harada and Russell, 1999)."""

from typing import Any

import numpy as np

from matrio_env.baselines.decisions import potentials_of
from matrio_env.baselines.heuristics import potential
from matrio_env.core.errors import InputError, real_number
from matrio_env.core.game import Game, Options
from matrio_env.core.record import Array
from matrio_env.core.state import FINISHED
from matrio_env.wrappers.base import GameWrapper

MAX_WEIGHT = 1000


class Shaping:
    """A game's potential with a weight, and the learner's discount."""

    def __init__(self, game: Game, weight: float, gamma: float | None) -> None:
        self.weight = real_number("shaping", weight, 0, MAX_WEIGHT)
        self.gamma = 1.0 if gamma is None else real_number("gamma", gamma, 0, 1)
        if self.weight and gamma is None:
            raise InputError("Shaping needs gamma, the discount that the learner trains with.")
        if self.weight and not potential.is_defined(game.state.dtype):
            raise InputError(f"{game.title} has no potential to shape rewards with.")

    def potentials(self, states: Array, rows: Array, seats: Array) -> Array:
        """0 for a seat whose game has ended. A truncated game keeps its own, for bootstrapping."""
        ended = (states["status"][rows] == FINISHED) | (states["out"][rows] >> seats & 1 == 1)
        return np.where(ended, 0.0, self.weight * potentials_of(states, rows, seats))


class ShapedRewards(GameWrapper):
    """Adds gamma × (potential now) − (potential at the agent's last action) to each reward.

    It is paid when the agent is next to move, is knocked out, or the game stops.
    """

    def __init__(self, env: Any, gamma: float, shaping: float = 1.0) -> None:
        super().__init__(env)
        self._shaping = Shaping(self._game._variant.game, shaping, gamma)
        self._open_accounts()

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._open_accounts()

    def step(self, action: Any) -> None:
        self._game._require_game()
        mover = self.agent_selection
        acting = {} if self._is_done(mover) else {mover: self._potentials()[mover]}
        self.env.step(action)
        self._acted_at |= acting
        self._cumulative_rewards[mover] = 0.0
        self.rewards = dict(self.env.rewards)
        now, infos = self._potentials(), self._game.infos
        for agent in list(self._acted_at):
            if agent == self.agent_selection or self._is_done(agent) or infos[agent]["out"]:
                # A wrapper underneath may terminate a game that the engine has not ended.
                ahead = 0.0 if self.terminations[agent] else self._shaping.gamma * now[agent]
                self.rewards[agent] += ahead - self._acted_at.pop(agent)
        # Agents that had left are back if a wrapper underneath has dealt the next game.
        totals = self._cumulative_rewards
        self._cumulative_rewards = {
            agent: totals.get(agent, 0.0) + self.rewards[agent] for agent in self.agents
        }

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.last(observe)
        reward = self._cumulative_rewards[self.agent_selection]
        return observation, reward, terminated, truncated, info

    def _open_accounts(self) -> None:
        self.rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._acted_at: dict[str, float] = {}

    def _potentials(self) -> dict[str, float]:
        seats = np.arange(len(self.possible_agents))
        potentials = self._shaping.potentials(self._game._states, np.zeros_like(seats), seats)
        return dict(zip(self.possible_agents, potentials.tolist(), strict=True))
