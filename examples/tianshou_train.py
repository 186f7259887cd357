"""Train Tianshou's PPO, by self-play or in one seat, then evaluate it. Needs the `tianshou` extra.

python examples/tianshou_train.py matrio
python examples/tianshou_train.py conquest --opponents random --shaping 1
"""

import argparse

import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP, Net

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.baselines.scorer import ActionScorer
from matrio_env.wrappers.tianshou import (
    MaskedActor,
    MaskedCritic,
    SelfPlayCollector,
    SelfPlayEnv,
    as_policy,
    make_vector_env,
    with_scorer,
)

# Only the outcome counts, and a potential estimates it undiscounted.
GAMMA = 1.0
ENVS, BATCH, MINIBATCH, EPOCHS = 128, 8192, 1024, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", nargs="?", default="matrio", choices=matrio_env.game_names())
    parser.add_argument(
        "--encoder", default="features", help="`moves` and `actions` use the scorer"
    )
    parser.add_argument("--steps", type=int, default=80 * BATCH, help="picks to train on")
    parser.add_argument("--opponents", help="a policy to train against, in place of self-play")
    parser.add_argument("--shaping", type=float, default=0.0, help="the weight of shaping")
    parser.add_argument("--games", type=int, default=2000, help="games in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    np.random.seed(args.seed)  # noqa: NPY002 (Tianshou shuffles with the global generator)

    options = {"encoder": args.encoder, "seed": args.seed, "shaping": args.shaping, "gamma": GAMMA}
    env = SelfPlayEnv(args.game, ENVS, **options)
    if args.encoder in ("moves", "actions"):
        actor, critic = with_scorer(ActionScorer(env.observation_space))
    else:
        inputs, actions = env.observation_space.shape[0], env.num_actions
        actor = MaskedActor(Net(state_shape=inputs, action_shape=actions, hidden_sizes=[64, 64]))
        critic = MaskedCritic(MLP(input_dim=inputs, output_dim=1, hidden_sizes=[64, 64]))
    ppo = PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=env.action_space),
        critic=critic,
        optim=AdamOptimizerFactory(lr=2e-3),
        gamma=GAMMA,
        gae_lambda=0.8,
        ent_coef=0.003,
        max_grad_norm=0.5,
        max_batchsize=BATCH,
    )
    if args.opponents:
        envs = make_vector_env(args.game, ENVS, opponents=args.opponents, **options)
        collector = Collector(ppo, envs, VectorReplayBuffer(BATCH, ENVS))
    else:
        collector = SelfPlayCollector(ppo, env)
    ppo.run_training(
        OnPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=args.steps,
            collection_step_num_env_steps=BATCH,
            batch_size=MINIBATCH,
            update_step_num_repetitions=EPOCHS,
        )
    )

    policy = as_policy(ppo, args.game, encoder=args.encoder, mode="argmax")
    for opponent in ("random", "heuristic"):
        result = evaluate(args.game, policy, opponent, games=args.games, seed=args.seed + 1)
        low, high = result.ci95
        print(f"against {opponent}: wins {result.win_rate:.1%} (95%: {low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
