"""The Gymnasium env in which a learner plays one seat."""

from typing import Any

from matrio_env.baselines.runner.lineup import Opponents
from matrio_env.core.errors import InputError, ResetNeededError, as_integer, brief
from matrio_env.encoders import Observation, select
from matrio_env.formats.records import GameRecord
from matrio_env.wrappers.episodes import Episodes
from matrio_env.wrappers.seat import Seat

__all__ = ["SingleSeatEnv"]


class SingleSeatEnv(Seat):
    """One seat of a game, with opponents in the others. `options` are those of `Episodes`."""

    def __init__(
        self, game: str, opponents: Opponents = "random", *, frameskip: int = 1, **options: Any
    ) -> None:
        # TorchRL's GymEnv passes this to every env that it makes.
        if as_integer(frameskip) != 1:
            raise InputError(
                f"A pick cannot repeat, so frameskip must be 1, not {brief(frameskip)}."
            )
        super().__init__(Episodes(game, 1, opponents=opponents, **options), 0)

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

    def set_opponents(self, opponents: Opponents) -> None:
        """Change the opponents, from the next game on."""
        self._episodes.set_opponents(opponents)

    def game_record(self) -> GameRecord:
        """The game so far, as `save_record` writes it."""
        return self._episodes.record()

    def _observation(self) -> Observation:
        return select(self._episodes.observe(), 0)
