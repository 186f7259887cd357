"""RLlib trains on every game, and stores what happened to each seat."""

import pytest

from tests.ray_loopback import run_with_ray

pytestmark = pytest.mark.ray


def test_rllib_beside_a_loopback_ray():
    run = run_with_ray("-m", "pytest", "-p", "no:cacheprovider", "tests/wrappers/with_rllib.py")
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
def test_the_example_runs():
    settings = ("--steps=512", "--batch=512", "--games=8", "--env-runners=0")
    run = run_with_ray("examples/rllib_self_play.py", *settings)
    assert "against heuristic" in run.stdout, run.stderr
