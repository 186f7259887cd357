"""PPO in TorchRL, and what it stored. tianshou_training.py has the same functions."""

from collections import defaultdict

import torch
from torchrl.modules import MLP, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from matrio_env.wrappers.torchrl import (
    SelfPlayEnv,
    SingleSeatEnv,
    as_policy,
    make_collector,
    masked_actor,
)
from tests.wrappers.replay import SEED, Stored

GAMES_USED_BY_SEEDING = 0


def network(env, outputs):
    torch.manual_seed(0)
    return MLP(env.observation_spec["observation"].shape[-1], outputs, num_cells=[16])


def train(env, steps, batches):
    """PPO's actor, and the batches that it trained on."""
    actor = masked_actor(network(env, env.action_spec.n))
    critic = ValueOperator(network(env, 1), in_keys=["observation"])
    advantage = GAE(gamma=1.0, lmbda=1.0, value_network=critic, vectorized=False)
    loss = ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(loss.parameters())
    before, kept = torch.nn.utils.parameters_to_vector(actor.parameters()), []
    frames = steps * env.batch_size[0]
    for batch in make_collector(env, actor, frames_per_batch=frames, total_frames=frames * batches):
        with torch.no_grad():
            kept.append(advantage(batch))
        terms = loss(batch.reshape(-1))
        optimizer.zero_grad()
        (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
        optimizer.step()
    after = torch.nn.utils.parameters_to_vector(actor.parameters())
    assert after.isfinite().all() and not after.equal(before)
    return actor, kept


def stored(rows):
    columns = (rows["observation"], rows["action"], rows["next", "reward"][:, 0])
    columns += (rows["next", "observation"], rows["next", "terminated"][:, 0])
    return list(map(Stored, *(column.numpy() for column in columns)))


def by_env_and_seat(batches):
    envs = defaultdict(lambda: defaultdict(list))
    for rows in batches:
        owners = zip(rows["env"].tolist(), rows["seat"].tolist(), strict=True)
        for (env, seat), pick in zip(owners, stored(rows), strict=True):
            envs[env][seat].append(pick)
    return envs


def train_by_self_play(game, envs, steps, batches, **options):
    actor, kept = train(SelfPlayEnv(game, envs, SEED, **options), steps, batches)
    return as_policy(actor, game), by_env_and_seat(kept)


def train_in_one_seat(game, envs, steps, batches, **options):
    _, kept = train(SingleSeatEnv(game, envs, SEED, **options), steps, batches)
    return list(map(stored, torch.cat(kept, dim=1)))


def forfeit_six_games():
    def illegal(rows):
        return rows.set("action", rows["action_mask"].int().argmin(dim=-1))

    env = SelfPlayEnv("matrio", 2, SEED, on_illegal="forfeit")
    return by_env_and_seat(
        make_collector(env, illegal, frames_per_batch=6, total_frames=30, trust_policy=True)
    )


def policy_and_its_first_probabilities(game):
    env = SelfPlayEnv(game, 1, SEED)
    actor = masked_actor(network(env, env.action_spec.n))
    return as_policy(actor, game), actor.get_dist(env.reset()).probs.detach()
