"""Stable-Baselines3 and sb3-contrib: a native VecEnv, and trained models as policies."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from matrio_env.baselines.policies.sb3 import ModelPolicy, load
from matrio_env.baselines.policies.sb3_networks import Rescale, ScorerPolicy
from matrio_env.baselines.runner.lineup import Opponents
from matrio_env.core.chance import Seeds, seeds_for
from matrio_env.core.errors import InputError, needing_extra
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation
from matrio_env.envs.indices import action_array
from matrio_env.wrappers.single_seat.vector import ManySeats

with needing_extra("sb3"):
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor

__all__ = ["ModelPolicy", "Rescale", "ScorerPolicy", "SingleSeatVecEnv", "load", "make_vec_env"]

Indices = int | Iterable[int] | None
_PER_ENV = ("action_masks", "state", "hidden", "render")


def make_vec_env(
    game: str,
    num_envs: int = 128,
    opponents: Opponents = "random",
    seed: Seeds = None,
    **options: Any,
) -> VecEnv:
    """Envs for MaskablePPO, under a VecMonitor. `options` are those of the single-seat env."""
    envs = SingleSeatVecEnv(game, num_envs, opponents=opponents, **options)
    if seed is not None:
        envs.seed(seed)
    return VecMonitor(envs)


class SingleSeatVecEnv(ManySeats, VecEnv):
    """Gives what `DummyVecEnv` gives over `SingleSeatEnv`s with the same options."""

    def __init__(self, game: str, num_envs: int = 128, **options: Any) -> None:
        ManySeats.__init__(self, game, num_envs, options)
        episodes = self._episodes
        VecEnv.__init__(self, episodes.size, episodes.observation_space, episodes.action_space)
        self.metadata = render_metadata()

    def seed(self, seed: Seeds = None) -> list[int | None]:
        """Seed the next reset. SB3's own method would draw on NumPy's global generator."""
        self._seed_next_reset(seeds_for(seed, self.num_envs).tolist())
        return self._next_seeds.copy()

    def reset(self) -> Observation:
        self._reset_envs(np.ones(self.num_envs, np.bool_), None, self._shared_options())
        self._reset_options()
        self.reset_infos = self._episodes.each_info()
        return self._episodes.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = action_array(actions, self.num_envs)

    def step_wait(self) -> tuple[Observation, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        episodes = self._episodes
        rewards = episodes.step(self._actions).astype(np.float32)
        dones, infos = episodes.over, episodes.each_info()
        for info, is_cut in zip(infos, (dones & ~episodes.terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_cut
        if len(rows := dones.nonzero()[0]):
            finals = episodes.restart(rows)
            for row, last, info in zip(
                rows.tolist(), finals, episodes.each_info(rows), strict=True
            ):
                infos[row]["terminal_observation"], self.reset_infos[row] = last, info
        return episodes.observe(), rewards, dones, infos

    def env_method(
        self, method_name: str, *method_args: Any, indices: Indices = None, **method_kwargs: Any
    ) -> list[Any]:
        rows = list(self._get_indices(indices))
        if method_name == "action_masks" and not (method_args or method_kwargs):
            return list(self.action_masks() if indices is None else self.action_masks()[rows])
        if method_name == "set_opponents":
            self._require_all(rows, "opponents")
            self.set_opponents(*method_args, **method_kwargs)
            return [None] * len(rows)
        # Such as reset or step, which would act on all the envs once for each.
        if method_name not in _PER_ENV and hasattr(self, method_name):
            raise AttributeError(f"These envs have no method {method_name!r} of their own.")
        return [self._attr(row, method_name)(*method_args, **method_kwargs) for row in rows]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [self._attr(row, attr_name) for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self._require_all(self._get_indices(indices), attr_name)
        setattr(self, attr_name, value)
        for row in range(self.num_envs):
            setattr(self._sub_env(row), attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            raise InputError('Pass render_mode="rgb_array" to get images.')
        return self.env_method("render")

    def close(self) -> None:
        self._episodes.renderer.close()

    def _attr(self, row: int, name: str) -> Any:
        """What the single env in `row` would have under `name`."""
        env = self._sub_env(row)
        return getattr(env if hasattr(env, name) and name != "set_opponents" else self, name)

    def _shared_options(self) -> dict[str, Any]:
        given = self._options
        if len(given) != self.num_envs or any(options != given[0] for options in given):
            raise InputError("These envs share their reset options. Pass set_options one dict.")
        return given[0]

    def _require_all(self, rows: Iterable[int], what: str) -> None:
        if set(rows) != set(range(self.num_envs)):
            raise InputError(f"These envs share their {what}, so leave `indices` out.")
