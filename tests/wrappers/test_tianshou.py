"""Tianshou trains on every game, and stores what happened to each seat."""

from collections import Counter, defaultdict

import numpy as np
import pytest

pytest.importorskip("tianshou")

import torch
from tianshou.algorithm import DQN, PPO
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.trainer import OffPolicyTrainerParams, OnPolicyTrainerParams
from tianshou.utils.net.common import MLP, Net
from tianshou.utils.net.discrete import DiscreteActor

from matrio_env import InputError
from matrio_env.baselines import evaluate
from matrio_env.wrappers.tianshou import (
    MaskedActor,
    MaskedCritic,
    SelfPlayCollector,
    SelfPlayEnv,
    as_policy,
    make_vector_env,
)
from tests.support import dealt, every_distinct_game, run_python, seed_of
from tests.wrappers.replay import (
    OPTIONS,
    Stored,
    assert_covers_every_ending,
    replay,
    replay_one_seat,
)
from tests.wrappers.support import STAGED

SEED = 7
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


def replay_all(game, env, kept, seed=SEED, **options):
    seen, players = Counter(), env.num_players
    for row in range(env.num_envs):
        seats = {seat: kept[row * players + seat] for seat in range(players)}
        seen += replay(game, seed_of(seed, row), seats, **options)
    return seen


@every_distinct_game
def test_self_play_stores_each_seats_own_transitions(game):
    options = OPTIONS.get(game, {})
    ppo, env = make_ppo(game), SelfPlayEnv(game, 48, SEED, **options)
    kept = train(ppo, SelfPlayCollector(ppo, env), steps=90, batches=4)
    assert_covers_every_ending(game, replay_all(game, env, kept, **options))
    assert evaluate(game, as_policy(ppo, game), games=8, options=options).games == 8


@every_distinct_game
def test_one_seat_stores_its_payoffs(game):
    options = {"opponents": "heuristic", **OPTIONS.get(game, {})}
    ppo, envs = make_ppo(game), make_vector_env(game, 4, SEED, **options)
    kept = train(ppo, Collector(ppo, envs, VectorReplayBuffer(200, 4)), steps=50, batches=2)
    for env in range(4):
        # Tianshou seeds an env by resetting it, which uses up a game.
        assert replay_one_seat(game, seed_of(SEED, env), kept[env], skipped=1, **options)


def test_stock_dqn_warms_up_explores_and_trains_by_self_play():
    env = SelfPlayEnv("letter_grid", 4, SEED)
    policy = DiscreteQLearningPolicy(
        model=network(env), action_space=env.action_space, eps_training=0.5
    )
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(), n_step_return_horizon=3)
    collector = SelfPlayCollector(dqn, env, exploration_noise=True)
    assert collector.collect(n_episode=8, random=True, reset_before_collect=True).lens.size >= 8
    collector.reset(gym_reset_kwargs={"seed": 50})
    settings = OffPolicyTrainerParams(
        training_collector=collector,
        collection_step_num_env_steps=200,
        epoch_num_steps=400,
        update_step_num_gradient_steps_per_sample=0.02,
        **QUIET,
    )
    dqn.create_trainer(settings).run(reset_collectors=False)
    assert replay_all("letter_grid", env, stored(collector.buffer), seed=50)["games"]
    assert evaluate("letter_grid", as_policy(dqn, "letter_grid", mode="argmax"), games=8).games == 8


def test_the_stock_collectors_random_warm_up_is_legal():
    collector = Collector(make_ppo("matrio"), make_vector_env("matrio", 2, SEED))
    assert collector.collect(n_step=120, random=True, reset_before_collect=True).lens.size


def test_a_seed_repeats_the_random_warm_up():
    def actions():
        collector = SelfPlayCollector(make_ppo("matrio"), SelfPlayEnv("matrio", 2, SEED))
        collector.collect(n_step=20, random=True, reset_before_collect=True)
        return collector.buffer.sample(0)[0].act.tolist()

    assert actions() == actions()


def test_a_seat_that_never_moved_keeps_its_reward():
    class Illegal(DiscreteActorPolicy):
        def forward(self, batch, state=None):
            return Batch(act=batch.obs.mask.argmin(axis=1))

    env = SelfPlayEnv("matrio", 2, SEED, on_illegal="forfeit")
    collector = SelfPlayCollector(Illegal(actor=network(env), action_space=env.action_space), env)
    collector.collect(n_episode=24, reset_before_collect=True)
    seen = replay_all("matrio", env, stored(collector.buffer), on_illegal="forfeit")
    assert (seen["games"], seen["never moved"]) == (6, 18)


def test_set_ups_that_would_lose_data_or_mislead_are_refused():
    ppo, env = make_ppo("matrio"), SelfPlayEnv("matrio", 2, SEED)
    with pytest.raises(InputError, match="needs 8 sub-buffers"):
        SelfPlayCollector(ppo, env, VectorReplayBuffer(100, 2))
    with pytest.raises(InputError, match="overflowed a sub-buffer of 5 rows"):
        SelfPlayCollector(ppo, env, VectorReplayBuffer(40, 8)).collect(
            80, reset_before_collect=True
        )
    with pytest.raises(InputError, match="softmax"):
        MaskedActor(DiscreteActor(preprocess_net=network(env), action_shape=env.num_actions))


def test_the_policy_has_the_actors_probabilities():
    ppo = make_ppo("matrio")
    shown, info = SelfPlayCollector(ppo, SelfPlayEnv("matrio", 1, SEED)).reset()
    expected = ppo.policy(Batch(obs=shown, info=info)).dist.probs.detach()
    opinion = as_policy(ppo, "matrio").opinion(dealt("matrio", SEED))
    assert np.allclose(opinion.probabilities, expected, atol=1e-6)


def test_the_collector_seeds_once_and_stages_every_game():
    env = SelfPlayEnv("conquest", 1, max_cycles=1)
    collector = SelfPlayCollector(make_ppo("conquest"), env)
    arguments = {"gym_reset_kwargs": {"seed": SEED, "options": STAGED}, "random": True}
    collector.collect(n_episode=12, reset_before_collect=True, **arguments)
    rows = collector.buffer.buffers[1].sample(0)[0]
    table = dealt("conquest", SEED, STAGED, max_cycles=1)
    firsts = rows.obs.obs[np.append(True, rows.done[:-1])]
    assert len(firsts) == 3
    for seen in firsts:
        assert np.array_equal(seen, table.observe("player_1")["observation"])
        table.reset(options=STAGED)


def test_a_seed_given_to_collect_decides_the_next_deal():
    env = SelfPlayEnv("matrio", 1, render_mode="ansi")
    collector = SelfPlayCollector(make_ppo("matrio"), env)
    collector.reset()
    collector.collect(n_episode=4, random=True, gym_reset_kwargs={"seed": SEED})
    assert env.render() == [dealt("matrio", SEED).render()]
    with pytest.raises(InputError, match="'sead'"):
        collector.collect(n_step=1, gym_reset_kwargs={"sead": SEED})


def test_the_collector_renders_or_says_why_not(capsys, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)

    def collect(**options):
        collector = SelfPlayCollector(make_ppo("matrio"), SelfPlayEnv("matrio", 1, SEED, **options))
        return collector.collect(n_step=1, render=0.01, reset_before_collect=True)

    with pytest.raises(InputError, match="render_mode"):
        collect()
    assert collect(render_mode="human").collect_time >= 0.01
    assert capsys.readouterr().out.startswith(dealt("matrio", SEED).render())


@pytest.mark.slow
def test_the_example_runs():
    run = run_python("examples/tianshou_train.py", "--steps=8192", "--games=8")
    assert "against heuristic" in run.stdout, run.stderr
