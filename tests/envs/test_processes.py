"""Other processes, compiled or not, play the same games."""

import pickle

import numpy as np
import pytest

from tests.envs.transcript import transcript
from tests.support import GAMES, dealt, future, run_python

RESUME = """
import pickle, sys
from pathlib import Path
from tests.support import GAMES, dealt, future
file = Path(sys.argv[1])
envs = pickle.loads(file.read_bytes()) + [dealt(game, 11) for game in GAMES]
file.write_bytes(pickle.dumps([future(env) for env in envs]))
"""


def assert_same_games(file, steps, **environment):
    module = ("-m", "tests.envs.transcript")
    result = run_python("-W", "error::RuntimeWarning", *module, file, steps, **environment)
    assert result.returncode == 0, result.stderr
    for theirs, ours in zip(pickle.loads(file.read_bytes()), transcript(steps), strict=True):
        assert theirs[0] == ours[0]
        assert np.allclose(theirs[1], ours[1], atol=1e-6), ours[0]


def test_seeds_and_pickles_give_the_same_games_in_another_process(tmp_path):
    envs = [dealt(game) for game in GAMES]
    for env in envs:
        future(env, 9)
    file = tmp_path / "envs"
    file.write_bytes(pickle.dumps(envs))
    result = run_python("-c", RESUME, file, PYTHONHASHSEED="1")
    assert result.returncode == 0, result.stderr
    envs += [dealt(game, 11) for game in GAMES]
    assert pickle.loads(file.read_bytes()) == [future(env) for env in envs]


def test_uncompiled_code_plays_the_same_games(tmp_path):
    assert_same_games(tmp_path / "games", 120, NUMBA_DISABLE_JIT="1")


@pytest.mark.slow
def test_compiled_code_stays_within_its_arrays(tmp_path):
    assert_same_games(tmp_path / "games", 3000, NUMBA_BOUNDSCHECK="1")
