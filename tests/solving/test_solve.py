"""CFR finds the game's value, and its table is a file like any other policy's."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.baselines import exploitability, load_policy, solve
from matrio_env.cli import main
from matrio_env.games import find_game
from tests.fixtures import FIXTURES
from tests.support import dealt

TINY = "letter_grid_tiny"


def test_the_command_reaches_the_rulebooks_value_and_saves_policy_and_curve(tmp_path, capsys):
    out = tmp_path / "tiny.safetensors"
    assert main(["solve", TINY, f"--out={out}", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["values"] == pytest.approx([-0.139, 0.139], abs=0.001)
    curve = list(csv.DictReader((tmp_path / "tiny-curve.csv").read_text().splitlines()))
    assert float(curve[0]["exploitability"]) > 0.3
    assert float(curve[-1]["exploitability"]) == printed["exploitability"] < 0.001
    assert exploitability(TINY, out).exploitability == pytest.approx(
        printed["exploitability"], abs=1e-6
    )


def test_an_interrupted_solver_hands_over_what_it_has():
    def interrupt(task, done, total):
        if task.startswith("Iteration 13,"):
            raise KeyboardInterrupt

    found = []
    with pytest.raises(KeyboardInterrupt):
        solve(TINY, progress=interrupt, on_result=found.append)
    assert found[0].exploitability == solve(TINY, iterations=13).exploitability


def test_a_table_of_format_version_1_still_plays_as_it_did():
    result = exploitability(TINY, FIXTURES / "table_v1.safetensors")
    assert result.best_responses == pytest.approx([1.0, 1.0])


@pytest.mark.parametrize(
    "damage",
    [
        {"keys": lambda keys: keys[::-1].copy()},
        {"starts": lambda starts: starts + 1},
        {"starts": lambda starts: starts[:-1]},
        {"probabilities": lambda chances: chances * np.nan},
        {"probabilities": np.zeros_like},
        {"probabilities": lambda chances: chances.astype(np.float64)},
    ],
)
def test_a_damaged_table_is_refused(damage, tmp_path):
    weights = load_policy(FIXTURES / "table_v1.safetensors", TINY).weights
    damaged = {name: spoil(weights.tensors[name]) for name, spoil in damage.items()}
    replace(weights, tensors=weights.tensors | damaged).save(tmp_path / "table", find_game(TINY))
    with pytest.raises(InputError, match="its table is malformed"):
        load_policy(tmp_path / "table", TINY)


def test_a_table_plays_its_own_game_whatever_the_reward():
    table = FIXTURES / "table_v1.safetensors"
    assert load_policy(table, TINY).act(dealt(TINY, reward="score")) >= 63
    with pytest.raises(InputError, match="for the game 'letter_grid_tiny'"):
        load_policy(table, "letter_grid_small")


@pytest.mark.parametrize(
    "flag", ["--target=-1", "--minutes=nan", "--iterations=0", "--out=absent/x"]
)
def test_a_bad_flag_is_named_and_nothing_is_written(flag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["solve", TINY, flag]) == 2
    assert capsys.readouterr().err.count("\n") == 1 and not list(tmp_path.iterdir())
