"""Every game has a small state, and keeps its invariants in long play."""

import pytest

import matrio_env
from matrio_env.games import find_game
from tests.support import every_game, run_python


@every_game
def test_a_state_takes_under_2_kb(game):
    assert find_game(game).state.dtype.itemsize < 2000


@pytest.mark.slow
def test_a_short_soak_finds_no_violation():
    finished = run_python("benchmarks/soak.py", "--steps=2000000", "--checked-share=0")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("2,000,000 steps") == len(matrio_env.game_names())
