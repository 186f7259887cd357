"""The examples that use the engine directly learn what they claim to."""

import json
import runpy
from collections import namedtuple

import pytest

from tests.support import ROOT, run_python

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.extra, pytest.mark.slow]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_saved_recurrent_weights_beat_random_alike_with_one_job_or_two(tmp_path):
    weights = tmp_path / "gru.safetensors"
    settings = f"--weights={weights}", "--total-steps=300000", "--eval-games=2"
    run = run_python("examples/recurrent_ppo.py", *settings)
    assert run.returncode == 0, run.stderr

    policy, results = f"examples.recurrent_ppo:GRUPolicy,weights={weights}", []
    for jobs in (1, 2):
        flags = "--against=random", "--games=2000", f"--jobs={jobs}", "--json"
        run = run_python("-m", "matrio_env", "evaluate", "letter_grid", policy, *flags)
        assert run.returncode == 0, run.stderr
        results.append(json.loads(run.stdout))
        del results[-1]["ms_per_decision"], results[-1]["sums"]["seconds"]
    assert results[0] == results[1]
    assert results[0]["ci95"][0] > 0.5


def test_a_recurrent_seat_depends_only_on_its_own_visits_in_this_game():
    torch.manual_seed(0)
    actor = example("recurrent_ppo")["Actor"](inputs=5, actions=3, width=16)
    obs = torch.randn(6, 1, 5, requires_grad=True)
    seat = torch.tensor([0, 1, 0, 1, 0, 0])[:, None]
    first = torch.tensor([1, 1, 1, 1, 0, 0]).bool()[:, None]
    dist, _, _ = actor(obs, torch.ones(6, 1, 3).bool(), seat, first, torch.zeros(1, 2, 16))
    dist.logits[-1, 0, 0].backward()
    assert obs.grad.any(dim=2).flatten().nonzero().flatten().tolist() == [2, 4, 5]


def test_advantages_follow_each_seat_and_bootstrap_only_a_truncated_one():
    visits = {
        "seat": [0, 1, 0, 0, 1, 0],
        "value": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        "reward": [0.0, 0.0, 0.0, 10.0, 1.0, 0.0],
        "terminated": [False, False, False, True, False, False],
        "truncated": [False, False, False, False, True, False],
    }
    rollout = {name: torch.tensor(column)[:, None] for name, column in visits.items()}
    advantages, valid = example("recurrent_ppo")["seat_gae"](rollout, 2, gamma=1.0, lam=0.5)
    assert valid.flatten().tolist() == [True, True, True, False, False, False]
    assert advantages[valid].tolist() == [(3 - 1) + 0.5 * (10 - 3), 1 + 5 - 2, 10 - 3]


def test_the_search_beats_its_own_network():
    module = example("own_search")
    config = module["Config"](total_steps=200_000, candidates=4, worlds=8, eval_games=300)
    result = module["run"](config)
    assert result.ci95[0] > result.fair_share


def test_the_jax_examples_advantages_follow_each_seat():
    jnp = pytest.importorskip("jax.numpy")
    module = example("jax_ppo")
    seats, values = jnp.array([0, 1, 0, 1, 0]), jnp.array([1.0, 2.0, 3.0, 4.0, 5.0])
    rewards, done = jnp.zeros((5, 2)).at[2].set(jnp.array([10.0, -10.0])), jnp.arange(5) == 2
    state = namedtuple("State", "current_player")(seats[:, None])
    steps = module["Step"](state, None, None, values[:, None], rewards[:, None], done[:, None])
    advantages, valid = module["seat_gae"](steps, 0.5)
    assert valid[:, 0].tolist() == [1, 1, 1, 0, 0]
    assert advantages[:3, 0].tolist() == [(3 - 1) + 0.5 * (10 - 3), -10 - 2, 10 - 3]


def test_the_jax_examples_train_and_play_in_the_arena(tmp_path):
    pytest.importorskip("mctx")
    tiny = "--seconds=1", "--num-envs=4", "--num-steps=8", "--num-minibatches=2", "--eval-games=4"
    run = run_python("examples/jax_ppo.py", *tiny)
    assert "trained for" in run.stdout and "jax_ppo" in run.stdout, run.stderr

    weights = tmp_path / "net.safetensors"
    assert example("jax_search")["run"](str(weights), updates=1, games=2).games == 2
    policy = f"examples.jax_search:Search,weights={weights},worlds=2,simulations=4"
    run = run_python("-m", "matrio_env", "evaluate", "letter_grid", policy, "--games=2", "--json")
    assert json.loads(run.stdout)["forfeits"] == 0, run.stderr


def test_a_clone_of_the_expert_beats_the_heuristic():
    pytest.importorskip("pyarrow")
    result = example("clone_expert")["run"]("letter_grid", games=300, epochs=2, eval_games=1000)
    assert result.ci95[0] > result.fair_share


def test_psro_adds_a_response_that_takes_the_heuristics_place():
    first, second = example("psro")["run"](iterations=1, steps=60_000)
    assert first == pytest.approx(5 / 9) != second
