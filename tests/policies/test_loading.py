"""Every way of naming a policy."""

import os
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.baselines import evaluate, league, load_policy
from matrio_env.baselines.network.policy import pretrained_file
from matrio_env.games import find_game
from tests.arena import policies
from tests.support import dealt, untrained

MODULE = "tests.arena.policies"


def outcome(policy, games=16, **arguments):
    result = evaluate("matrio", policy, games=games, **arguments)
    return result.win_rate, result.mean_score, result.decisions_per_game


def save_weights(path, seed=0):
    untrained("matrio", weights_seed=seed).weights.save(path, find_game("matrio"))
    return path


@pytest.mark.parametrize(
    ("policy", "same_as"),
    [
        (policies.first, "first"),
        (f"{MODULE}:first", "first"),
        (f"{MODULE}:first_of_each", "first"),
        (f"{MODULE}:uniform,mode=argmax", "first"),
        (f"{MODULE}:uniform, batched=True", policies.uniform),
        (f"{MODULE}:forced_or_uniform", policies.uniform),
        (f"{MODULE}:Highest", "last"),
        (f"{MODULE}:SHARED", "last"),
        (policies.Highest, "last"),
        (policies.SHARED, "last"),
    ],
)
def test_the_form_of_a_policy_does_not_change_its_play(policy, same_as):
    assert outcome(policy) == outcome(same_as)


def test_probabilities_are_sampled_unless_argmax_is_asked_for():
    env = dealt("matrio")
    policy = load_policy(policies.uniform, "matrio", seed=0)
    assert {policy.act(env) for _ in range(200)} == set(env.legal_actions())
    assert policy.opinion(env).probabilities[0, env.legal_actions()] == pytest.approx(1 / 13)
    certain = load_policy(policies.first, "matrio").opinion(env).probabilities
    assert certain[0, env.legal_actions()[0]] == certain.sum() == 1


def test_a_function_may_choose_its_encoder():
    def by_hand(observation, mask):
        return mask * (1 + np.resize(observation["hand"], len(mask)))

    result = evaluate("matrio", load_policy(by_hand, "matrio", encoder="dict"), games=4)
    assert result.settings["policy"]["encoder"] == "dict"


def test_results_say_what_a_renamed_policy_was():
    result = evaluate("matrio", f"{MODULE}:uniform,name=a", "first,name=b", games=4)
    assert (result.policy, result.against) == ("a", "b")
    assert result.settings["policy"].items() >= {
        ("function", f"{MODULE}:uniform"),
        ("mode", "sample"),
    }
    assert result.settings["against"] == {"kind": "first"}


def test_search_takes_settings():
    result = evaluate("matrio", "search,simulations=8,rollouts=random", games=4)
    assert result.settings["policy"].items() >= {("simulations", 8), ("rollouts", "random")}


def test_pretrained_is_its_weights_file():
    assert outcome("pretrained,mode=argmax") == outcome(f"{pretrained_file('matrio')},mode=argmax")


def test_a_weights_file_takes_a_mode_and_is_known_by_its_contents(tmp_path):
    path = save_weights(tmp_path / "lr=0.1,seed=2.safetensors")
    sampled, greedy = (evaluate("matrio", spec, games=16) for spec in (path, f"{path},mode=argmax"))
    assert [each.settings["policy"]["mode"] for each in (sampled, greedy)] == ["sample", "argmax"]
    assert sampled.mean_score != greedy.mean_score
    assert evaluate("matrio", path, games=16) == sampled
    retrained = evaluate("matrio", save_weights(path, seed=1), games=4)
    assert retrained.settings["policy"]["weights"] != sampled.settings["policy"]["weights"]
    with pytest.raises(InputError, match="weights for the game 'matrio'"):
        load_policy(path, "letter_grid")


@pytest.mark.parametrize(
    "name", ["expert", "search", "random,name=x", "os:getcwd", "sb3:model", "weights"]
)
def test_a_path_is_a_file_whatever_its_name(name, tmp_path, monkeypatch):
    if ":" in name and sys.platform == "win32":
        pytest.skip("Windows has no such names")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no weights file"):
        load_policy(Path(name), "matrio")
    shutil.copy(save_weights(tmp_path / "own.safetensors"), name)
    own = load_policy("own.safetensors", "matrio", mode="argmax")
    assert load_policy(Path(name), "matrio", mode="argmax").settings == own.settings


@pytest.mark.extra
def test_a_path_is_a_file_wherever_a_policy_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, path = save_weights(tmp_path / "own.safetensors"), Path("first")
    shutil.copy(own, path)
    against = [outcome("last", 4, against={each: 1}) for each in (path, own, "first")]
    assert against[0] == against[1] != against[2]
    guided = load_policy("search", "matrio", guide=path).settings
    assert load_policy(own, "matrio").settings["weights"] in str(guided)
    pytest.importorskip("matplotlib")
    assert list(league("matrio", [path, "first"], games=4).policies) == [f".{os.sep}first", "first"]


@pytest.mark.extra
def test_an_sb3_model_loads_by_its_prefix_or_its_suffix(tmp_path):
    algorithm = pytest.importorskip("sb3_contrib").MaskablePPO
    model = algorithm("MlpPolicy", gymnasium.make("matrio_env/MatriO-v0"), seed=0)
    path = tmp_path / "model.zip"
    model.save(path)
    assert load_policy(path, "matrio").settings == load_policy(f"sb3:{path}", "matrio").settings

    def predicted(observation, mask):
        return model.predict(observation, action_masks=mask.astype(bool), deterministic=True)[0]

    assert outcome(f"sb3:{path},mode=argmax", games=4) == outcome(predicted, games=4)
    assert evaluate("matrio", f"sb3:{path}", games=4).settings["policy"]["mode"] == "sample"


@pytest.mark.parametrize("name", ["1.50", "true", "null", "a b", "=1+1"])
def test_a_name_stays_as_typed(name):
    assert load_policy(f"random,name={name}", "matrio").name == name


def test_naming_a_policy_leaves_the_callers_object_alone():
    names = [load_policy(f"{MODULE}:SHARED,name={name}", "matrio") for name in "ab"]
    assert [policy.name for policy in (*names, policies.SHARED)] == ["a", "b", "Highest"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("heuristc", "Did you mean 'heuristic'"),
        ("search,simulation=5", "Did you mean 'simulations'"),
        ("random,mode=argmax", "Unknown policy setting 'mode'"),
        ("random,name=", "cannot be empty"),
        (f"{MODULE}:first,mode=greedy", "Unknown mode"),
        (f"{MODULE}:absent", "AttributeError"),
        (f"{MODULE}:NOT_A_POLICY", "NOT_A_POLICY: A policy is a name"),
        (f"{MODULE}:NeedsMore", "missing a required argument: 'depth'"),
        ("tests.absent:act", "No module named"),
        ("agents/mine.py:act", "as it is imported"),
        ("absent.safetensors", "no weights file"),
        ("a" * 300 + ".safetensors", "Cannot read the policy|no weights file"),
        (__file__, "not a matrio-env weights file"),
        (None, "A policy is a name"),
    ],
)
def test_a_bad_policy_is_refused(spec, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(spec, "matrio")


def test_a_policy_for_another_game_is_refused():
    with pytest.raises(InputError, match="plays matrio, not conquest"):
        evaluate("conquest", policies.SHARED)
