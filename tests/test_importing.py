"""Importing the package is quick, and changes nobody's settings."""

import pytest

import matrio_env
from tests.support import run_python


def rewards_with_threads():
    batch = matrio_env.make_batch("letter_grid", 16, seed=0, threads=2)
    batch.reset()
    return [batch.step(batch.random_actions()).rewards.tolist() for _ in range(32)][-1]


def test_importing_and_asking_for_help_load_no_compiler():
    script = (
        "import sys, matrio_env.cli; matrio_env.cli.main(['--help']); print('numba' in sys.modules)"
    )
    assert run_python("-c", script).stdout.endswith("False\n")


@pytest.mark.extra
def test_the_users_torch_numba_and_environment_settings_are_left_alone():
    pytest.importorskip("torch")
    script = """
import os, numba, numpy, torch
torch.set_num_threads(3)
def settings():
    numbas = {name: repr(value) for name, value in vars(numba.config).items() if name.isupper()}
    generators = numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return torch.get_num_threads(), numbas, generators, {n for n in os.environ if "NUM" in n}
before = settings()
from tests.envs.test_threads import rewards_with_threads
from matrio_env.baselines import evaluate
rewards_with_threads()
evaluate("letter_grid", "search,simulations=9,threads=2", "pretrained", games=2)
assert settings() == before
assert numba.njit(lambda: numpy.zeros(3))().sum() == 0
"""
    finished = run_python("-c", script)
    assert finished.returncode == 0, finished.stderr
