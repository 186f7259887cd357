"""What every game promises through the batched adapter."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.encoders import select
from matrio_env.games import find_game
from tests.support import (
    audit,
    dealt,
    every_encoder,
    every_game,
    every_short_variant,
    every_style,
    every_truncating_variant,
    every_variant,
    frozen,
    short,
)


def run(batch, steps):
    return [frozen(batch.step(batch.random_actions())) for _ in range(steps)]


def started(game, num_envs=4, seed=0, **options):
    """Env `i` plays the games of `dealt(game, seed + i)`."""
    seeds = None if seed is None else [(seed + row) % 2**64 for row in range(num_envs)]
    batch = matrio_env.make_batch(game, num_envs, seeds, **options)
    batch.reset()
    return batch


def assert_same_decisions(step, envs):
    for row, env in enumerate(envs):
        assert f"player_{step.player[row]}" == env.agent_selection
        shown = {"observation": select(step.observation, row), "action_mask": step.action_mask[row]}
        assert frozen(shown) == frozen(env.last()[0])


def step_alongside(batch, envs, actions):
    """Step the batch and the single envs, and check that they agree."""
    step = batch.step(actions)
    for row, env in enumerate(envs):
        env.step(actions[row])
        assert step.rewards[row].tolist() == np.float32(list(env.rewards.values())).tolist()
        assert step.out[row].tolist() == [info["out"] for info in env.infos.values()]
        assert step.forfeit[row] == any(info["forfeit"] for info in env.infos.values())
        assert step.terminated[row] == all(env.terminations.values())
        assert step.truncated[row] == all(env.truncations.values())
        if step.terminated[row] or step.truncated[row]:
            env.reset()
    assert_same_decisions(step, envs)
    return step


@pytest.mark.parametrize(
    ("style", "reward", "threads"), [("random", "win", 1), ("heuristic", "score", 3)]
)
@every_short_variant
def test_a_batch_equals_single_envs_through_restarts(game, options, style, reward, threads):
    batch = matrio_env.make_batch(game, 4, range(10, 14), threads=threads, reward=reward, **options)
    envs = [dealt(game, 10 + row, reward=reward, **options) for row in range(4)]
    policy, restarted = load_policy(style, game, 0), np.zeros(4, bool)
    assert_same_decisions(batch.reset(), envs)
    while not restarted.all():
        step = step_alongside(batch, envs, policy.act_batch(batch))
        restarted |= step.terminated | step.truncated
    for row, env in enumerate(envs):
        assert batch.view(row) == env.view()
        assert batch.view(row, 1) == env.view("player_1")


@every_encoder
def test_a_batch_encodes_as_single_envs_do(game, encoder):
    batch = started(game, 3, encoder=encoder)
    envs = [dealt(game, row, encoder=encoder) for row in range(3)]
    assert batch.observation_space == envs[0].observation_space("player_0")["observation"]
    assert batch.action_space == envs[0].action_space("player_0")
    for _ in range(20):
        step_alongside(batch, envs, batch.random_actions())
    for row, env in enumerate(envs):
        for seat, agent in enumerate(env.agents):
            expected = env.observe(agent)["observation"]
            assert frozen(select(batch.observe(seat), row)) == frozen(expected)


@every_game
def test_a_forfeit_ends_only_its_own_game(game):
    batch = started(game, 3, on_illegal="forfeit")
    envs = [dealt(game, row, on_illegal="forfeit") for row in range(3)]
    for wrong in (-1, 2**40, batch.action_space.n):
        actions = batch.random_actions()
        actions[1] = wrong
        step = step_alongside(batch, envs, actions)
        assert step.forfeit.tolist() == step.terminated.tolist() == [False, True, False]
        assert not step_alongside(batch, envs, batch.random_actions()).forfeit.any()


@every_style
@every_variant
def test_a_soak_keeps_every_invariant_at_every_step(game, options, style):
    batch = started(game, 32, reuse_buffers=True, **options)
    policy, space = load_policy(style, game, 0), batch.observation_space
    for _ in range(1000 if short(game) else 250):
        step = batch.step(policy.act_batch(batch))
        audit(batch)
        assert step.action_mask.any(axis=1).all(), "a dead end"
        assert ((space.low <= step.observation) & (step.observation <= space.high)).all()


@every_game
@given(seed=st.integers(0, 2**64 - 1), size=st.integers(1, 9), threads=st.integers(2, 12))
def test_threads_and_batch_size_change_no_game(game, seed, size, threads):
    small, large = started(game, size, seed), started(game, size + 3, seed, threads=threads)
    for _ in range(30):
        one, other = (batch.step(batch.random_actions()) for batch in (small, large))
        assert np.array_equal(one.observation, other.observation[:size])
        assert np.array_equal(one.rewards, other.rewards[:size])


@every_game
def test_reused_buffers_hold_the_same_values_in_the_same_arrays(game):
    fresh, reusing = started(game), started(game, reuse_buffers=True)
    assert run(fresh, 120) == run(reusing, 120)
    assert frozen(fresh.reset()) == frozen(reusing.reset())
    assert reusing.reset().observation is reusing.step(reusing.random_actions()).observation


@every_game
def test_a_kept_step_never_changes(game):
    batch = started(game)
    kept = batch.step(batch.random_actions())
    as_it_was = frozen(kept)
    run(batch, 120)
    assert frozen(kept) == as_it_was


@every_game
def test_reset_follows_the_seed_streams_of_single_envs(game):
    batch, envs = started(game, 2, seed=5), [dealt(game, 5), dealt(game, 6)]
    run(batch, 3)
    for env in envs:
        env.reset()
    assert_same_decisions(batch.reset(), envs)
    batch.reset(seed=[9, 10])
    assert run(batch, 10) == run(started(game, 2, seed=9), 10)


@every_game
def test_unseeded_batches_differ(game):
    assert run(started(game, seed=None), 10) != run(started(game, seed=None), 10)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
@every_game
def test_a_copied_batch_continues_identically(game, duplicate):
    batch = started(game, threads=2, reuse_buffers=True)
    run(batch, 9)
    assert run(duplicate(batch), 110) == run(batch, 110)


@every_game
def test_random_actions_are_uniform_over_the_mask(game):
    batch = matrio_env.make_batch(game, 1, seed=0)
    mask = batch.reset().action_mask[0]
    draws = [batch.random_actions()[0] for _ in range(400 * int(mask.sum()))]
    counts = np.bincount(draws, minlength=len(find_game(game).actions))
    assert not counts[mask == 0].any()
    assert counts[mask == 1] == pytest.approx(400, abs=4.5 * 20)


@every_truncating_variant
def test_the_final_observation_is_that_of_the_truncated_game(game, options):
    batch, env = started(game, 2, **options), dealt(game, 1, **options)
    while not any(env.truncations.values()):
        actions = batch.random_actions()
        step = batch.step(actions)
        env.step(actions[1])
    assert step.truncated[1] and not step.terminated[1]
    for seat, agent in enumerate(env.agents):
        expected = env.observe(agent)["observation"]
        assert np.array_equal(batch.final_observation(1, seat), [expected])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_still_work_in_a_forked_worker():
    batch = started("matrio", threads=2)
    run(batch, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(run, (batch, 5)).get(timeout=120) == run(batch, 5)


def test_a_batch_larger_than_the_cache_plays_the_same_games():
    small, large = (matrio_env.make_batch("matrio", size, seed=0) for size in (5, 5000))
    small.reset(), large.reset()
    for _ in range(110):
        ours, theirs = (batch.step(batch.random_actions()) for batch in (small, large))
        assert np.array_equal(ours.observation, theirs.observation[:5])
        assert np.array_equal(ours.rewards, theirs.rewards[:5])
