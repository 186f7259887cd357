import copy
import json
import pickle
import shlex

import numpy as np
import pytest
import safetensors.numpy

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import evaluate, load_policy
from matrio_env.baselines.network.policy import SHIPPED, pretrained_file
from tests.fixtures import FIXTURES
from tests.support import (
    GAMES_WITH_AGENTS,
    dealt,
    every_game_with_an_agent,
    every_variant,
    run_python,
    untrained,
)


def about(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["matrio-env"])


def altered(folder, tensors=None, **changes):
    source, path = pretrained_file("matrio"), folder / "altered.safetensors"
    metadata = {"matrio-env": json.dumps(about(source) | changes)}
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(source) | (tensors or {}), path, metadata
    )
    return path


def test_the_shipped_weights_are_small_and_say_how_they_were_made():
    files = [(game, pretrained_file(game, name)) for game in GAMES_WITH_AGENTS for name in SHIPPED]
    assert sum(file.stat().st_size for _, file in files) < 5_000_000
    assert GAMES_WITH_AGENTS == ["matrio", "letter_grid", "conquest"]
    for game, file in files:
        described = about(file)
        assert described["env"] == f"{game}_v0"
        assert shlex.split(described["command"])[:3] == ["matrio", "train", game]
        assert described["config"]["learning_rate"] > 0


@every_game_with_an_agent
@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_agent_beats_the_heuristic(game, name):
    result = evaluate(game, name, "heuristic", games=200)
    assert result.ci95[0] > result.fair_share


@every_variant
def test_exactly_the_legal_actions_have_a_chance(game, options):
    batch = matrio_env.make_batch(game, 16, seed=0, **options)
    step, is_shipped = batch.reset(), game in GAMES_WITH_AGENTS
    policy = load_policy("pretrained", game, 0) if is_shipped else untrained(game, seed=0)
    for number in range(300):
        opinion = policy.opinion(batch)
        assert np.array_equal(opinion.probabilities > 0, step.action_mask == 1)
        assert opinion.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)
        assert np.isfinite(opinion.values).all()
        step = batch.step(batch.random_actions() if number % 3 else policy.act_batch(batch))


def test_argmax_takes_the_likeliest_action_and_sampling_follows_the_chances():
    env = dealt("letter_grid")
    chances = load_policy("pretrained", "letter_grid").opinion(env).probabilities[0]
    assert load_policy("pretrained,mode=argmax", "letter_grid").act(env) == chances.argmax()
    sampler = load_policy("pretrained", "letter_grid", 0)
    seen = np.bincount([sampler.act(env) for _ in range(1500)], minlength=len(chances)) / 1500
    assert seen == pytest.approx(chances, abs=0.04)


def test_the_shipped_agents_run_without_torch():
    script = (
        "import sys; from matrio_env.baselines import evaluate;"
        "evaluate('letter_grid', 'master,simulations=2', 'pretrained', games=2);"
        "assert 'torch' not in sys.modules"
    )
    finished = run_python("-c", script)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("version", [1, 2])
def test_weights_of_each_format_version_still_play(version):
    path = FIXTURES / f"run_v{version}" / "policy.safetensors"
    assert about(path)["format_version"] == version
    assert evaluate("letter_grid", path, games=20).games == 20


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"game": "conquest"}, "the game 'conquest', not 'matrio'"),
        ({"env": "matrio_v7"}, "the env 'matrio_v7', not 'matrio_v0'"),
        ({"encoder": "planes"}, "the encoder 'planes', not 'matrio-1'"),
        ({"format_version": 2}, "Unknown encoder 'matrio-1'"),
        ({"format_version": 2, "encoder": "flat"}, "trunk_in.weight"),
        ({"format_version": 3}, "version 3.*Upgrade"),
        ({"tensors": {"value.bias": np.full(1, np.nan, np.float32)}}, "value.bias"),
        ({"tensors": {"trunk_in.weight": np.zeros((2, 2), np.float32)}}, "trunk_in.weight"),
    ],
)
def test_weights_for_something_else_are_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(altered(tmp_path, **changes), "matrio")


@pytest.mark.parametrize("length", [0, 7, 200, -10])
def test_a_cut_off_file_is_refused(tmp_path, length):
    path = tmp_path / "cut.safetensors"
    path.write_bytes(pretrained_file("matrio").read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        load_policy(path, "matrio")


def test_a_network_plays_after_a_journey_that_leaves_its_arrays_read_only():
    policy, buffers = load_policy("pretrained", "letter_grid"), []
    packed = pickle.dumps(policy, 5, buffer_callback=buffers.append)
    arrived = pickle.loads(packed, buffers=[bytes(each.raw()) for each in buffers])
    assert not arrived.weights.tensors["score.weight"].flags.writeable
    here, there = (each.opinion(dealt("letter_grid")) for each in (policy, arrived))
    assert np.array_equal(here.probabilities, there.probabilities)


def test_a_change_to_a_tensor_is_refused_or_changes_the_play():
    policy, env = untrained("matrio"), dealt("matrio")
    assert policy.opinion(env).probabilities.max() > 1.01 / 13
    with pytest.raises(ValueError, match="read-only"):
        policy.weights.tensors["score.weight"][:] = 0

    twin = copy.deepcopy(policy)
    twin.weights.tensors["score.weight"][:] = 0
    policy.weights.tensors["score.weight"] = 0 * policy.weights.tensors["score.weight"]
    for each in (policy, twin):
        assert each.opinion(env).probabilities.max() == pytest.approx(1 / 13)
