"""Tianshou: envs for one seat, a collector for all seats, and networks that obey masks."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

from typing import Any

import numpy as np

from matrio_env.baselines import Policy
from matrio_env.core.errors import InputError, ResetNeededError, import_extra, whole_number
from matrio_env.core.record import Array
from matrio_env.encoders import Observation
from matrio_env.variant import MAX_ENVS
from matrio_env.wrappers.all_seats import AllSeats, Visits
from matrio_env.wrappers.episodes import seeds_from
from matrio_env.wrappers.masked import MaskInObservation
from matrio_env.wrappers.scoring import ScoringPolicy
from matrio_env.wrappers.single_seat import SingleSeatEnv

import_extra("tianshou", "tianshou")

import torch
from tianshou.algorithm.algorithm_base import Algorithm
from tianshou.algorithm.algorithm_base import Policy as TianshouPolicy
from tianshou.data import Batch, CollectStats, VectorReplayBuffer, to_numpy
from tianshou.data.collector import BaseCollector
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import ActionReprNet

_DEFAULT_ROWS_PER_SEAT = 512


def make_env(game: str, **options: Any) -> MaskInObservation:
    """One seat of a game. `options` are those of the Gymnasium single-seat env."""
    return MaskInObservation(SingleSeatEnv(game, **options), ("obs", "mask"), np.bool_)


def make_vector_env(
    game: str, num_envs: int = 16, seed: int | None = None, **options: Any
) -> DummyVectorEnv:
    """Many of `make_env`, for Tianshou's own `Collector`."""
    seeds = seeds_from(seed, whole_number("num_envs", num_envs, 1, MAX_ENVS))
    envs = DummyVectorEnv([lambda: make_env(game, **options)] * len(seeds))
    envs.seed(seeds)  # type: ignore[arg-type]
    return envs


class MaskedActor(ActionReprNet[Any]):
    """Makes an actor that gives logits obey the mask, which Tianshou's PPO and A2C ignore."""

    def __init__(self, actor: torch.nn.Module) -> None:
        super().__init__()
        if getattr(actor, "softmax_output", False) or getattr(actor, "softmax", False) is True:
            raise InputError("MaskedActor needs logits. Build the actor without its softmax.")
        self.actor = actor

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        logits, state = self.actor(obs.obs, state=state, info=info)
        illegal = torch.as_tensor(obs.mask == 0, device=logits.device)
        return logits.masked_fill(illegal, -torch.inf), state


class MaskedCritic(torch.nn.Module):
    """Hands a critic the observation without its mask."""

    def __init__(self, critic: torch.nn.Module) -> None:
        super().__init__()
        self.critic = critic

    def forward(self, obs: Any, **kwargs: Any) -> Any:
        return self.critic(obs.obs, **kwargs)


class SelfPlayEnv(AllSeats):
    """Games in which one policy plays every seat, for a `SelfPlayCollector`."""

    def __len__(self) -> int:
        return self.num_envs

    def close(self) -> None:
        """There is nothing to release."""


class SelfPlayCollector(BaseCollector[CollectStats]):
    """Gives each seat of each env a sub-buffer, number `env * players + seat`.

    So `rew` and `obs_next` belong to the seat that acted, and single-agent algorithms work.
    A step is a stored transition, and an episode is one seat's game.
    """

    def __init__(
        self,
        policy: TianshouPolicy | Algorithm[Any, Any],
        env: SelfPlayEnv,
        buffer: VectorReplayBuffer | None = None,
        exploration_noise: bool = False,
    ) -> None:
        if not isinstance(env, SelfPlayEnv):
            raise InputError(f"SelfPlayCollector needs a SelfPlayEnv, not {type(env).__name__}.")
        seats = env.num_envs * env.num_players
        if buffer is None:
            buffer = VectorReplayBuffer(_DEFAULT_ROWS_PER_SEAT * seats, seats)
        if getattr(buffer, "buffer_num", 1) < seats:
            raise InputError(
                f"The buffer needs {seats} sub-buffers: one for each seat of each env."
            )
        super().__init__(policy, env, buffer, exploration_noise)  # type: ignore[arg-type]
        self._seats = env
        self._room = buffer.maxsize // buffer.buffer_num
        self._visits: Visits | None = None
        self._picks: Any = None
        self._waiting = np.zeros(seats, np.bool_)

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Any, Any]:
        if gym_reset_kwargs and "seed" in gym_reset_kwargs:
            self._seats.seed(gym_reset_kwargs["seed"])
        self._visits = self._seats.deal()
        self._waiting[:] = False
        return _shown(self._visits), Batch()

    def _collect(
        self,
        n_step: int | None = None,
        n_episode: int | None = None,
        random: bool = False,
        render: float | None = None,
        gym_reset_kwargs: dict[str, Any] | None = None,
    ) -> CollectStats:
        if self._visits is None:
            raise ResetNeededError("Call reset() first, or pass reset_before_collect=True.")
        stored = np.zeros(len(self._waiting), np.int64)
        returns: list[float] = []
        lengths: list[int] = []
        while stored.sum() < n_step if n_step else len(returns) < (n_episode or 0):
            shown = _shown(self._visits)
            actions = self._choose(shown, random)
            seats, transitions = self._settle(self._visits, Batch(obs=shown, act=actions))
            if len(seats):
                stored[seats] += 1
                if n_step and stored.max() > self._room:
                    raise InputError(
                        f"One collect overflowed a sub-buffer of {self._room} rows. "
                        "Pass a larger buffer, or use more envs."
                    )
                _, totals, counts, _ = self.buffer.add(transitions, buffer_ids=seats)
                done = transitions.terminated | transitions.truncated
                returns += totals[done].tolist()
                lengths += counts[done].tolist()
            self._visits = self._seats.step(actions)
            if self._seats.over.any():
                self._visits = self._seats.deal(self._seats.over)
        self.collect_step += int(stored.sum())
        self.collect_episode += len(returns)
        return CollectStats.with_autogenerated_stats(
            np.array(returns), np.array(lengths), len(returns), int(stored.sum())
        )

    def _choose(self, shown: Batch, random: bool) -> Array:
        if random:
            return np.array([self.action_space.sample(mask) for mask in shown.mask.view(np.int8)])
        asked: Any = Batch(obs=shown, info=Batch())
        with torch.no_grad():
            answer = self.policy(asked)
        if answer.get("state") is not None:
            raise InputError("SelfPlayCollector cannot keep a recurrent policy's state.")
        actions = np.asarray(to_numpy(answer.act))
        return (
            self.policy.add_exploration_noise(actions, asked) if self.exploration_noise else actions
        )

    def _settle(self, visits: Visits, picks: Batch) -> tuple[Array, Any]:
        """Close the visited seats' last picks, and let their new ones wait."""
        seats = np.arange(len(picks)) * self._seats.num_players + visits.seat
        if self._picks is None:
            self._picks = picks[np.zeros(len(self._waiting), np.int64)]
        leaving = visits.terminated | visits.truncated
        waiting = self._waiting[seats]
        # A seat that leaves without ever having moved keeps its reward on the row that it left by.
        unmoved = leaving & ~waiting
        self._picks[seats[unmoved]] = picks[unmoved]
        closed = leaving | waiting
        transitions = self._picks[seats[closed]]
        transitions.update(
            obs_next=picks.obs[closed],
            rew=visits.reward[closed],
            terminated=visits.terminated[closed],
            truncated=visits.truncated[closed],
        )
        self._picks[seats], self._waiting[seats] = picks, ~leaving
        return seats[closed], transitions


def _shown(visits: Visits) -> Batch:
    return Batch(obs=visits.observation, mask=visits.action_mask)


def as_policy(trained: TianshouPolicy | Algorithm[Any, Any], game: str, **settings: Any) -> Policy:
    """An algorithm or its policy, as a policy for `evaluate`.

    `settings` are `encoder`, `mode` and `seed`. Q-learning wants `mode="argmax"`.
    """
    policy: Any = trained.policy if isinstance(trained, Algorithm) else trained

    def score(observations: Observation, masks: Array) -> Array:
        with torch.no_grad():
            logits = policy(Batch(obs=Batch(obs=observations, mask=masks), info=Batch())).logits
            if hasattr(policy, "compute_q_value"):
                logits = policy.compute_q_value(logits, None)
        return np.asarray(to_numpy(logits))

    return ScoringPolicy(score, game, "tianshou", **settings)
