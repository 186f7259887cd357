"""The AEC wrapper that shapes rewards."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from matrio_env.baselines.runner.shaping import Shaping
from matrio_env.core.errors import InputError
from matrio_env.core.game import Options
from matrio_env.envs.batch import GameBatch
from matrio_env.wrappers.base import GameWrapper

__all__ = ["ShapedRewards"]


class ShapedRewards(GameWrapper):
    """Adds gamma × (potential now) − (potential at the agent's last action) to each reward.

    It is paid when the agent is next to move, is knocked out, or the game stops.
    """

    _totals: dict[str, float]

    def __init__(self, env: Any, gamma: float, shaping: float = 1.0) -> None:
        super().__init__(env)
        self._shaping = Shaping(self._game.variant.game, 1, shaping, gamma)
        self._open_accounts()

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._open_accounts()

    def step(self, action: Any) -> None:
        self._account_for(partial(self.env.step, action))

    def forfeit(self) -> None:
        self._account_for(self.env.forfeit)

    @property
    def rewards(self) -> dict[str, float]:  # type: ignore[override]
        self._require_every_step()
        return self._rewards

    @property
    def _cumulative_rewards(self) -> dict[str, float]:  # type: ignore[override]
        self._require_every_step()
        return self._totals

    def _account_for(self, advance: Callable[[], None]) -> None:
        before = GameBatch.from_envs([self._game])
        mover = self.agent_selection
        is_acting = not self._is_done(mover)
        advance()
        if is_acting:
            self._pay(before, mover, terminated=False)
            self._have_acted += [mover] * (mover not in self._have_acted)
        self._totals[mover] = 0.0
        self._rewards = dict(self.env.rewards)
        after, infos = GameBatch.from_envs([self._game]), self._game.infos
        # Not the selection, which may be leaving: PettingZoo's converter drops that step's rewards.
        next_mover = self.possible_agents[after.player[0]]
        for agent in self._have_acted.copy():
            if agent == next_mover or self._is_done(agent) or infos[agent]["out"]:
                # A wrapper underneath may terminate a game that the engine has not ended.
                terminated = self.terminations[agent] or infos[agent]["out"]
                self._rewards[agent] += self._pay(after, agent, terminated=terminated)
                self._have_acted.remove(agent)
        # Agents that had left are back if a wrapper underneath has dealt the next game.
        totals = self._totals
        self._totals = {
            agent: totals.get(agent, 0.0) + self._rewards[agent] for agent in self.agents
        }
        self._was_done = self._all_done()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.last(observe)
        reward = self._cumulative_rewards[self.agent_selection]
        return observation, reward, terminated, truncated, info

    def _all_done(self) -> bool:
        return all(map(self._is_done, self.agents))

    def _require_every_step(self) -> None:
        if self._all_done() and not self._was_done:
            raise InputError(
                "The game was ended without a step of ShapedRewards, so its rewards would be "
                "wrong. Put ShapedRewards outside a wrapper such as TerminateIllegalWrapper."
            )

    def _open_accounts(self) -> None:
        self._was_done = self._all_done()
        self._rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._totals = dict.fromkeys(self.possible_agents, 0.0)
        self._have_acted: list[str] = []

    def _pay(self, game: GameBatch, agent: str, *, terminated: bool) -> float:
        seats = np.array([self._game.seat_of(agent)])
        return float(
            self._shaping.pay(game, np.zeros_like(seats), seats, np.array([terminated]))[0]
        )
