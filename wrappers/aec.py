"""Wrappers for the AEC env: one shapes its rewards, and one takes whole moves."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from pettingzoo.utils.wrappers.base import BaseWrapper

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.runner.shaping import Shaping
from matrio_env.core.errors import InputError, as_integer, whole_number
from matrio_env.core.game import Options
from matrio_env.envs.aec import GameEnv, game_env_in
from matrio_env.envs.batch import GameBatch
from matrio_env.wrappers.moves import NO_PICK, Moves

__all__ = ["ShapedRewards", "WholeMoves"]


class GameWrapper(BaseWrapper[str, dict[str, Any], Any]):
    """An AEC wrapper whose copies stay wrapped."""

    env: Any

    def __init__(self, env: Any) -> None:
        self._game = game_env_in(env, type(self).__name__)
        super().__init__(env)

    @property
    def render_mode(self) -> str | None:
        return self._game.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._game.render_mode = mode

    def clone(self) -> Self:
        return copy.deepcopy(self)

    def resample_hidden(self, agent: str, seed: int | None = None) -> Self:
        # The memo puts the resampled game wherever the copy would have held this one.
        return copy.deepcopy(self, {id(self._game): self._game.resample_hidden(agent, seed)})

    def render(self, agent: str | None = None) -> Any:
        # Other wrappers may be in between, and theirs takes no agent.
        return self.env.render() if agent is None else self._game.render(agent)

    def _is_done(self, agent: str) -> bool:
        """Whether the agent has left, or has only None left to play."""
        return self.terminations.get(agent, True) or self.truncations[agent]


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


class WholeMoves(GameWrapper):
    """One action for each card and place. Picks of other phases stay single actions."""

    def __init__(self, env: GameEnv) -> None:
        super().__init__(env)
        if env is not self._game:
            raise InputError("WholeMoves goes directly on the env, under any other wrapper.")
        self._moves = Moves(env.variant)
        if env.agents:
            self._moves.require_whole(env.raw_states()[0])
        self.action_spaces = {
            agent: spaces.Discrete(len(self._moves)) for agent in env.possible_agents
        }
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=copy.deepcopy(env.encoding.space),
                action_mask=spaces.Box(0, 1, (len(self._moves),), np.int8),
            )
            for agent in env.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[self.possible_agents[self._game.seat_of(agent)]]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[self.possible_agents[self._game.seat_of(agent)]]

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        if options:
            # A refused position must leave the game in progress as it was.
            trial = self._game.clone()
            trial.reset(seed, options)
            self._moves.require_whole(trial.raw_states()[0])
        self._game.reset(seed, options)
        self._widen_infos()

    def step(self, action: Any) -> None:
        game, move = self._game, as_integer(action)
        if not game.agents or self._is_done(game.agent_selection):
            game.step(action)
        elif move is not None and 0 <= move < len(self._moves) and self._mask()[move]:
            for pick in self._moves.picks[move].tolist():
                if pick != NO_PICK:
                    game.step(pick)
        elif move is not None and game.on_illegal == "forfeit":
            game.forfeit()
        else:
            raise self._moves.refusal(game.raw_states(), action if move is None else move)
        self._widen_infos()

    def observe(self, agent: str) -> dict[str, Any]:
        seen = self._game.observe(agent)
        return {**seen, "action_mask": self._widened(seen["action_mask"])}

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        _, *rest = self._game.last(observe=False)
        return (self.observe(self.agent_selection) if observe else None, *rest)  # type: ignore[return-value]

    def resample_hidden(self, agent: str, seed: int | None = None) -> "WholeMoves":
        other: WholeMoves = super().resample_hidden(agent, seed)
        other._widen_infos()
        return other

    def legal_actions(self) -> list[int]:
        return list(map(int, self._mask().nonzero()[0]))

    def action_name(self, action: int) -> str:
        return self._moves.names[whole_number("action", action, 0, len(self._moves) - 1)]

    def parse_action(self, name: str) -> int:
        return self._moves.names.parse(name)

    def move_of(self, policy: Policy) -> int:
        """The whole move of a policy. Its own `act` gives one pick, in the env's numbering."""
        trial = self._game.clone()
        first = policy.act(trial)
        trial.step(first)
        second = policy.act(trial) if self._moves.is_half_made(trial.raw_states()[0]) else NO_PICK
        if policy.memory_size:
            # What the policy made of both picks was written beside the trial game.
            trial.memories.commit()
            where = (
                policy.memory_key,
                np.zeros(1, np.int64),
                np.array([self._game.seat_of(self.agent_selection)]),
            )
            self._game.memories.write(*where, trial.memories.read(*where), acted=True)
        return int((self._moves.picks == (first, second)).all(axis=1).argmax())

    def _mask(self) -> np.ndarray:
        mask: np.ndarray = self._moves.masks(self._game.raw_states())[0]
        return mask

    def _widened(self, picks: np.ndarray) -> np.ndarray:
        return self._mask() if picks.any() else np.zeros(len(self._moves), np.int8)

    def _widen_infos(self) -> None:
        for info in self.infos.values():
            if "action_mask" in info:
                info["action_mask"] = self._widened(info["action_mask"])
