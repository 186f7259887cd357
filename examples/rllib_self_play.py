"""Train RLlib's PPO by self-play, then evaluate it. Needs the `rllib` extra, on every node.

python examples/rllib_self_play.py matrio
python examples/rllib_self_play.py conquest --shaping 1 --address auto --env-runners 64
"""

import argparse

import ray
import torch

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.wrappers.rllib import LEARNER, as_policy, ppo_config

# Only the outcome counts, and a potential estimates it undiscounted.
GAMMA = 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", nargs="?", default="matrio", choices=matrio_env.game_names())
    parser.add_argument(
        "--encoder", default="features", help="`moves` and `actions` use the scorer"
    )
    parser.add_argument("--steps", type=int, default=120_000, help="picks to train on")
    parser.add_argument("--batch", type=int, default=4000, help="picks in each update")
    parser.add_argument("--shaping", type=float, default=0.0, help="the weight of shaping")
    parser.add_argument("--address", help="a Ray cluster, such as auto or HOST:6379")
    parser.add_argument("--env-runners", type=int, default=2, help="0 plays in this process")
    parser.add_argument("--games", type=int, default=2000, help="games in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    if not ray.is_initialized():
        ray.init(address=args.address)

    algorithm = (
        ppo_config(args.game, encoder=args.encoder, shaping=args.shaping, gamma=GAMMA)
        .env_runners(num_env_runners=args.env_runners, num_envs_per_env_runner=16)
        .rl_module(model_config={"fcnet_hiddens": [128, 128], "fcnet_activation": "relu"})
        .training(
            train_batch_size_per_learner=args.batch,
            minibatch_size=256,
            num_epochs=3,
            lr=1e-3,
            gamma=GAMMA,
            lambda_=0.8,
            entropy_coeff=0.01,
            use_kl_loss=False,
            grad_clip=0.5,
        )
        .debugging(seed=args.seed)
        .build_algo()
    )
    for steps in range(0, args.steps, args.batch):
        losses = algorithm.train()["learners"][LEARNER]
        print(f"{steps + args.batch:,} steps: entropy {losses['entropy']:.2f}")

    policy = as_policy(algorithm, args.game, encoder=args.encoder, mode="argmax")
    for opponent in ("random", "heuristic"):
        result = evaluate(args.game, policy, opponent, games=args.games, seed=args.seed + 1)
        low, high = result.ci95
        print(f"against {opponent}: wins {result.win_rate:.1%} (95%: {low:.1%} to {high:.1%})")
    algorithm.stop()


if __name__ == "__main__":
    main()
