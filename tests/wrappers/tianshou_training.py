"""PPO in Tianshou, and what it stored. torchrl_training.py has the same functions."""

from collections import defaultdict

import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP, Net

from matrio_env.wrappers.tianshou import (
    MaskedActor,
    MaskedCritic,
    SelfPlayCollector,
    SelfPlayEnv,
    as_policy,
    make_vector_env,
)
from tests.wrappers.replay import SEED, Stored

# Tianshou seeds an env by resetting it.
GAMES_USED_BY_SEEDING = 1
QUIET = {"max_epochs": 1, "verbose": False, "show_progress": False}


def network(env):
    torch.manual_seed(0)
    return Net(
        state_shape=env.observation_space.shape, action_shape=env.num_actions, hidden_sizes=[16]
    )


def make_ppo(game):
    env = SelfPlayEnv(game, 1)
    return PPO(
        policy=DiscreteActorPolicy(actor=MaskedActor(network(env)), action_space=env.action_space),
        critic=MaskedCritic(MLP(input_dim=env.observation_space.shape[0], output_dim=1)),
        optim=AdamOptimizerFactory(),
    )


def stored(buffer):
    """Each sub-buffer's transitions."""
    found = defaultdict(list)
    rows, indices = buffer.sample(0)
    picks = map(Stored, rows.obs.obs, rows.act, rows.rew, rows.obs_next.obs, rows.terminated)
    for index, pick in zip(indices, picks, strict=True):
        found[int(index) // (buffer.maxsize // buffer.buffer_num)].append(pick)
    return found


def train(ppo, collector, steps, batches):
    """Each sub-buffer's transitions, over all the updates."""
    kept, update = defaultdict(list), ppo.update
    before = torch.nn.utils.parameters_to_vector(ppo.policy.parameters())

    def keep_and_update(buffer, **settings):
        for number, picks in stored(buffer).items():
            kept[number] += picks
        return update(buffer, **settings)

    ppo.update = keep_and_update
    frames = steps * collector.env_num
    ppo.run_training(
        OnPolicyTrainerParams(
            training_collector=collector,
            collection_step_num_env_steps=frames,
            epoch_num_steps=frames * batches,
            batch_size=frames,
            **QUIET,
        )
    )
    after = torch.nn.utils.parameters_to_vector(ppo.policy.parameters())
    assert after.isfinite().all() and not after.equal(before)
    return kept


def by_env_and_seat(env, kept):
    players = env.num_players
    return {
        row: {seat: kept[row * players + seat] for seat in range(players)}
        for row in range(env.num_envs)
    }


def train_by_self_play(game, envs, steps, batches, **options):
    ppo, env = make_ppo(game), SelfPlayEnv(game, envs, SEED, **options)
    kept = train(ppo, SelfPlayCollector(ppo, env), steps, batches)
    return as_policy(ppo, game), by_env_and_seat(env, kept)


def train_in_one_seat(game, envs, steps, batches, **options):
    ppo, buffer = make_ppo(game), VectorReplayBuffer(steps * envs, envs)
    collector = Collector(ppo, make_vector_env(game, envs, SEED, **options), buffer)
    kept = train(ppo, collector, steps, batches)
    return [kept[env] for env in range(envs)]


def forfeit_six_games():
    class Illegal(DiscreteActorPolicy):
        def forward(self, batch, state=None):
            return Batch(act=batch.obs.mask.argmin(axis=1))

    env = SelfPlayEnv("matrio", 2, SEED, on_illegal="forfeit")
    collector = SelfPlayCollector(Illegal(actor=network(env), action_space=env.action_space), env)
    collector.collect(n_episode=24, reset_before_collect=True)
    return by_env_and_seat(env, stored(collector.buffer))


def policy_and_its_first_probabilities(game):
    ppo = make_ppo(game)
    shown, info = SelfPlayCollector(ppo, SelfPlayEnv(game, 1, SEED)).reset()
    return as_policy(ppo, game), ppo.policy(Batch(obs=shown, info=info)).dist.probs.detach()
