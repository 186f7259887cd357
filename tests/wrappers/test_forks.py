"""What is built before a fork plays other games in each worker, unless it has a seed."""

import multiprocessing

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.wrappers import AllSeats, SingleSeatVectorEnv
from tests.support import frozen

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def adapter(name, library):
    pytest.importorskip(library)
    return pytest.importorskip(f"matrio_env.wrappers.{name}")


def batch(seed):
    games = matrio_env.make_batch("matrio", 2, seed)
    return lambda: games.reset().observation


def vector(seed):
    envs = SingleSeatVectorEnv("matrio", 2)
    return lambda: envs.reset(seed=seed)[0]


def all_seats(seed):
    seats = AllSeats("matrio", 2, seed)
    return lambda: seats.deal().observation


def policy(seed):
    player, games = load_policy("random", "matrio", seed), matrio_env.make_batch("matrio", 32, 0)
    games.reset()
    return lambda: player.act_batch(games)


def sb3(seed):
    return adapter("sb3", "sb3_contrib").make_vec_env("matrio", 2, seed=seed).reset


def torchrl_one_seat(seed):
    env = adapter("torchrl", "torchrl").SingleSeatEnv("matrio", 2, seed)
    return lambda: env.reset()["observation"].numpy()


def torchrl_self_play(seed):
    env = adapter("torchrl", "torchrl").SelfPlayEnv("matrio", 2, seed)
    return lambda: env.reset()["observation"].numpy()


def tianshou_one_seat(seed):
    envs = adapter("tianshou", "tianshou").make_vector_env("matrio", 2, seed)
    return lambda: np.stack([seen["obs"] for seen in envs.reset()[0]])


def tianshou_self_play(seed):
    env = adapter("tianshou", "tianshou").SelfPlayEnv("matrio", 2, seed)
    return lambda: env.deal().observation


def in_a_fork(play):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    worker = context.Process(target=lambda: theirs.send(frozen(play())), daemon=True)
    worker.start()
    theirs.close()
    assert ours.poll(120)
    seen = ours.recv()
    worker.join()
    return seen


@pytest.mark.extra
@pytest.mark.parametrize(
    "build",
    [
        *(batch, vector, all_seats, policy, sb3),
        *(torchrl_one_seat, torchrl_self_play, tianshou_one_seat, tianshou_self_play),
    ],
)
def test_only_a_seed_makes_workers_play_alike(build):
    expected = frozen(build(3)())
    seeded, unseeded = build(3), build(None)
    assert in_a_fork(seeded) == expected
    assert in_a_fork(unseeded) != frozen(unseeded())
