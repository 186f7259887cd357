"""The AEC wrapper that takes a card and its place as one action."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.base import Policy
from matrio_env.core.errors import InputError, as_integer, whole_number
from matrio_env.core.game import Options
from matrio_env.envs.aec import GameEnv
from matrio_env.wrappers.base import GameWrapper
from matrio_env.wrappers.moves import NO_PICK, Moves

__all__ = ["WholeMoves"]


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
