"""Measure each library's adapter with a policy that does nothing: it takes the first legal action.

A step is one decision of the learner, in CPU time, with resets and the replies of random opponents.
An adapter whose library is missing is skipped.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium

from matrio_env.envs.registration import gymnasium_id
from matrio_env.wrappers import SingleSeatEnv

Stepper = Callable[[], int]
"""Takes a step in every env, and returns how many there are."""
# The small games run Letter Grid's code, so they have no columns of their own.
GAMES = ("matrio", "letter_grid", "conquest")


def _vector(game: str, size: int, mode: str) -> Stepper:
    envs = gymnasium.make_vec(gymnasium_id(game), size, mode)
    infos = envs.reset(seed=0)[1]

    def step() -> int:
        nonlocal infos
        infos = envs.step(infos["action_mask"].argmax(axis=1))[-1]
        return size

    return step


def _one_at_a_time(env: Any, mask_in: Callable[[Any, Any], Any]) -> Stepper:
    mask = mask_in(*env.reset(seed=0))

    def step() -> int:
        nonlocal mask
        observation, _, terminated, truncated, info = env.step(mask.argmax())
        mask = mask_in(*env.reset()) if terminated or truncated else mask_in(observation, info)
        return 1

    return step


def _sb3(game: str, size: int) -> Stepper:
    from sb3_contrib.common.maskable.utils import get_action_masks

    from matrio_env.wrappers.sb3 import make_vec_env

    envs = make_vec_env(game, size, seed=0)
    envs.reset()
    return lambda: len(envs.step(get_action_masks(envs).argmax(axis=1))[1])


def _torchrl(game: str, size: int, kind: str) -> Stepper:
    from matrio_env.wrappers import torchrl

    env = getattr(torchrl, kind)(game, size, seed=0)
    rows = env.reset()

    def step() -> int:
        nonlocal rows
        rows["action"] = rows["action_mask"].numpy().argmax(axis=1)
        rows = env.step_and_maybe_reset(rows)[1]
        return size

    return step


def _tianshou(game: str, size: int, *, self_play: bool) -> Stepper:
    from gymnasium import spaces
    from tianshou.algorithm.algorithm_base import Policy
    from tianshou.data import Batch, Collector, VectorReplayBuffer

    from matrio_env.wrappers import tianshou

    class First(Policy):
        def forward(self, batch: Any, state: Any = None) -> Any:
            return Batch(act=batch.obs.mask.argmax(axis=1))

    policy = First(spaces.Discrete(1), action_bound_method=None)
    buffer = VectorReplayBuffer(64 * size, 4 * size)
    collector: Any
    if self_play:
        collector = tianshou.SelfPlayCollector(policy, tianshou.SelfPlayEnv(game, size, 0), buffer)
    else:
        collector = Collector(policy, tianshou.make_vector_env(game, size, 0), buffer)
    collector.reset()
    return lambda: int(collector.collect(n_step=4 * size).n_collected_steps)


def _rllib_seat(game: str) -> Stepper:
    from matrio_env.wrappers.rllib import SingleSeatGame

    return _one_at_a_time(SingleSeatGame({"game": game}), lambda seen, _: seen["action_mask"])


def _rllib_agents(game: str) -> Stepper:
    from matrio_env.wrappers.rllib import MultiAgentGame

    env = MultiAgentGame({"game": game})
    seen = env.reset(seed=0)[0]

    def step() -> int:
        nonlocal seen
        *_, mover = seen
        seen, _, terminated, truncated, _ = env.step({mover: seen[mover]["action_mask"].argmax()})
        if terminated["__all__"] or truncated["__all__"]:
            seen = env.reset()[0]
        return 1

    return step


ADAPTERS: dict[str, Callable[[str, int], Stepper]] = {
    "Gymnasium, native vector env": lambda game, size: _vector(game, size, "vector_entry_point"),
    "Gymnasium, `SyncVectorEnv`": lambda game, size: _vector(game, size, "sync"),
    "Gymnasium, one env": lambda game, _: _one_at_a_time(
        SingleSeatEnv(game), lambda _, info: info["action_mask"]
    ),
    "SB3, `make_vec_env`": _sb3,
    "TorchRL, `SingleSeatEnv`": lambda game, size: _torchrl(game, size, "SingleSeatEnv"),
    "TorchRL, `SelfPlayEnv`": lambda game, size: _torchrl(game, size, "SelfPlayEnv"),
    "Tianshou, its `Collector`": lambda game, size: _tianshou(game, size, self_play=False),
    "Tianshou, `SelfPlayCollector`": lambda game, size: _tianshou(game, size, self_play=True),
    "RLlib, one `SingleSeatGame`": lambda game, _: _rllib_seat(game),
    "RLlib, one `MultiAgentGame`": lambda game, _: _rllib_agents(game),
}


def steps_per_second(stepper: Stepper, seconds: float) -> float:
    steps, started = 0, time.process_time()
    while (spent := time.process_time() - started) < seconds or not steps:
        steps += stepper()
    return steps / spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each timed run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the adapters whose names have this in them")
    args = parser.parse_args()

    print(f"| Steps a second | {' | '.join(GAMES)} |\n|---|---|---|---|")
    for name in (each for each in ADAPTERS if args.only in each):
        try:
            steppers = [ADAPTERS[name](game, args.envs) for game in GAMES]
        except ImportError as error:
            print(f"| {name} | skipped: {error} | | |")
            continue
        # The first run compiles.
        runs = [
            [steps_per_second(s, args.seconds) for s in steppers] for _ in range(args.repeats + 1)
        ]
        rates = (statistics.median(own) for own in zip(*runs[1:], strict=True))
        print(f"| {name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
