"""Train TorchRL's PPO, by self-play or in one seat, then evaluate it. Needs the `torchrl` extra.

python examples/torchrl_train.py matrio
python examples/torchrl_train.py conquest --opponents random --shaping 1
"""

import argparse

import torch
from torchrl.modules import MLP, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.baselines.scorer import ActionScorer
from matrio_env.wrappers.torchrl import (
    SelfPlayEnv,
    SingleSeatEnv,
    as_policy,
    make_collector,
    masked_actor,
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

    options = {"encoder": args.encoder, "seed": args.seed, "shaping": args.shaping, "gamma": GAMMA}
    if args.opponents:
        env = SingleSeatEnv(args.game, ENVS, opponents=args.opponents, **options)
    else:
        env = SelfPlayEnv(args.game, ENVS, **options)
    seen = env.observation_spec["observation"]
    if args.encoder in ("moves", "actions"):
        actor, critic = with_scorer(ActionScorer(seen))
    else:
        actor = masked_actor(MLP(seen.shape[-1], env.action_spec.n, num_cells=[64, 64]))
        critic = ValueOperator(MLP(seen.shape[-1], 1, num_cells=[64, 64]), in_keys=["observation"])
    advantage = GAE(gamma=GAMMA, lmbda=0.8, value_network=critic, vectorized=False)
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.003, normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), lr=2e-3)

    for batch in make_collector(env, actor, frames_per_batch=BATCH, total_frames=args.steps):
        with torch.no_grad():
            rows = advantage(batch).exclude("next").reshape(-1)
        for _ in range(EPOCHS):
            for chosen in torch.randperm(len(rows)).tensor_split(BATCH // MINIBATCH):
                terms = loss(rows[chosen])
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
                optimizer.step()

    policy = as_policy(actor, args.game, encoder=args.encoder, mode="argmax")
    for opponent in ("random", "heuristic"):
        result = evaluate(args.game, policy, opponent, games=args.games, seed=args.seed + 1)
        low, high = result.ci95
        print(f"against {opponent}: wins {result.win_rate:.1%} (95%: {low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
