"""Many single seats that step together: what every library's env shares, and Gymnasium's own."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from matrio_env.core.chance import Seeds, seeds_for
from matrio_env.core.errors import InputError, ResetNeededError, as_integer, brief, one_of, unknown
from matrio_env.core.game import Options
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation
from matrio_env.envs.indices import action_array
from matrio_env.wrappers.single_seat.env import Seat
from matrio_env.wrappers.single_seat.episodes import Episodes, HasEpisodes

_MODES = tuple(mode.value for mode in AutoresetMode)
_RESET_ARGUMENTS = ("seed", "options")


class SubEnv(Seat):
    """One env of a native vector. Only the vector can move it."""

    def seed_generator(self, seed: int | None) -> None:
        super().reset(seed=seed)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "These envs move together and share their opponents. "
            "Call reset, step and set_opponents on the vector env."
        )

    reset = step = set_opponents = _refuse


class ManySeats(HasEpisodes):
    """The base of the Gymnasium, SB3 and TorchRL vector envs, which only convert its types."""

    def __init__(self, game: str, num_envs: int, options: Options) -> None:
        self._episodes = Episodes(game, num_envs, **options)
        self._next_seeds = seeds_from(None, self._episodes.size)
        self._last_seeds: dict[int, int] = {}
        self._sub_envs: dict[int, SubEnv] = {}

    def action_masks(self) -> np.ndarray:
        """(num_envs, actions): the legal actions, as booleans."""
        return self._episodes.masks()

    def state(self) -> np.ndarray:
        """For a centralised critic: each env's global state, starting at the learner's seat."""
        return self._episodes.state()

    def hidden(self) -> dict[str, np.ndarray]:
        """Named blocks of what each learner cannot see: targets for a belief net."""
        return self._episodes.hidden()

    def _seed_next_reset(self, seed: Seeds) -> None:
        self._next_seeds = seeds_from(seed, self._episodes.size)

    def _reset_envs(self, where: np.ndarray, seed: Any, options: Options | None) -> None:
        """Without a `seed`, an env takes the one that awaits it, or else its stream goes on."""
        given = self._next_seeds if seed is None else seeds_from(seed, self._episodes.size)
        seeds = {row: given[row] for row in where.nonzero()[0].tolist()}
        self._episodes.reset(seeds, options)
        for row, own in seeds.items():
            self._next_seeds[row] = None
            if own is not None:
                self._last_seeds[row] = own
                if row in self._sub_envs:
                    self._sub_envs[row].seed_generator(own)

    def _sub_env(self, index: int) -> SubEnv:
        """Made when asked for, since most runs never ask and may have many envs."""
        row = range(self._episodes.size)[index]
        if row not in self._sub_envs:
            self._sub_envs[row] = SubEnv(self._episodes, row)
            self._sub_envs[row].seed_generator(self._last_seeds.get(row))
        return self._sub_envs[row]


class SingleSeatVectorEnv(ManySeats, VectorEnv[Observation, Any, np.ndarray]):
    """Gives what `SyncVectorEnv` gives over `SingleSeatEnv`s with the same options and seeds."""

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        name = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(one_of("autoreset_mode", name, _MODES))
        self._same_step = self.autoreset_mode == AutoresetMode.SAME_STEP
        self._never_resets = self.autoreset_mode == AutoresetMode.DISABLED
        super().__init__(game, num_envs, options)
        self.metadata = {"autoreset_mode": self.autoreset_mode, **render_metadata()}
        self.num_envs = self._episodes.size
        self.single_observation_space = self._episodes.observation_space
        self.single_action_space = self._episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: Seeds | Sequence[int | None] = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """`seed` is one for all, or a list. `options` may hold a position, and `reset_mask`."""
        chosen = self._chosen_by(options)
        if isinstance(options, Mapping):
            options = {key: value for key, value in options.items() if key != "reset_mask"}
        self._reset_envs(chosen, seed, options)
        super().reset(seed=as_integer(seed))
        return self._episodes.observe(), self._infos(chosen)

    def step(
        self, actions: ArrayLike
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Take one action in every env. If any is refused, no env moves."""
        episodes = self._episodes
        if self._never_resets and episodes.over.any():
            raise ResetNeededError(
                f"The episode in env {episodes.over.argmax()} is over. "
                'Call reset(options={"reset_mask": terminated | truncated}).'
            )
        rewards = episodes.step(action_array(actions, self.num_envs))
        terminated, truncated = episodes.terminated.copy(), episodes.truncated.copy()
        finals = self._restart(episodes.over) if self._same_step else {}
        infos = self._infos(np.ones(self.num_envs, np.bool_)) | finals
        return episodes.observe(), rewards, terminated, truncated, infos

    @property
    def envs(self) -> list[SubEnv]:
        """Each env, to be asked what a single env can be asked. They move only together."""
        envs = [self._sub_env(row) for row in range(self.num_envs)]
        for env in envs:
            env.spec = env.spec or self.spec
        return envs

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute of that name, or what it returns if it is a method."""
        if name == "set_opponents":
            self.set_opponents(*args, **kwargs)
            return (None,) * self.num_envs
        found = (getattr(env, name) for env in self.envs)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or tuple has a value for each env. Anything else goes to all of them."""
        given = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(given) != self.num_envs:
            raise InputError(f"Expected {self.num_envs} values, one per env, not {len(given)}.")
        for env, value in zip(self.envs, given, strict=True):
            setattr(env, name, value)

    def render(self) -> Any:
        if self.render_mode is None:
            warnings.warn("Pass render_mode to make_vec() before calling render().", stacklevel=2)
            return None
        frames = self._episodes.frames()
        return frames and tuple(frames)

    def close_extras(self, **kwargs: Any) -> None:
        # Gymnasium 1.2 also closes an env whose arguments were refused.
        if hasattr(self, "_episodes"):
            self._episodes.renderer.close()

    def _chosen_by(self, options: object) -> np.ndarray:
        if not isinstance(options, Mapping) or "reset_mask" not in options:
            return np.ones(self.num_envs, np.bool_)
        mask = options["reset_mask"]
        if not isinstance(mask, np.ndarray) or (mask.dtype, mask.shape) != (bool, (self.num_envs,)):
            raise InputError(
                f"reset_mask must be an array of {self.num_envs} booleans, not {brief(mask)}."
            )
        return mask

    def _infos(self, present: np.ndarray) -> dict[str, Any]:
        infos = self._episodes.infos()
        return infos | {f"_{key}": present.copy() for key in infos}

    def _restart(self, is_over: np.ndarray) -> dict[str, Any]:
        """Start new episodes, and return the infos that describe the old ones."""
        rows = is_over.nonzero()[0]
        if not len(rows):
            return {}
        observations = np.full(self.num_envs, None)
        finals = {"final_obs": observations, "final_info": self._infos(is_over)}
        for row, last in zip(rows, self._episodes.restart(rows), strict=True):
            observations[row] = last
        return finals | {f"_{key}": is_over.copy() for key in finals}


def seeds_from(seed: Any, size: int) -> list[int | None]:
    """As `seeds_for`, but None, alone or in a list, lets an env's stream go on."""
    if seed is None:
        return [None] * size
    if not isinstance(seed, list | tuple):
        return list(seeds_for(seed, size).tolist())
    given = seeds_for([0 if each is None else each for each in seed], size).tolist()
    return [None if each is None else number for each, number in zip(seed, given, strict=True)]


def seed_and_options(kwargs: Mapping[str, Any] | None) -> tuple[Any, Any]:
    """Gymnasium's two arguments. Any other is refused, since it would have no effect."""
    given = kwargs or {}
    for key in given:
        if key not in _RESET_ARGUMENTS:
            raise unknown("reset argument", key, _RESET_ARGUMENTS)
    return given.get("seed"), given.get("options")
