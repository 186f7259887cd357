"""What is particular to Tianshou: its DQN, its warm-up, and the self-play collector."""

import numpy as np
import pytest

pytest.importorskip("tianshou")

from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.discrete import DiscreteActor

from matrio_env import InputError
from matrio_env.baselines import evaluate
from matrio_env.wrappers.tianshou import (
    MaskedActor,
    SelfPlayCollector,
    SelfPlayEnv,
    as_policy,
    make_vector_env,
)
from tests.support import dealt
from tests.wrappers.replay import SEED, replay_envs
from tests.wrappers.support import STAGED
from tests.wrappers.tianshou_training import QUIET, by_env_and_seat, make_ppo, network, stored

pytestmark = pytest.mark.extra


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
    assert replay_envs("letter_grid", 50, by_env_and_seat(env, stored(collector.buffer)))["games"]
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
