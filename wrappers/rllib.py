"""Ray RLlib: envs for one seat or for all, a PPO module that obeys masks, and a config."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines import Policy
from matrio_env.baselines.policies.outside import Outputs, OutsidePolicy, State
from matrio_env.core.errors import InputError, brief, needing_extra
from matrio_env.drawing.rendering import render_metadata
from matrio_env.encoders import Observation, select
from matrio_env.wrappers.all_seats import TurnBasedGame, Visits
from matrio_env.wrappers.single_seat.env import LegalActions, MaskInObservation, SingleSeatEnv

with needing_extra("rllib"):
    import torch
    from ray.rllib.algorithms.algorithm import Algorithm
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
    from ray.rllib.core import DEFAULT_MODULE_ID
    from ray.rllib.core.columns import Columns
    from ray.rllib.core.rl_module.apis import ValueFunctionAPI
    from ray.rllib.core.rl_module.rl_module import RLModule, RLModuleSpec
    from ray.rllib.core.rl_module.torch import TorchRLModule
    from ray.rllib.env.env_context import EnvContext
    from ray.rllib.env.multi_agent_env import MultiAgentEnv
    from ray.rllib.utils.torch_utils import convert_to_torch_tensor

    from matrio_env.baselines.scorer import ActionScorer

__all__ = [
    "LEARNER",
    "MaskedPPOModule",
    "MultiAgentGame",
    "ScorerModule",
    "SingleSeatGame",
    "as_policy",
    "ppo_config",
]

LEARNER = "learner"
"""The module that plays every seat. Under RLlib's default name, it would be a single agent."""

# Not minus infinity, which would make PPO's entropy and KL terms NaN.
_ILLEGAL_LOGIT = -1e9
_RUNNER_STRIDE, _ENV_STRIDE = 2**32, 2**48

ByAgent = dict[Any, Any]
Outcome = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]


def _checked(config: Mapping[str, Any]) -> Mapping[str, Any]:
    if "game" not in config:
        raise InputError(f"env_config needs the key 'game', but is {brief(dict(config))}.")
    if "seed" in config:
        raise InputError(
            "A seed in env_config would deal the same games to every env runner. "
            "Use config.debugging(seed=...)."
        )
    return config


def _seed_offset(config: Mapping[str, Any]) -> int:
    """RLlib adds a runner's number and its env's to the seed, so runs would share games."""
    if not isinstance(config, EnvContext):
        return 0
    # A runner makes all its envs from one context, and does not number them.
    place = config.vector_index
    config.vector_index += 1
    return int((config.worker_index or 0) * _RUNNER_STRIDE + place * _ENV_STRIDE)


class SingleSeatGame(MaskInObservation):
    """One seat of a game. `config` has `game`, and any options of the single-seat env."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        env = SingleSeatEnv(**_checked(config))
        super().__init__(env, ("observations", "action_mask"), np.float32)
        self._seed_offset = _seed_offset(config)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        seed = None if seed is None else seed + self._seed_offset
        return super().reset(seed=seed, options=options)


class MultiAgentGame(MultiAgentEnv):
    """A game with an RLlib agent in each seat. `config` has `game`, and any of its options."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self._seed_offset = _seed_offset(config)
        self._game = TurnBasedGame(**_checked(config))
        self._seats = self._game.seats
        self.metadata, self.render_mode = render_metadata(), self._seats.render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(self._seats.num_players)]
        self.agents = list(self.possible_agents)
        space = spaces.Dict(
            observations=self._seats.observation_space,
            action_mask=spaces.Box(0, 1, (self._seats.num_actions,), np.float32),
        )
        self.observation_spaces = dict.fromkeys(self.agents, space)
        self.action_spaces = dict.fromkeys(self.agents, self._seats.action_space)

    def get_action_space(self, agent_id: Any) -> spaces.Space[Any]:
        asked = self._game.asked
        if asked is None or agent_id != _agent(asked):
            return self._seats.action_space
        return LegalActions(asked.action_mask[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        seed = None if seed is None else seed + self._seed_offset
        asked = self._game.reset(seed, options)
        super().reset(seed=seed)
        return {_agent(asked): _observation(asked)}, {}

    def step(self, action_dict: ByAgent) -> Outcome:  # type: ignore[override]
        agent = _agent(self._game.require_asked())
        if set(action_dict) != {agent}:
            raise InputError(f"Expected an action for {agent} alone, not {brief(action_dict)}.")
        leavers = self._game.step(action_dict[agent])
        shown = [] if self._game.asked is None else [self._game.asked]
        observations = {_agent(each): _observation(each) for each in (*leavers, *shown)}
        # A seat that is asked to LEAVE is paid once it has. Any other gets its shaping now.
        rewards = {_agent(each): float(each.reward[0]) * (not each.leaving[0]) for each in shown}
        rewards |= {_agent(leaver): float(leaver.reward[0]) for leaver in leavers}
        terminated = {_agent(leaver): True for leaver in leavers if leaver.terminated[0]}
        # Survivors get no flag of their own. With one, any knock-out makes RLlib terminate them.
        cut_short = len(terminated) < len(leavers)
        terminated["__all__"] = not shown and not cut_short
        return observations, rewards, terminated, {"__all__": cut_short}, {}

    def render(self) -> Any:
        frames = self._seats.render()
        return frames and frames[0]

    def close(self) -> None:
        self._seats.close()


def _agent(visit: Visits) -> str:
    return f"player_{visit.seat[0]}"


def _observation(visit: Visits) -> dict[str, Any]:
    return {
        "observations": select(visit.observation, 0),
        "action_mask": visit.action_mask[0].astype(np.float32),
    }


class MaskedPPOModule(DefaultPPOTorchRLModule):
    """RLlib's default PPO networks, which see only `observations` and obey `action_mask`."""

    def __init__(self, *, observation_space: spaces.Dict, **settings: Any) -> None:
        seen = observation_space["observations"]
        if not isinstance(seen, spaces.Box):
            raise InputError("MaskedPPOModule needs an encoder that gives one array, not a dict.")
        flat = spaces.Box(seen.low.ravel(), seen.high.ravel())
        super().__init__(observation_space=flat, **settings)
        # Checkpoints rebuild the module from this attribute.
        self.observation_space = observation_space

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward(_without_mask(batch), **kwargs), batch)

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward_train(_without_mask(batch), **kwargs), batch)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return super().compute_values(_without_mask(batch), embeddings)


class ScorerModule(TorchRLModule, ValueFunctionAPI):
    """The shared scorer, for `moves` or `actions`. `model_config` may have `trunk` and `scorer`."""

    def setup(self) -> None:
        config: Any = self.model_config
        widths = {key: config[key] for key in ("trunk", "scorer") if key in config}
        self.scorer = ActionScorer(self.observation_space["observations"], **widths)  # type: ignore[index]

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        logits = self.scorer(batch[Columns.OBS]["observations"])[0]
        return _masked({Columns.ACTION_DIST_INPUTS: logits}, batch)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.scorer.values(batch[Columns.OBS]["observations"]["summary"]).squeeze(-1)


def _without_mask(batch: dict[str, Any]) -> dict[str, Any]:
    observed = batch[Columns.OBS]
    flat = observed["observations"].flatten(observed["action_mask"].ndim - 1)
    return {**batch, Columns.OBS: flat.float()}


def _masked(output: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
    illegal = batch[Columns.OBS]["action_mask"] == 0
    logits = torch.masked_fill(output[Columns.ACTION_DIST_INPUTS], illegal, _ILLEGAL_LOGIT)
    return {**output, Columns.ACTION_DIST_INPUTS: logits}


def ppo_config(game: str, **options: Any) -> PPOConfig:
    """Masked PPO: in one seat if `options` has `opponents`, and otherwise by self-play."""
    env = SingleSeatGame if "opponents" in options else MultiAgentGame
    env_config = {"game": game, **options}
    # Bad options should fail here, not in a remote process.
    env(env_config)
    config = PPOConfig()
    config.environment(env, env_config=env_config)
    if options.get("gamma") is not None:
        config.training(gamma=options["gamma"])
    module = ScorerModule if options.get("encoder") in ("moves", "actions") else MaskedPPOModule
    config.rl_module(rl_module_spec=RLModuleSpec(module_class=module))
    if env is MultiAgentGame:
        config.multi_agent(policies={LEARNER}, policy_mapping_fn=lambda *_, **__: LEARNER)
    return config


def as_policy(trained: Algorithm | RLModule, game: str, **settings: Any) -> Policy:
    """What an algorithm trained, or any masked module, as a policy for `evaluate`.

    `settings` are `encoder`, `mode` and `seed`.
    """
    module: RLModule | None
    if isinstance(trained, Algorithm):
        # RLlib has no public name for this setting.
        if vars(trained.config)["_env_to_module_connector"] is not None:
            raise InputError(
                "The algorithm has an env-to-module connector, which as_policy cannot apply. "
                "If it leaves observations as they are, pass the algorithm's get_module(...)."
            )
        module = trained.get_module(LEARNER) or trained.get_module(DEFAULT_MODULE_ID)
    else:
        module = trained
    if not isinstance(module, RLModule):
        raise InputError(
            f"as_policy needs an RLModule or an Algorithm from ppo_config, not {brief(trained)}."
        )
    if module.is_stateful():
        raise InputError(
            "as_policy cannot keep an RLlib module's state. Write a Policy with memory."
        )
    space = module.observation_space
    seen = space.spaces.get("observations") if isinstance(space, spaces.Dict) else None
    return _ModulePolicy(module, seen, game, "rllib", **settings)


class _ModulePolicy(OutsidePolicy):
    def forward(self, observation: Observation, mask: np.ndarray, state: State) -> Outputs:
        observed = {"observations": observation, "action_mask": mask.astype(np.float32)}
        batch = {Columns.OBS: convert_to_torch_tensor(observed, self.device)}
        logits = self._network.forward_inference(batch)[Columns.ACTION_DIST_INPUTS]
        return Outputs(logits.numpy(force=True), {})
