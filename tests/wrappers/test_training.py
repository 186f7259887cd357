"""TorchRL and Tianshou train on every game, and store what happened to each seat."""

from importlib import import_module

import numpy as np
import pytest

from matrio_env.baselines import evaluate
from tests.support import dealt, every_distinct_game, run_python, seed_of
from tests.wrappers.replay import (
    OPTIONS,
    SEED,
    assert_covers_every_ending,
    replay_envs,
    replay_one_seat,
)

pytestmark = pytest.mark.extra


@pytest.fixture(params=["torchrl", "tianshou"])
def library(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.fixture
def training(library):
    return import_module(f"tests.wrappers.{library}_training")


@every_distinct_game
def test_self_play_stores_each_seats_own_transitions(training, game):
    options = OPTIONS.get(game, {})
    policy, stored = training.train_by_self_play(game, envs=48, steps=90, batches=4, **options)
    assert_covers_every_ending(game, replay_envs(game, SEED, stored, **options))
    assert evaluate(game, policy, games=8, options=options).games == 8


@every_distinct_game
def test_one_seat_stores_its_payoffs(training, game):
    options = {"opponents": "heuristic", **OPTIONS.get(game, {})}
    stored = training.train_in_one_seat(game, envs=4, steps=50, batches=2, **options)
    skipped = training.GAMES_USED_BY_SEEDING
    for env in range(4):
        assert replay_one_seat(game, seed_of(SEED, env), stored[env], skipped, **options)


def test_a_seat_that_never_moved_keeps_its_reward(training):
    seen = replay_envs("matrio", SEED, training.forfeit_six_games(), on_illegal="forfeit")
    assert (seen["games"], seen["never moved"]) == (6, 18)


def test_the_policy_has_the_actors_probabilities(training):
    policy, expected = training.policy_and_its_first_probabilities("matrio")
    assert np.allclose(policy.opinion(dealt("matrio", SEED)).probabilities, expected, atol=1e-6)


@pytest.mark.slow
def test_the_example_runs(library):
    run = run_python(f"examples/{library}_train.py", "--steps=8192", "--games=8")
    assert "against heuristic" in run.stdout, run.stderr
