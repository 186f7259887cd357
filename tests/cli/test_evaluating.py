"""`matrio evaluate` and `matrio record`, as a user types them."""

import json
import os
import subprocess
import sys

import pytest

from matrio_env import load_record
from matrio_env.baselines import MatchResult, evaluate
from matrio_env.cli import main
from tests.fixtures import FIXTURES
from tests.support import dealt, every_game, short

MODULE = "tests.arena.policies"


def test_json_has_the_figures_of_the_api(capsys):
    command = "evaluate letter_grid heuristic --against first --games 50 --seed 2 --jobs 2 --json"
    assert main([*command.split(), "--option", "rounds=2"]) == 0
    printed = json.loads(capsys.readouterr().out)
    result = evaluate("letter_grid", "heuristic", "first", games=50, seed=2, options={"rounds": 2})
    assert [printed[key] for key in ("games", "win_rate")] == [50, result.win_rate]
    assert tuple(printed["ci95"]) == result.ci95


def test_the_table_has_every_figure(capsys):
    policy, deals = f"{MODULE}:uniform,mode=argmax,name=[bold]", FIXTURES / "deals.txt"
    assert main(["evaluate", "matrio", policy, "--compare=last", f"--deals={deals}"]) == 0
    printed = capsys.readouterr().out
    assert "[bold] against random: 8 games of matrio" in printed
    for label in ("fair share", "paired difference", "as player_3", "mean score", "knocked out"):
        assert label in printed
    for label in ("mean reward", "truncated", "forfeits", "time per pick", "argmax"):
        assert label in printed


def test_a_precision_that_was_not_reached_is_pointed_out(capsys):
    assert main(["evaluate", "matrio", "random", "--precision=0.01", "--games=40"]) == 0
    assert "wide, not 0.01" in capsys.readouterr().err
    assert main(["evaluate", "matrio", "random", "--precision=0.2"]) == 0
    assert not capsys.readouterr().err


def test_a_failure_still_prints_and_saves_the_finished_deals(tmp_path, capsys):
    files = [f"--out={tmp_path / 'match.json'}", f"--records={tmp_path}"]
    assert main(["evaluate", "matrio", f"{MODULE}:rarely_raises", "--games=9000", *files]) == 2
    printed = capsys.readouterr()
    kept = MatchResult.load(tmp_path / "match.json")
    assert f"{kept.games} games" in printed.out
    assert printed.err.count("\n") == 1
    assert f"in deal {kept.deals}," in printed.err


def test_a_module_in_the_current_folder_reaches_the_workers(tmp_path):
    (tmp_path / "mine.py").write_text("def act(observation, mask):\n    return mask.argmax()\n")
    # -P leaves the folder off the path, as the installed `matrio` script does.
    command = "-P -m matrio_env evaluate letter_grid mine:act --games 64 --jobs 2 --json"
    paths = os.pathsep.join(filter(os.path.isabs, sys.path))
    run = subprocess.run(
        [sys.executable, *command.split()],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["win_rate"] == evaluate("letter_grid", "first", games=64).win_rate


@every_game
def test_record_saves_the_game_of_its_seed(game, tmp_path):
    options = [f"--option={name}={value}" for name, value in short(game).items()]
    arguments = ["--against=random", "--seat=1", "--seed=7", f"--out={tmp_path / 'game.json'}"]
    assert main(["record", game, "heuristic", *arguments, *options]) == 0
    record = load_record(tmp_path / "game.json")
    assert record.players[:2] == ["random", "heuristic"]
    assert next(record.steps()).view() == dealt(game, 7, **short(game)).view()
    assert record.result["status"] != "running"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate matrio random --games 1000000000 --out absent/match.json", "Cannot write"),
        ("evaluate matrio random --deals absent.txt", "absent.txt: No such file"),
        ("evaluate matrio random --option rounds", "NAME=VALUE"),
        ("evaluate chess random", "Unknown game"),
        ("record matrio random --seat 4", "seat must be"),
        ("record matrio random --out .", "is a folder"),
    ],
)
def test_a_mistake_gets_one_line(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
