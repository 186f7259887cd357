"""The Gymnasium env in which a learner plays one seat."""

from typing import Any

import gymnasium
from gymnasium import spaces

from matrio_env.baselines.lineup import Opponents
from matrio_env.compiler.record import Array
from matrio_env.core.errors import InputError, ResetNeededError, as_integer, brief
from matrio_env.core.game import View
from matrio_env.core.layout import Layout
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation, select
from matrio_env.formats.records import GameRecord
from matrio_env.wrappers.episodes import Episodes

__all__ = ["SingleSeatEnv"]


class SingleSeatEnv(gymnasium.Env[Observation, Any]):
    """One seat of a game, with opponents in the others. `options` are those of `Episodes`."""

    metadata: dict[str, Any] = render_metadata()

    def __init__(
        self, game: str, opponents: Opponents = "random", *, frameskip: int = 1, **options: Any
    ) -> None:
        # TorchRL's GymEnv passes this to every env that it makes.
        if as_integer(frameskip) != 1:
            raise InputError(
                f"A pick cannot repeat, so frameskip must be 1, not {brief(frameskip)}."
            )
        self.metadata = render_metadata()
        self._episodes = Episodes(game, 1, opponents=opponents, **options)
        self.observation_space = self._episodes.observation_space
        self.action_space = self._episodes.action_space
        self.render_mode = self._episodes.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Deal, and play up to the learner's first decision. `options` may set a position."""
        self._episodes.reset({0: seed}, options)
        super().reset(seed=as_integer(seed))
        return self._observation(), self._episodes.info(0)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        episodes.require_games()
        if episodes.terminated[0] or episodes.truncated[0]:
            raise ResetNeededError("The episode is over. Call reset() to start another.")
        reward = episodes.step(episodes.action_for(action)).item()
        flags = episodes.terminated.item(), episodes.truncated.item()
        return self._observation(), reward, *flags, episodes.info(0)

    def action_masks(self) -> Array:
        """The learner's legal actions, as booleans."""
        mask: Array = self._episodes.masks()[0]
        return mask

    @property
    def state_space(self) -> spaces.Box:
        return self._episodes.state_space

    @property
    def layout(self) -> Layout:
        return self._episodes.layout

    def state(self) -> Array:
        """For a centralised critic: the global state, starting at the learner's seat."""
        vector: Array = self._episodes.state()[0]
        return vector

    def hidden(self) -> dict[str, Array]:
        """Named blocks of what the learner cannot see: targets for a belief net."""
        blocks: dict[str, Array] = select(self._episodes.hidden(), 0)
        return blocks

    def set_opponents(self, opponents: Opponents) -> None:
        """Change the opponents, from the next game on."""
        self._episodes.set_opponents(opponents)

    def view(self) -> View:
        """What the learner knows."""
        return self._episodes.view(0)

    def action_name(self, action: int) -> str:
        return self._episodes.action_name(action)

    def parse_action(self, name: str) -> int:
        return self._episodes.names.parse(name)

    def render(self) -> Any:
        return self._episodes.render(0)

    def close(self) -> None:
        self._episodes.renderer.close()

    def game_record(self) -> GameRecord:
        """The game so far, as `save_record` writes it."""
        return self._episodes.record()

    def _observation(self) -> Observation:
        return select(self._episodes.observe(), 0)
