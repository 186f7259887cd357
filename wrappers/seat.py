"""What a single-seat env can be asked, whether it stands alone or is one of a vector's."""

from collections.abc import Mapping
from typing import Any, NoReturn

import gymnasium
import numpy as np

from matrio_env.core.errors import InputError
from matrio_env.core.game import View
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation, select
from matrio_env.wrappers.episodes import Episodes, HasEpisodes


class Seat(HasEpisodes, gymnasium.Env[Observation, Any]):
    """The learner's seat in one row of `episodes`."""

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
        return self._episodes.action_name(action)

    def parse_action(self, name: str) -> int:
        return self._episodes.names.parse(name)

    def render(self) -> Any:
        return self._episodes.render(self._row)

    def close(self) -> None:
        self._episodes.renderer.close()


class SubEnv(Seat):
    """One env of a native vector. Only the vector can move it."""

    def seed_generator(self, seed: int) -> None:
        super().reset(seed=seed)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "These envs move together and share their opponents. "
            "Call reset, step and set_opponents on the vector env."
        )

    reset = step = set_opponents = _refuse


class SubEnvs:
    """Made and seeded when asked for, since most runs never ask and may have many envs."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._made: dict[int, SubEnv] = {}
        self._seeds: dict[int, int] = {}

    def __getitem__(self, index: int) -> SubEnv:
        row = range(self._episodes.size)[index]
        if row not in self._made:
            self._made[row] = SubEnv(self._episodes, row)
            if row in self._seeds:
                self._made[row].seed_generator(self._seeds.pop(row))
        return self._made[row]

    def seed(self, seeds: Mapping[int, int | None]) -> None:
        """Do to each `np_random` what a single env's `reset` would."""
        for row, seed in seeds.items():
            if seed is None:
                continue
            if row in self._made:
                self._made[row].seed_generator(seed)
            else:
                self._seeds[row] = seed
