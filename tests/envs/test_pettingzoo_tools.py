"""PettingZoo's own converters and utilities work with each of our options, or refuse."""

from collections import Counter

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as checks
from pettingzoo import utils
from pettingzoo.utils import wrappers

import matrio_env
from matrio_env.wrappers import ShapedRewards, WholeMoves
from tests.support import is_done, short

AVERAGE_OBEYS_MASKS = tuple(map(int, pettingzoo.__version__.split(".")[:2])) >= (1, 28)
LEAVING = {"leave_when_out": True}
MAKERS = {
    "plain": lambda: matrio_env.make("matrio"),
    "leaving": lambda: matrio_env.make("matrio", **LEAVING),
    "mask_in_info": lambda: matrio_env.make("matrio", mask_in_info=True, **LEAVING),
    "forfeit": lambda: matrio_env.make("matrio", on_illegal="forfeit", reward="score", **LEAVING),
    "dict": lambda: matrio_env.make("letter_grid", encoder="dict"),
    "truncated": lambda: matrio_env.make("conquest", **LEAVING, **short("conquest")),
    "whole_moves": lambda: WholeMoves(matrio_env.make("matrio", mask_in_info=True, **LEAVING)),
    "shaped": lambda: ShapedRewards(matrio_env.make("matrio", **LEAVING), gamma=0.9),
}
every_option = pytest.mark.parametrize("name", MAKERS)


def played(env, seed):
    """The actions of a random game, each agent's return, and whether one left early."""
    generator, actions, returns, left_early = np.random.default_rng(seed), [], Counter(), False
    env.reset(seed=seed)
    for agent in env.agent_iter():
        seen, reward, *_ = env.last()
        returns[agent] += reward
        if is_done(env):
            env.step(None)
            continue
        left_early |= len(env.agents) < len(env.possible_agents)
        actions.append((agent, generator.choice(seen["action_mask"].nonzero()[0])))
        env.step(actions[-1][1])
    return actions, dict(returns), left_early


@every_option
def test_the_turn_based_converter_shows_each_mask_and_pays_each_reward(name):
    parallel, early_exits = utils.turn_based_aec_to_parallel(MAKERS[name]()), 0
    for seed in range(4):
        actions, expected, left_early = played(MAKERS[name](), seed)
        (seen, infos), returns = parallel.reset(seed=seed), Counter()
        for agent, action in actions:
            assert [each for each in seen if seen[each]["action_mask"].any()] == [agent]
            mask = seen[agent]["action_mask"]
            assert mask[action] and np.array_equal(infos[agent].get("action_mask", mask), mask)
            seen, rewards, _, _, infos = parallel.step({agent: action})
            returns.update(rewards)
        assert not parallel.agents and dict(returns) == pytest.approx(expected)
        assert not any(each["action_mask"].any() for each in seen.values())
        early_exits += left_early
    assert early_exits or name in ("plain", "dict", "truncated")


@every_option
def test_the_parallel_api_test_passes(name):
    checks.parallel_api_test(utils.turn_based_aec_to_parallel(MAKERS[name]()), num_cycles=150)


def test_checks_that_ignore_masks_pass_with_forfeits():
    def parallel():
        return utils.turn_based_aec_to_parallel(MAKERS["forfeit"]())

    checks.parallel_seed_test(parallel)
    checks.state_test(MAKERS["forfeit"](), parallel())


@every_option
def test_the_stock_wrappers_change_no_game(name):
    env = wrappers.TerminateIllegalWrapper(MAKERS[name](), illegal_reward=-1)
    env = wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(env))
    assert played(env, 1) == played(MAKERS[name](), 1)


@pytest.mark.parametrize("name", ["plain", "leaving", "forfeit", "dict", "whole_moves"])
def test_the_random_players_find_rewards_that_sum_to_zero(name):
    if name == "forfeit" or AVERAGE_OBEYS_MASKS:
        assert utils.average_total_reward(MAKERS[name](), max_episodes=2) == pytest.approx(0)
    assert utils.random_demo(MAKERS[name](), render=False) == pytest.approx(0)
    repeated = wrappers.MultiEpisodeEnv(MAKERS[name](), num_episodes=2)
    assert utils.random_demo(repeated, render=False) == pytest.approx(0)


@every_option
def test_tools_for_other_kinds_of_env_refuse(name, tmp_path):
    env = MAKERS[name]()
    env.reset(seed=0)
    with pytest.raises(AssertionError, match="not generally safe"):
        utils.aec_to_parallel(env)
    with pytest.raises(AssertionError, match="must be Box"):
        utils.save_observation(env, save_dir=tmp_path)
    with pytest.raises(AssertionError, match="Box"):
        wrappers.ClipOutOfBoundsWrapper(env)
