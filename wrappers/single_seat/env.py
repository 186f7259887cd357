"""The Gymnasium env in which a learner plays one seat, with its mask apart or in observations."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from matrio_env.baselines.runner.lineup import Opponents
from matrio_env.core.errors import InputError, ResetNeededError, as_integer, brief, whole_number
from matrio_env.core.game import View
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation, select
from matrio_env.formats.records import GameRecord
from matrio_env.wrappers.single_seat.episodes import Episodes, HasEpisodes


class Seat(HasEpisodes, gymnasium.Env[Observation, Any]):
    """What an env can be asked, whether it stands alone or is one row of a vector's `episodes`."""

    metadata: dict[str, Any] = render_metadata()

    def __init__(self, episodes: Episodes, row: int) -> None:
        self._episodes, self._row = episodes, row
        self.metadata = render_metadata()
        self.observation_space = episodes.observation_space
        self.action_space = episodes.action_space

    def action_masks(self) -> np.ndarray:
        """The learner's legal actions, as booleans."""
        return self._episodes.mask(self._row)

    def state(self) -> np.ndarray:
        """For a centralised critic: the global state, starting at the learner's seat."""
        vector: np.ndarray = self._episodes.state(np.array([self._row]))[0]
        return vector

    def hidden(self) -> dict[str, np.ndarray]:
        """Named blocks of what the learner cannot see: targets for a belief net."""
        blocks: dict[str, np.ndarray] = select(self._episodes.hidden(np.array([self._row])), 0)
        return blocks

    def view(self) -> View:
        """What the learner knows."""
        return self._episodes.view(self._row)

    def action_name(self, action: int) -> str:
        names = self._episodes.names
        return names[whole_number("action", action, 0, len(names) - 1)]

    def parse_action(self, name: str) -> int:
        return self._episodes.names.parse(name)

    def render(self) -> Any:
        return self._episodes.render(self._row)

    def close(self) -> None:
        self._episodes.renderer.close()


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

    def game_record(self) -> GameRecord:
        """The game so far, as `save_record` writes it."""
        return self._episodes.record()

    def _observation(self) -> Observation:
        return select(self._episodes.observe(), 0)


class LegalActions(spaces.Discrete[np.int64]):
    """Samples among `legal`. Libraries' pre-checks and random warm-ups pass no mask."""

    def __init__(self, legal: np.ndarray) -> None:
        super().__init__(len(legal))
        self.legal = legal

    def sample(
        self, mask: np.ndarray | None = None, probability: np.ndarray | None = None
    ) -> np.int64:
        if mask is None and probability is None:
            mask = self.legal.astype(np.int8)
        return super().sample(mask, probability)


class MaskInObservation(gymnasium.ObservationWrapper[dict[str, Any], Any, Observation]):
    """Observations are dicts, whose two `keys` hold the env's observation and its mask."""

    def __init__(self, env: SingleSeatEnv, keys: tuple[str, str], dtype: type) -> None:
        super().__init__(env)
        self._seat, self._keys, self._dtype = env, keys, dtype
        count = int(env.action_space.n)  # type: ignore[attr-defined]
        # Set on the inner env, since Tianshou reads it from there.
        env.action_space = self._actions = LegalActions(np.ones(count, np.bool_))
        parts = (env.observation_space, spaces.Box(0, 1, (count,), dtype))
        self.observation_space = spaces.Dict(dict(zip(keys, parts, strict=True)))

    def observation(self, observation: Observation) -> dict[str, Any]:
        mask = self._actions.legal = self._seat.action_masks()
        return dict(zip(self._keys, (observation, mask.astype(self._dtype)), strict=True))
