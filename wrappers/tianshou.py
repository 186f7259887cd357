"""Tianshou: envs for one seat, a collector for all seats, and networks that obey masks."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines import Policy
from matrio_env.baselines.policies.outside import Outputs, OutsidePolicy, State
from matrio_env.core.chance import Seeds
from matrio_env.core.errors import InputError, ResetNeededError, brief, needing_extra, whole_number
from matrio_env.encoders import Observation
from matrio_env.games.variant import MAX_ENVS
from matrio_env.wrappers.all_seats import AllSeats, Pairing, Visits
from matrio_env.wrappers.single_seat.env import MaskInObservation, SingleSeatEnv
from matrio_env.wrappers.single_seat.vector import seed_and_options, seeds_from

with needing_extra("tianshou"):
    import torch
    from tianshou.algorithm.algorithm_base import Algorithm
    from tianshou.algorithm.algorithm_base import Policy as TianshouPolicy
    from tianshou.data import Batch, CollectStats, VectorReplayBuffer, to_numpy, to_torch
    from tianshou.data.collector import BaseCollector
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import ActionReprNet

    from matrio_env.baselines.scorer import ActionScorer, ScorerHead

__all__ = [
    "MaskedActor",
    "MaskedCritic",
    "SelfPlayCollector",
    "SelfPlayEnv",
    "as_policy",
    "make_env",
    "make_vector_env",
    "with_scorer",
]

_DEFAULT_ROWS_PER_SEAT = 512


def make_env(game: str, **options: Any) -> MaskInObservation:
    """One seat of a game. `options` are those of the Gymnasium single-seat env."""
    return MaskInObservation(SingleSeatEnv(game, **options), ("obs", "mask"), np.bool_)


def make_vector_env(
    game: str, num_envs: int = 16, seed: Seeds = None, **options: Any
) -> DummyVectorEnv:
    """Many of `make_env`, for Tianshou's own `Collector`."""
    size = whole_number("num_envs", num_envs, 1, MAX_ENVS)
    envs = _VectorEnv([lambda: make_env(game, **options)] * size)
    envs.seed(seed)
    return envs


class _VectorEnv(DummyVectorEnv):
    """Tianshou's own gives its envs neighbouring seeds or, at a reset, all the same one."""

    def seed(self, seed: Seeds = None) -> list[Any]:
        # Tianshou seeds by resetting. With None, that would fix the games before a fork.
        seeds = zip(self.workers, seeds_from(seed, len(self)), strict=True)
        return [None if own is None else worker.seed(own) for worker, own in seeds]

    def reset(self, env_id: Any = None, **kwargs: Any) -> tuple[Any, Any]:
        seeds, reset = seeds_from(kwargs.pop("seed", None), len(self)), super().reset
        if all(own is None for own in seeds):
            return reset(env_id, **kwargs)
        parts = [reset(row, seed=seeds[row], **kwargs) for row in self._wrap_id(env_id)]
        observations, infos = map(np.concatenate, zip(*parts, strict=True))
        return observations, infos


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


class _Logits(ScorerHead):
    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        return self.scorer(obs)[0], state


class _Values(ScorerHead):
    def forward(self, obs: Any, **_: Any) -> torch.Tensor:
        return self.scorer.values(obs["summary"])


def with_scorer(scorer: ActionScorer) -> tuple[MaskedActor, MaskedCritic]:
    """An actor and a critic that share it, for an env with the encoder `moves` or `actions`."""
    return MaskedActor(_Logits(scorer)), MaskedCritic(_Values(scorer))


class SelfPlayEnv(AllSeats):
    """Games in which one policy plays every seat, for a `SelfPlayCollector`."""

    def __len__(self) -> int:
        return self.num_envs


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
        self._pairing = Pairing(env.num_envs)
        self._unplayed_seed: Any = None

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Any, Any]:
        seed, options = seed_and_options(gym_reset_kwargs)
        self._visits = self._seats.deal(seed=seed, options=options)
        self._unplayed_seed = seed
        self._pairing = Pairing(self._seats.num_envs)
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
        if render and self._seats.render_mode is None:
            raise InputError("To render, make the SelfPlayEnv with a render_mode.")
        seed, options = seed_and_options(gym_reset_kwargs)
        # Once, for the next deals. Seeding at every deal would repeat one game for ever.
        if seed is not None and not np.array_equal(seed, self._unplayed_seed):
            self._seats.seed(seed)
        self._unplayed_seed = None
        stored = np.zeros(self.buffer.buffer_num, np.int64)
        returns: list[float] = []
        lengths: list[int] = []
        while stored.sum() < n_step if n_step else len(returns) < (n_episode or 0):
            shown = _shown(self._visits)
            actions = self._choose(shown, random)
            seats, transitions = self._transitions(self._visits, Batch(obs=shown, act=actions))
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
            if render:
                self._seats.render()
                time.sleep(render)
            if self._seats.over.any():
                self._visits = self._seats.deal(self._seats.over, options=options)
        self.collect_step += int(stored.sum())
        self.collect_episode += len(returns)
        return CollectStats.with_autogenerated_stats(
            np.array(returns), np.array(lengths), len(returns), int(stored.sum())
        )

    def _choose(self, shown: Batch, random: bool) -> np.ndarray:
        if random:
            return np.array([self.action_space.sample(mask) for mask in shown.mask.view(np.int8)])
        asked: Any = Batch(obs=shown, info=Batch())
        with torch.no_grad():
            answer = self.policy(asked)
        if answer.get("state") is not None:
            raise InputError("SelfPlayCollector cannot keep a recurrent policy's state.")
        actions = _array(answer.act)
        return (
            self.policy.add_exploration_noise(actions, asked) if self.exploration_noise else actions
        )

    def _transitions(self, visits: Visits, picks: Batch) -> tuple[np.ndarray, Any]:
        """Those that the visits complete, after the numbers of their sub-buffers."""
        envs = np.arange(self._seats.num_envs)
        rows, ends, _ = self._pairing.pair(picks, envs, visits.seat, visits.first, visits.leaving)
        rows.update(
            obs_next=picks.obs[ends],
            rew=visits.reward[ends],
            terminated=visits.terminated[ends],
            truncated=visits.truncated[ends],
        )
        return ends * self._seats.num_players + visits.seat[ends], rows


def _shown(visits: Visits) -> Batch:
    return Batch(obs=visits.observation, mask=visits.action_mask)


def as_policy(trained: TianshouPolicy | Algorithm[Any, Any], game: str, **settings: Any) -> Policy:
    """An algorithm or its policy, as a policy for `evaluate`.

    `settings` are `encoder`, `mode` and `seed`. A Q-network's default `mode` is `argmax`. A
    recurrent network's state is kept for each game and seat.
    """
    policy = trained.policy if isinstance(trained, Algorithm) else trained
    if not isinstance(policy, torch.nn.Module):
        raise InputError(f"as_policy needs an Algorithm or its policy, not {brief(trained)}.")
    if hasattr(policy, "compute_q_value"):
        settings.setdefault("mode", "argmax")
    space = getattr(policy, "observation_space", None)
    if isinstance(space, spaces.Dict) and "mask" in space.spaces:
        space = space.spaces.get("obs")
    return _NetworkPolicy(policy, space, game, "tianshou", **settings)


class _NetworkPolicy(OutsidePolicy):
    def forward(self, observation: Observation, mask: np.ndarray, state: State) -> Outputs:
        """In a state, the key None holds one that the network keeps bare."""
        policy, given = self._network, None
        if state:
            given = to_torch(state[None] if None in state else Batch(state), device=self.device)
        answer = policy(Batch(obs=Batch(obs=observation, mask=mask), info=Batch()), given)
        logits, kept = answer.logits, answer.get("state")
        if hasattr(policy, "compute_q_value"):
            logits = policy.compute_q_value(logits, None)
        elif isinstance(answer.get("dist"), torch.distributions.Categorical):
            # What Tianshou calls logits are probabilities, if the actor ends in a softmax.
            logits = answer.dist.logits
        parts = {} if kept is None else kept if isinstance(kept, Batch) else {None: kept}
        return Outputs(_array(logits), {key: _array(part) for key, part in parts.items()})


def _array(values: Any) -> np.ndarray:
    return np.asarray(to_numpy(values))
