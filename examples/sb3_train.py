"""Train MaskablePPO in one seat of a game, then evaluate it. Needs the `sb3` extra.

python examples/sb3_train.py matrio --opponents heuristic --seconds 300
python examples/sb3_train.py conquest --opponents heuristic --shaping 1
"""

import argparse
import itertools
import time

import torch
from sb3_contrib import MaskablePPO

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.wrappers.sb3 import ModelPolicy, Rescale, ScorerPolicy, make_vec_env

# Only the outcome counts, and a potential estimates it undiscounted.
GAMMA = 1.0
STEPS = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", nargs="?", default="matrio", choices=matrio_env.game_names())
    parser.add_argument("--encoder", default="moves", help="`moves` and `actions` use the scorer")
    parser.add_argument("--seconds", type=float, default=150, help="CPU time for training")
    parser.add_argument("--opponents", default="random", help="the policy to train against")
    parser.add_argument("--shaping", type=float, default=0.0, help="the weight of shaping")
    parser.add_argument("--envs", type=int, default=128)
    parser.add_argument("--learning-rate", type=float, default=6e-3, help="it falls to zero")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--minibatches", type=int, default=8, help="in each epoch")
    parser.add_argument("--gae-lambda", type=float, default=0.8)
    parser.add_argument(
        "--rivals", nargs="+", default=["random", "heuristic"], help="to evaluate on"
    )
    parser.add_argument("--games", type=int, default=2000, help="games in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", help="where to save the model")
    args = parser.parse_args()
    torch.set_num_threads(1)

    envs = make_vec_env(
        args.game,
        args.envs,
        args.opponents,
        encoder=args.encoder,
        skip_forced=True,
        shaping=args.shaping,
        gamma=GAMMA,
    )
    deadline = time.process_time() + args.seconds

    def falling_rate(_: float) -> float:
        return args.learning_rate * max(deadline - time.process_time(), 0) / args.seconds

    rescaling = {
        "features_extractor_class": Rescale,
        "features_extractor_kwargs": {"scale": envs.layout.scale},
    }
    model = MaskablePPO(
        ScorerPolicy if args.encoder in ("moves", "actions") else "MlpPolicy",
        envs,
        learning_rate=falling_rate,
        n_steps=STEPS,
        batch_size=STEPS * args.envs // args.minibatches,
        n_epochs=args.epochs,
        gamma=GAMMA,
        gae_lambda=args.gae_lambda,
        policy_kwargs=rescaling if args.encoder == "compact" else None,
        seed=args.seed,
        device="cpu",
    )
    while time.process_time() < deadline:
        model.learn(model.n_steps * args.envs, reset_num_timesteps=False)
    print(f"trained for {model.num_timesteps:,} steps")
    if args.save:
        model.save(args.save)

    for opponent, mode in itertools.product(args.rivals, ("sample", "argmax")):
        policy = ModelPolicy(model, args.game, mode=mode, encoder=args.encoder)
        result = evaluate(args.game, policy, opponent, games=args.games, seed=args.seed + 1)
        rate, (low, high) = result.win_rate, result.ci95
        print(f"against {opponent}: wins {rate:.1%} by {mode} (95%: {low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
