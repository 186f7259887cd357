"""Train MaskablePPO against its own past selves, then evaluate it. Needs the `sb3` extra.

python examples/sb3_self_play.py matrio --seconds 150
"""

import argparse
import time
from collections import deque

import torch
from sb3_contrib import MaskablePPO

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.wrappers.sb3 import ModelPolicy, make_vec_env

GAMMA = 1.0
ROLLOUTS_PER_SNAPSHOT = 4
# Each snapshot at the tables costs network calls of its own.
SNAPSHOTS_KEPT = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", nargs="?", default="matrio", choices=matrio_env.game_names())
    parser.add_argument("--seconds", type=float, default=150, help="CPU time for training")
    parser.add_argument("--shaping", type=float, default=0.0, help="the weight of shaping")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--games", type=int, default=2000, help="games in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)

    envs = make_vec_env(args.game, args.envs, skip_forced=True, shaping=args.shaping, gamma=GAMMA)
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        learning_rate=1e-3,
        n_steps=32,
        batch_size=4 * args.envs,
        n_epochs=3,
        gamma=GAMMA,
        gae_lambda=0.8,
        seed=args.seed,
        device="cpu",
    )
    snapshots = deque(maxlen=SNAPSHOTS_KEPT)
    deadline = time.process_time() + args.seconds
    while time.process_time() < deadline:
        snapshots.append(ModelPolicy(model, args.game))
        # A pool is a dict of weights. Here, the newer the snapshot, the more often it plays.
        pool = {snapshot: rank for rank, snapshot in enumerate(snapshots, start=1)}
        envs.env_method("set_opponents", pool)
        model.learn(ROLLOUTS_PER_SNAPSHOT * model.n_steps * args.envs, reset_num_timesteps=False)
    print(f"trained for {model.num_timesteps:,} steps")

    policy = ModelPolicy(model, args.game)
    for opponent in ("random", "heuristic"):
        result = evaluate(args.game, policy, opponent, games=args.games, seed=args.seed + 1)
        low, high = result.ci95
        print(f"against {opponent}: wins {result.win_rate:.1%} (95%: {low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
