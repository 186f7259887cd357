"""Tianshou: envs for one seat, a collector for all seats, and networks that obey masks."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

import time
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines import Policy, Turns
from matrio_env.baselines.policies.models import RecurrentState, evaluating
from matrio_env.baselines.policies.outside import OutsidePolicy
from matrio_env.baselines.runner.transitions import link
from matrio_env.core.chance import Seeds
from matrio_env.core.errors import InputError, ResetNeededError, brief, import_extra, whole_number
from matrio_env.encoders import Observation, select
from matrio_env.envs.batch import GameBatch
from matrio_env.games.variant import MAX_ENVS
from matrio_env.wrappers.all_seats import AllSeats, Visits
from matrio_env.wrappers.episodes import seeds_from
from matrio_env.wrappers.masked import MaskInObservation
from matrio_env.wrappers.resets import seed_and_options
from matrio_env.wrappers.single_seat import SingleSeatEnv

import_extra("tianshou", "tianshou")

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
    """An actor and a critic that share it, for an env with `encoder="actions"`."""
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
        self._picks: Any = None
        self._unplayed_seed: Any = None
        self._waiting = np.zeros(seats, np.bool_)

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Any, Any]:
        seed, options = seed_and_options(gym_reset_kwargs)
        self._visits = self._seats.deal(seed=seed, options=options)
        self._unplayed_seed = seed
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
        if render and self._seats.render_mode is None:
            raise InputError("To render, make the SelfPlayEnv with a render_mode.")
        seed, options = seed_and_options(gym_reset_kwargs)
        # Once, for the next deals. Seeding at every deal would repeat one game for ever.
        if seed is not None and not np.array_equal(seed, self._unplayed_seed):
            self._seats.seed(seed)
        self._unplayed_seed = None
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
        actions = np.asarray(to_numpy(answer.act))
        return (
            self.policy.add_exploration_noise(actions, asked) if self.exploration_noise else actions
        )

    def _settle(self, visits: Visits, picks: Batch) -> tuple[np.ndarray, Any]:
        """Close the visited seats' last picks, and let their new ones wait."""
        seats = np.arange(len(picks)) * self._seats.num_players + visits.seat
        if self._picks is None:
            self._picks = picks[np.zeros(2 * len(self._waiting), np.int64)]
        # Each seat has a row for its last pick and, beyond all those, one for its present visit.
        earlier, leaving = seats[self._waiting[seats]], visits.terminated | visits.truncated
        self._picks[len(self._waiting) + seats] = picks
        rows = np.append(earlier, len(self._waiting) + seats)
        owners, not_new = np.append(earlier, seats), np.zeros(len(earlier), np.bool_)
        links = link(owners, np.append(not_new, visits.first), np.append(not_new, leaving))
        transitions, ends = self._picks[rows[links.starts]], links.ends - len(earlier)
        transitions.update(
            obs_next=picks.obs[ends],
            rew=visits.reward[ends],
            terminated=visits.terminated[ends],
            truncated=visits.truncated[ends],
        )
        self._picks[seats], self._waiting[seats] = picks, ~leaving
        return seats[ends], transitions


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
    played = _NetworkPolicy(policy, space, game, "tianshou", **settings)
    played.try_out()
    return played


class _NetworkPolicy(OutsidePolicy):
    _state = RecurrentState({})

    def _try_on(self, games: GameBatch) -> None:
        # Tianshou declares no state, so one call finds out whether there is any, and its form.
        with evaluating(self._network):
            state = self._ask(games.observe(), games.action_masks(), None)[1]
        self._state = RecurrentState({name: part.shape[1:] for name, part in state.items()})
        self.memory_size = self._state.size
        super()._try_on(games)

    def scores(self, turns: Turns) -> tuple[np.ndarray, None]:
        if not self._state.size:
            return self._ask(turns.observation, turns.action_mask, None)[0], None
        logits, is_fresh = np.empty(turns.action_mask.shape), self._state.is_fresh(turns.memory)
        # A first decision gets no state at all, since a network need not start from zeros.
        for rows, has_begun in ((is_fresh, False), (~is_fresh, True)):
            if rows.any():
                state = self._state.unpacked(turns.memory[rows]) if has_begun else None
                seen = select(turns.observation, rows)
                logits[rows], state = self._ask(seen, turns.action_mask[rows], state)
                turns.memory[rows] = self._state.packed(list(state.values()))
        return logits, None

    def _ask(
        self, seen: Observation, masks: np.ndarray, state: Any
    ) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
        """States are dicts, in which the key None holds one that the network keeps bare."""
        policy = self._network
        if state is not None:
            state = to_torch(state[None] if None in state else Batch(state), device=self._device)
        answer = policy(Batch(obs=Batch(obs=seen, mask=masks == 1), info=Batch()), state)
        logits, state = answer.logits, answer.get("state")
        if hasattr(policy, "compute_q_value"):
            logits = policy.compute_q_value(logits, None)
        elif isinstance(answer.get("dist"), torch.distributions.Categorical):
            # What Tianshou calls logits are probabilities, if the actor ends in a softmax.
            logits = answer.dist.logits
        parts = {} if state is None else state if isinstance(state, Batch) else {None: state}
        return np.asarray(to_numpy(logits)), {
            key: np.asarray(to_numpy(part)) for key, part in parts.items()
        }

    @property
    def _device(self) -> Any:
        return next(self._network.parameters()).device
