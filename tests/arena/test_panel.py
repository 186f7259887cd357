import json

import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.baselines import BenchmarkResult, PolicyError, benchmark, evaluate
from matrio_env.cli import main
from tests.support import ROOT

SMALL = ["benchmark", "letter_grid_tiny", "heuristic", "--games", "40", "--search-games", "2"]


@pytest.fixture(scope="module")
def result():
    return benchmark("letter_grid", "heuristic", games=200, search_games=4, seed=1)


def test_the_panel_is_fixed_and_each_row_is_a_match_with_deals_of_its_own(result):
    assert [(m.against, m.games, m.seed) for m in result.matches] == [
        ("random", 200, 5),
        ("heuristic", 200, 6),
        ("pretrained", 200, 7),
        ("search", 4, 8),
        ("expert", 200, 9),
    ]
    assert result.panel_version == 1
    assert result.matches[4] == evaluate("letter_grid", "heuristic", "expert", games=200, seed=9)


def test_the_weakest_and_the_mean_are_those_of_the_rows(result):
    rates = np.array([match.win_rate for match in result.matches])
    margins = np.array([match.ci95 for match in result.matches]) - rates[:, None]
    assert result.weakest.win_rate == rates.min() < result.mean == pytest.approx(rates.mean())
    wanted = rates.mean() + np.array([-1, 1]) * np.sqrt((margins**2).sum(axis=0)) / 5
    assert result.mean_ci95 == pytest.approx(wanted)
    low, high = result.weakest_ci95
    assert low == min(match.ci95[0] for match in result.matches) and high > result.weakest.ci95[1]
    assert result.to_dict()["weakest"]["ci95"] == [low, high]


def test_the_command_prints_a_table_or_json_and_saves_it(capsys, tmp_path):
    assert main(SMALL) == 0
    table = capsys.readouterr().out
    assert all(word in table for word in ("version 1", "search", "weakest: ", "mean", "50.0%"))
    assert "expert" not in table
    assert main([*SMALL, "--json", "--out", str(tmp_path / "panel.json")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == BenchmarkResult.load(tmp_path / "panel.json").to_dict()
    assert printed["weakest"]["win_rate"] == min(each["win_rate"] for each in printed["matches"])


def test_a_stopped_benchmark_shows_its_finished_matches_and_saves_nothing(capsys, tmp_path):
    policy, path = f"{__name__}:tiring", tmp_path / "panel.json"
    tiring.calls = 0
    assert main([*SMALL[:2], policy, *SMALL[3:], "--out", str(path)]) == 2
    errors = " ".join(capsys.readouterr().err.split())
    assert "against random" in errors and "tired" in errors and not path.exists()
    with pytest.raises(PolicyError):
        benchmark("letter_grid_tiny", policy)


def tiring(observation, mask):
    tiring.calls += 1
    assert tiring.calls < 300, "tired"
    return mask.argmax()


@pytest.mark.parametrize("version", [1, 2])
def test_every_version_opens(version):
    path = ROOT / "tests" / "fixtures" / f"benchmark_v{version}.json"
    saved, loaded = json.loads(path.read_text()), BenchmarkResult.load(path)
    assert (loaded.mean, loaded.weakest.against) == (
        saved["mean"]["win_rate"],
        saved["weakest"]["against"],
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"matches": []}, "one policy in one game"),
        ({"matches": [3]}, "'matches.0' should be a valid dictionary, not 3"),
        ({"panel_version": "1"}, "'panel_version' should be a valid integer, not '1'"),
        ({"format_version": 3}, "Upgrade"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, change, cause):
    (tmp_path / "panel.json").write_text(json.dumps(result.to_dict() | change))
    with pytest.raises(InputError, match=cause):
        BenchmarkResult.load(tmp_path / "panel.json")


@pytest.mark.parametrize("setting", ["games", "search_games", "seed"])
def test_a_bad_number_is_named(setting):
    with pytest.raises(InputError, match=setting):
        benchmark("matrio", "random", **{setting: -1})
