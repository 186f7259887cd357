"""Measure the native vector env beside Gymnasium's SyncVectorEnv over the single-seat env.

A step is one decision of the learner, with the opponents' replies. Only `step` is timed, in CPU
time, and both envs play the same games.
"""

import argparse
import statistics
import time
from typing import Any

import gymnasium
import numpy as np

from matrio_env.registration import gymnasium_id

MODES = ("vector_entry_point", "sync")
# The small games run Letter Grid's code, so they have no rows of their own.
GAMES = ("matrio", "letter_grid", "conquest")


def steps_per_second(envs: Any, steps: int, seed: int) -> float:
    generator = np.random.default_rng(seed)
    _, infos = envs.reset(seed=seed)
    seconds = 0.0
    for _ in range(steps):
        masks = infos["action_mask"]
        actions = np.where(masks, generator.random(masks.shape), -1).argmax(axis=1)
        started = time.process_time()
        *_, infos = envs.step(actions)
        seconds += time.process_time() - started
    return steps * int(envs.num_envs) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--steps", type=int, default=60, help="steps in each timed run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--opponents", default="random")
    args = parser.parse_args()

    print("| Game | Native, steps/s | `SyncVectorEnv`, steps/s | Ratio |\n|---|---|---|---|")
    for game in GAMES:
        both = [
            gymnasium.make_vec(gymnasium_id(game), args.envs, mode, opponents=args.opponents)
            for mode in MODES
        ]
        for envs in both:
            steps_per_second(envs, 2, 0)
        runs = [
            [steps_per_second(envs, args.steps, repeat * args.envs) for envs in both]
            for repeat in range(args.repeats)
        ]
        native, sync = map(statistics.median, zip(*runs, strict=True))
        print(f"| {game} | {native:,.0f} | {sync:,.0f} | {native / sync:.0f}× |")


if __name__ == "__main__":
    main()
