import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import Search, evaluate, load_policy
from tests.support import dealt, every_game, every_game_and, is_done, positions, take

DUEL = [{"a1": 4}, {"h8": 9}, {}, {}]


@every_game_and("search,simulations=30", "pretrained", "expert", "master,simulations=6")
def test_a_policy_acts_alike_whatever_is_hidden(game, policy):
    for env in positions(dealt(game, 5), 15, "heuristic"):
        if is_done(env):
            continue
        twin = env.resample_hidden(env.agent_selection, 1)
        assert load_policy(policy, game, 3).act(env) == load_policy(policy, game, 3).act(twin)
        ours, theirs = (load_policy(policy, game, 3).opinion(each) for each in (env, twin))
        assert np.array_equal(ours.probabilities, theirs.probabilities)
        assert np.array_equal(ours.values, theirs.values)


@every_game
def test_threads_do_not_change_the_search_and_it_leaves_the_env_alone(game):
    for env in positions(dealt(game, 2), 5, "heuristic"):
        if not is_done(env):
            before = env.view()
            one, three = (Search(game, 1, simulations=90, threads=n).values(env) for n in (1, 3))
            assert np.array_equal(one, three)
            assert env.view() == before


def test_each_player_has_a_value_and_they_sum_to_zero():
    env = dealt("matrio", 1)
    values = Search("matrio", 0, simulations=200).values(env)
    assert values.shape == (4,)
    assert values.sum() == pytest.approx(0, abs=1e-9)
    assert values.std() > 0


def test_search_with_random_rollouts_finds_a_winning_revolution():
    hands = [["2S", "3S", "4S", "5S", "6S"], [], [], []]
    env = dealt("conquest", 0, {"agents": DUEL, "hands": hands, "active": 0, "phase": "mission"})
    search = Search("conquest", 0, simulations=200, rollouts="random", caution=0, horizon=1)
    assert env.action_name(search.act(env)) == "revolution 2S-6S"
    take(env, "revolution 2S-6S")
    assert search.values(env) == pytest.approx([1, -1 / 3, -1 / 3, -1 / 3])


def test_a_cautious_search_keeps_the_heuristics_action_without_evidence():
    env = dealt("conquest", 0, {"agents": [{"a1": 1, "c3": 9, "d7": 1}, *DUEL[1:]], "active": 0})
    for seed in range(5):
        action = Search("conquest", seed, simulations=12, caution=100).act(env)
        assert env.action_name(action) == "recruit c3"


def test_search_beats_the_heuristic_that_it_rolls_out_with():
    result = evaluate("matrio", "search,simulations=150", "heuristic", games=120)
    assert result.ci95[0] > result.fair_share


def test_a_budget_in_seconds_gives_legal_actions_in_a_batch():
    batch = matrio_env.make_batch("letter_grid", 3, seed=0)
    step = batch.reset()
    actions = Search("letter_grid", 0, seconds=0.002, threads=2).act_batch(batch)
    assert step.action_mask[range(3), actions].all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("simulations=0", "simulations must be"),
        ("seconds=soon", "seconds must be"),
        ("simulations=5,seconds=1", "not both"),
        ("rollouts=best", "Unknown rollouts"),
        ("simulation=5", "Did you mean 'simulations'"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(f"search,{settings}", "matrio")
