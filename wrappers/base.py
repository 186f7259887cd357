"""What the AEC wrappers share."""

import copy
from typing import Any, Self

from pettingzoo.utils.wrappers.base import BaseWrapper

from matrio_env.envs.aec import game_env_in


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
