"""TorchRL: batched envs for one seat or for all, and the step that sorts picks by seat."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines import Policy
from matrio_env.baselines.policies.outside import Outputs, OutsidePolicy, State
from matrio_env.core.chance import Seeds
from matrio_env.core.errors import InputError, ResetNeededError, brief, needing_extra
from matrio_env.encoders import Observation
from matrio_env.envs.indices import action_array
from matrio_env.wrappers.all_seats import AllSeats, Pairing, Visits
from matrio_env.wrappers.single_seat.vector import ManySeats, seed_and_options

with needing_extra("torchrl"):
    import torch
    from tensordict import TensorDict, TensorDictBase
    from torchrl.collectors import Collector
    from torchrl.data import Bounded, Categorical, Composite, TensorSpec, Unbounded
    from torchrl.envs import EnvBase
    from torchrl.modules import (
        GRUModule,
        LSTMModule,
        MaskedCategorical,
        ProbabilisticActor,
        SafeModule,
        ValueOperator,
        set_recurrent_mode,
    )

    from matrio_env.baselines.scorer import ActionScorer, ScorerHead

__all__ = [
    "SeatTransitions",
    "SelfPlayEnv",
    "SingleSeatEnv",
    "as_policy",
    "make_collector",
    "masked_actor",
    "with_scorer",
]

_COUNTS = ("seat", "missed_games")
_ENDINGS = ("done", "terminated", "truncated")


def _spec(space: spaces.Space[Any], envs: int, name: str = "") -> TensorSpec:
    if isinstance(space, spaces.Dict):
        return Composite(
            {key: _spec(part, envs, key) for key, part in space.items()}, shape=(envs,)
        )
    dtype = torch.from_numpy(np.empty(0, space.dtype)).dtype
    shape = envs, *(space.shape or ())
    if name == "first_action" and isinstance(space, spaces.Box):
        # The scorer reads the number of actions from its bounds.
        return Bounded(space.low.min(), space.high.max(), shape, dtype=dtype)
    return Unbounded(shape, dtype=dtype)


def _flags(*shape: int) -> TensorSpec:
    return Categorical(2, shape, dtype=torch.bool)


class _Actions(Categorical):
    """Equal whatever its mask. Otherwise TorchRL refuses `rand_action` under an `ActionMask`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Categorical) and all(
            getattr(self, part) == getattr(other, part)
            for part in ("n", "shape", "dtype", "device")
        )


class _MaskedEnv(EnvBase):
    """The specs that both envs share, and random actions that are legal."""

    def __init__(
        self, envs: int, observation_space: spaces.Space[Any], actions: int, **more: TensorSpec
    ) -> None:
        super().__init__(device="cpu", batch_size=torch.Size([envs]))
        shown = {
            "observation": _spec(observation_space, envs),
            "action_mask": _flags(envs, actions),
        }
        self.observation_spec = Composite(shown | more, shape=(envs,))
        self._legal = torch.ones(envs, actions, dtype=torch.bool)
        self.action_spec = _Actions(actions, (envs,))
        self.done_spec = Composite({key: _flags(envs, 1) for key in _ENDINGS}, shape=(envs,))

    def _shown(self, observation: Observation, mask: np.ndarray, **more: Any) -> TensorDictBase:
        entries = {"observation": observation, "action_mask": mask, **more}
        shown = TensorDict(entries, self.batch_size, self.device)
        self._legal = shown["action_mask"].clone()
        return shown

    def rand_action(self, tensordict: TensorDictBase | None = None) -> TensorDictBase:
        rows = TensorDict({}, self.batch_size) if tensordict is None else tensordict
        return _act_at_random(rows, rows.get("action_mask", self._legal))

    def _asked_to(self, key: str, tensordict: TensorDictBase | None) -> np.ndarray:
        """The envs that `_reset` or `_step` marks, or all of them if the key is absent."""
        where = None if tensordict is None else tensordict.get(key, None)
        return np.ones(self.batch_size, np.bool_) if where is None else _array(where).ravel()


def _act_at_random(rows: TensorDictBase, legal: torch.Tensor) -> TensorDictBase:
    drawn = torch.multinomial(legal.flatten(0, -2).float(), 1)
    return rows.set("action", drawn.view(legal.shape[:-1]))


def _random_policy(env: EnvBase, rows: TensorDictBase) -> TensorDictBase:
    """TorchRL's own ignores the mask, and so does the `rand_action` of its batched envs."""
    legal = rows.get("action_mask", None)
    return env.rand_action(rows) if legal is None else _act_at_random(rows, legal)


def _array(tensor: torch.Tensor) -> np.ndarray:
    # A collector with a device moves the env there.
    return tensor.numpy(force=True)


def _endings(terminated: np.ndarray, truncated: np.ndarray) -> dict[str, np.ndarray]:
    """All three, since `SerialEnv` calls `_step` itself and fills in none that is missing."""
    flags = (terminated | truncated, terminated.copy(), truncated.copy())
    return {key: flag[:, None] for key, flag in zip(_ENDINGS, flags, strict=True)}


class SingleSeatEnv(ManySeats, _MaskedEnv):
    """One seat of many games. `options` are those of the Gymnasium single-seat env."""

    def __init__(self, game: str, num_envs: int = 64, seed: Seeds = None, **options: Any) -> None:
        ManySeats.__init__(self, game, num_envs, options)
        episodes, envs = self._episodes, self._episodes.size
        counts = {key: Unbounded((envs,), dtype=torch.int64) for key in _COUNTS}
        _MaskedEnv.__init__(self, envs, episodes.observation_space, len(episodes.names), **counts)
        self.reward_spec = Unbounded((envs, 1))
        self._set_seed(seed)

    def render(self) -> list[Any] | None:
        """Each learner's view, in the `render_mode` that the env was made with."""
        return self._episodes.frames()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self._episodes.renderer.close()
        super().close(raise_if_closed=raise_if_closed)

    def _set_seed(self, seed: Seeds) -> None:
        self._seed_next_reset(seed)

    def _reset(self, tensordict: TensorDictBase | None, **kwargs: Any) -> TensorDictBase:
        self._reset_envs(self._asked_to("_reset", tensordict), *seed_and_options(kwargs))
        return self._seen()

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        episodes, where = self._episodes, self._asked_to("_step", tensordict)
        if episodes.over[where].any():
            raise ResetNeededError("An episode is over. Call reset() to start another.")
        rewards = episodes.step(action_array(_array(tensordict["action"]), episodes.size), where)
        return self._seen(
            reward=rewards.astype(np.float32)[:, None],
            **_endings(episodes.terminated, episodes.truncated),
        )

    def _seen(self, **outcome: np.ndarray) -> TensorDictBase:
        episodes = self._episodes
        infos = episodes.infos()
        counts = {key: infos[key] for key in _COUNTS}
        return self._shown(episodes.observe(), episodes.masks(), **counts, **outcome)


class SelfPlayEnv(_MaskedEnv):
    """Games in which one policy plays every seat. Collect from it with `make_collector`.

    A row's successor may be another seat's, so there is no `reward` for a loss to misread.
    What has happened to the row's own seat is under `visit`.
    """

    def __init__(self, game: str, num_envs: int = 64, seed: Seeds = None, **options: Any) -> None:
        seats = AllSeats(game, num_envs, seed, **options)
        envs = seats.num_envs
        visit = Composite(
            game=Unbounded((envs,), dtype=torch.int64),
            seat=Categorical(seats.num_players, (envs,)),
            reward=Unbounded((envs, 1)),
            terminated=_flags(envs, 1),
            truncated=_flags(envs, 1),
            first=_flags(envs),
            shape=(envs,),
        )
        super().__init__(envs, seats.observation_space, seats.num_actions, visit=visit)
        self._seats = seats
        self._games = np.zeros(envs, np.int64)
        self.full_reward_spec = Composite(shape=(envs,))

    def render(self) -> list[Any] | None:
        """Each table, in the `render_mode` that the env was made with."""
        return self._seats.render()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self._seats.close()
        super().close(raise_if_closed=raise_if_closed)

    def _set_seed(self, seed: Seeds) -> None:
        self._seats.seed(seed)

    def _reset(self, tensordict: TensorDictBase | None, **kwargs: Any) -> TensorDictBase:
        where = self._asked_to("_reset", tensordict)
        seed, options = seed_and_options(kwargs)
        visits = self._seats.deal(where, seed=seed, options=options)
        self._games += where
        return self._visited(visits)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        visits = self._seats.step(_array(tensordict["action"]), self._asked_to("_step", tensordict))
        over = self._seats.over
        return self._visited(visits, **_endings(over, np.zeros_like(over)))

    def _visited(self, visits: Visits, **endings: np.ndarray) -> TensorDictBase:
        visit = {
            "game": self._games.copy(),
            "seat": visits.seat.copy(),
            "reward": visits.reward[:, None],
            "terminated": visits.terminated[:, None],
            "truncated": visits.truncated[:, None],
            "first": visits.first,
        }
        return self._shown(visits.observation, visits.action_mask, visit=visit, **endings)


class SeatTransitions:
    """A collector's `postproc`: rows of a `SelfPlayEnv` in, one line of transitions out.

    `next` is what the same seat sees at its next turn. A seat's transitions lie together and in
    order, and the last one is `done`, so stock value estimators work. A pick that still awaits
    its outcome comes out with a later batch.
    """

    def __init__(self) -> None:
        self._pairing: Pairing | None = None

    def __call__(self, batch: TensorDictBase) -> TensorDictBase:
        if "visit" not in batch:
            raise InputError("SeatTransitions needs the rows of a SelfPlayEnv.")
        rows, steps = batch.exclude("next", "collector").reshape(-1), batch.shape[-1]
        visits, rows = rows["visit"], rows.exclude("visit")
        envs = torch.arange(len(rows), device=rows.device) // steps
        rows.update({"env": envs, "seat": visits["seat"], "game": visits["game"]})
        leaving = (visits["terminated"] | visits["truncated"]).ravel()
        columns = map(_array, (envs, visits["seat"], visits["first"], leaving))
        self._pairing = self._pairing or Pairing(len(rows) // steps)
        found = self._pairing.pair(rows, *columns)
        ends = torch.as_tensor(found.ends)
        outcome = rows.select(*batch["next"].exclude("visit", *_ENDINGS).keys())[ends]
        outcome.update(visits.select("reward", "terminated")[ends])
        outcome["done"] = torch.as_tensor(~found.goes_on[:, None], device=leaving.device)
        outcome["truncated"] = outcome["done"] & ~outcome["terminated"]
        transitions: TensorDictBase = found.picks.set("next", outcome)
        return transitions


def make_collector(env: EnvBase, policy: Any = None, **settings: Any) -> Collector:
    """TorchRL's `Collector`, with `SeatTransitions` if `env` is for self-play."""
    if policy is None:
        policy, settings["trust_policy"] = partial(_random_policy, env), True
    if "visit" in env.observation_spec:
        if "postproc" in settings:
            raise InputError(
                "Self-play needs SeatTransitions as its postproc. Call yours after it."
            )
        if isinstance(policy, torch.nn.Module) and _recurrent_layers(policy):
            raise InputError(
                "In self-play a recurrent policy's state would pass from seat to seat, and show "
                "each what the others know. Train it in a SingleSeatEnv."
            )
        settings["postproc"] = SeatTransitions()
    settings.setdefault("auto_register_policy_transforms", False)
    return Collector(env, policy, **settings)


def _recurrent_layers(policy: torch.nn.Module) -> list[Any]:
    return [each for each in policy.modules() if isinstance(each, GRUModule | LSTMModule)]


def masked_actor(network: torch.nn.Module) -> ProbabilisticActor:
    """An actor that samples legal actions, from a network that maps observations to logits."""
    return ProbabilisticActor(
        SafeModule(network, in_keys=["observation"], out_keys=["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )


class _Logits(ScorerHead):
    def forward(self, observation: TensorDictBase) -> Any:
        return self.scorer(observation)[0]


class _Values(ScorerHead):
    def forward(self, summaries: torch.Tensor) -> torch.Tensor:
        return self.scorer.values(summaries)


def with_scorer(scorer: ActionScorer) -> tuple[ProbabilisticActor, ValueOperator]:
    """An actor and a critic that share it, for an env with the encoder `moves` or `actions`."""
    critic = ValueOperator(_Values(scorer), in_keys=[("observation", "summary")])
    return masked_actor(_Logits(scorer)), critic


def as_policy(actor: torch.nn.Module, game: str, key: str = "logits", **settings: Any) -> Policy:
    """An actor as a policy for `evaluate`. It scores actions under `key`, such as `action_value`.

    `settings` are `encoder`, `mode` and `seed`. The state of an `LSTMModule` or a `GRUModule` in it
    is kept for each game and seat. With `action_value`, the default `mode` is `argmax`.
    """
    if not isinstance(actor, torch.nn.Module):
        raise InputError(f"as_policy needs a TorchRL module, not {brief(actor)}.")
    if key == "action_value":
        settings.setdefault("mode", "argmax")
    return _ActorPolicy(actor, game, key, **settings)


class _ActorPolicy(OutsidePolicy):
    def __init__(self, actor: torch.nn.Module, game: str, key: str, **settings: Any) -> None:
        specs = [layer.make_tensordict_primer().primers for layer in _recurrent_layers(actor)]
        self._key, self._state_keys = (
            key,
            [name for spec in specs for name in spec.keys(True, True)],
        )
        super().__init__(actor, None, game, "torchrl", **settings)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"key": str(self._key)}

    def forward(self, observation: Observation, mask: np.ndarray, state: State) -> Outputs:
        shown = TensorDict(
            {"observation": observation, "action_mask": mask}, len(mask), self.device
        )
        if self._state_keys:
            shown.update({"is_init": np.full((len(mask), 1), not state), **state})
        with set_recurrent_mode(False):
            answer = self._network(shown)
        if answer.get(self._key, None) is None:
            raise InputError(
                f"The actor wrote no {self._key!r}. Pass as_policy the key of its scores, "
                f"one of {brief(list(answer.keys(True, True)))}."
            )
        logits = answer[self._key].log() if self._key == "probs" else answer[self._key]
        return Outputs(
            _array(logits), {key: _array(answer["next", key]) for key in self._state_keys}
        )
