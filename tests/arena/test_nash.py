"""Nash averaging finds the mixture that no entrant beats, whatever copies are entered."""

import csv
import json

import numpy as np
import pytest

from matrio_env.baselines import LeagueResult, league
from matrio_env.baselines.arena.nash import margins_of, maxent_nash
from matrio_env.cli import main

CYCLE = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]) / 4


def tables(sizes):
    """Cycles on top of a ladder, some with ties and copies, which leave many equilibria."""
    for seed, size in enumerate(sizes):
        rng = np.random.default_rng(seed)
        rates = rng.random((size, size)) + rng.random((size, 1)) * (seed % 3)
        margins = margins_of((rates.round(1) if seed % 4 == 1 else rates) / 3)
        entrants = rng.integers(size, size=size) if seed % 2 == 0 else np.arange(size)
        yield margins[np.ix_(entrants, entrants)]


def test_a_copy_shares_its_originals_weight():
    assert maxent_nash(CYCLE) == pytest.approx([1 / 3] * 3)
    twice = np.ix_([0, 1, 2, 2], [0, 1, 2, 2])
    assert maxent_nash(CYCLE[twice]) == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 6])
    assert maxent_nash(np.zeros((4, 4))).tolist() == [0.25] * 4


def test_no_entrant_beats_the_mixture():
    for margins in tables([*range(2, 22), 64, 64]):
        weights = maxent_nash(margins)
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
        assert (margins @ weights).max() < 1e-5


@pytest.mark.parametrize("seed", range(6))
def test_adding_a_copy_changes_nobodys_score(seed):
    margins = margins_of(np.random.default_rng(seed).random((6, 6)))
    entrants = [*range(6), seed]
    larger = margins[np.ix_(entrants, entrants)]
    scores = margins @ maxent_nash(margins)
    assert larger @ maxent_nash(larger) == pytest.approx(scores[entrants], abs=1e-6)


@pytest.mark.extra
def test_it_agrees_with_openspiel():
    theirs = pytest.importorskip("open_spiel.python.algorithms.nash_averaging")
    pyspiel = pytest.importorskip("pyspiel")
    for margins in tables(range(2, 14)):
        weights, scores = theirs.nash_averaging(pyspiel.create_matrix_game(margins, -margins))
        assert maxent_nash(margins) == pytest.approx(weights.ravel(), abs=2e-3)
        assert margins @ maxent_nash(margins) == pytest.approx(scores.ravel(), abs=1e-3)


@pytest.mark.parametrize("game", ["letter_grid", "matrio"])
def test_a_score_is_the_margin_against_the_mixture(game):
    result = league(game, ["random", "heuristic", "first"], games=200)
    assert result.nash == {"random": 0, "heuristic": 1, "first": 0}
    margin = (result.table[0][1] - result.table[1][0]) / 2
    assert result.nash_scores["random"] == pytest.approx(margin, abs=1e-5)
    assert result.nash_scores["heuristic"] == 0 > margin


@pytest.mark.extra
def test_the_table_and_the_files_show_it(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    assert main(["league", "letter_grid", "random", "heuristic", f"--out={tmp_path}"]) == 0
    assert "100.0%" in capsys.readouterr().out
    saved, result = json.loads((tmp_path / "league.json").read_text()), LeagueResult.load(tmp_path)
    assert (saved["nash"], saved["nash_scores"]) == (result.nash, result.nash_scores)
    rows = csv.DictReader((tmp_path / "ratings.csv").read_text().splitlines())
    assert {row["policy"]: float(row["nash_score"]) for row in rows} == result.nash_scores
