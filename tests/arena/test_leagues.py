"""Cross-play, ratings, resuming, and the files of a league."""

import csv
import math
from dataclasses import replace
from itertools import permutations
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from matrio_env import InputError
from matrio_env.baselines import LeagueResult, PolicyError, evaluate, league, load_policy
from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.ratings import rate
from matrio_env.baselines.arena.results import Tally
from matrio_env.cli import main
from tests.arena import policies

pytestmark = pytest.mark.extra

pytest.importorskip("matplotlib")

ENTRANTS = ["heuristic", "random", "first"]


def test_a_known_order_is_recovered():
    entrants = [
        load_policy(policies.Distracted, "matrio", lapses=lapses, name=str(lapses))
        for lapses in (0.6, 0, 1, 0.3)
    ]
    ratings = league("matrio", entrants, games=160).ratings
    assert [each.policy for each in ratings] == ["0", "0.3", "0.6", "1"]
    assert ratings[0].ci95[0] > ratings[1].ci95[1]
    assert sum(each.rating for each in ratings) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("game", "seats"), [("matrio", 4), ("letter_grid", 2)])
def test_400_points_is_ten_times_the_strength_at_any_table_size(game, seats):
    strengths, model = {"a": 100, "b": 10, "c": 1}, evaluate(game, "random", games=1)
    matches = []
    for one, other in permutations(strengths, 2):
        won = 10**6 * strengths[one] / (strengths[one] + (seats - 1) * strengths[other])
        sums = replace(Tally.empty(), wins=Moments(10**6, won, won))
        matches.append(replace(model, policy=one, against=other, sums=sums))
    ratings = [each.rating for each in rate(list(strengths), matches)]
    assert ratings == pytest.approx([400, 0, -400], abs=0.1)


@pytest.mark.parametrize("rates", [(0.6, 0.15, 0.4, 0.02, 0.3, 0.3), (1, 1, 0, 1, 0, 0)])
def test_with_four_seats_no_other_ratings_are_likelier(rates):
    model, pairs = evaluate("matrio", "random", games=1), list(permutations("abc", 2))
    matches = [
        replace(
            model,
            policy=a,
            against=b,
            sums=replace(Tally.empty(), wins=Moments(2000, 2000 * won, 2000 * won)),
        )
        for (a, b), won in zip(pairs, rates, strict=True)
    ]

    def likelihood(ratings):
        total = 0
        for match in matches:
            odds = 10 ** ((ratings[match.policy] - ratings[match.against]) / 400) / 3
            wins = match.effective_trials * match.win_rate + 0.125
            total += wins * math.log(odds) - (match.effective_trials + 0.5) * math.log1p(odds)
        return total

    found = {each.policy: each.rating for each in rate(list("abc"), matches)}
    for name in found:
        for step in (-0.1, 0.1):
            assert likelihood(found | {name: found[name] + step}) < likelihood(found)


def test_the_ratings_of_equals_cover_zero():
    entrants = [f"random,name={name}" for name in "abcd"]
    leagues = [league("letter_grid", entrants, games=60, seed=seed) for seed in range(6)]
    intervals = np.array([each.ci95 for result in leagues for each in result.ratings])
    assert np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) > 0.8
    # 90 deals of coin tosses for each policy make a standard error of about 20.
    assert 50 < np.ptp(intervals, axis=1).mean() < 110


def test_a_policy_that_never_wins_has_a_finite_rating():
    result = league("matrio", ["heuristic", policies.illegal], games=40, on_failure="forfeit")
    assert result.table == [[None, pytest.approx(1 / 3)], [0, None]]
    assert result.ratings[-1].policy == "illegal"
    assert all(math.isfinite(end) for each in result.ratings for end in each.ci95)


def test_two_players_need_one_match_for_both_cells():
    result = league("letter_grid", ["heuristic", "random"], games=100)
    (match,) = result.matches
    assert result.table == [[None, match.win_rate], [1 - match.win_rate, None]]
    assert match == evaluate("letter_grid", "heuristic", games=100, seed=match.seed)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupted_league_resumes_to_the_same_result(jobs, tmp_path):
    def interrupt(played, total):
        if played > total / 2:
            raise KeyboardInterrupt

    arguments = {"game": "letter_grid", "policies": ENTRANTS, "games": 1200, "pictures": "svg"}
    with pytest.raises(KeyboardInterrupt):
        league(**arguments, out=tmp_path, jobs=jobs, progress=interrupt)
    assert [match.games for match in LeagueResult.load(tmp_path).matches] == [1200, 1024, 0]

    reports = []
    resumed = league(**arguments, out=tmp_path, progress=lambda played, _: reports.append(played))
    assert reports == [2400, 2912, 3424, 3600]
    assert resumed == league(**arguments) == LeagueResult.load(tmp_path)


def test_a_league_takes_in_new_policies_and_refuses_other_changes(tmp_path):
    entrants = ["random,name=a", load_policy(policies.Distracted, "letter_grid", name="b")]
    arguments = {"game": "letter_grid", "policies": entrants, "games": 20, "out": tmp_path}
    league(**arguments)
    for change, cause in [
        ({"seed": 1}, "seed"),
        ({"options": {"rounds": 2}}, "options"),
        ({"game": "matrio", "policies": ["random,name=a", "random,name=b"]}, "env"),
        ({"policies": ["heuristic,name=a", entrants[1]]}, "settings"),
        ({"policies": ["first", "last"]}, "policies"),
        ({"games": 10}, "games"),
        ({"on_failure": "forfeit"}, "settings, in on_failure"),
    ]:
        with pytest.raises(InputError, match=f"differs in its {cause}"):
            league(**arguments | change)
    arguments["policies"] = [*entrants, "first"]
    assert league(**arguments) == league(**arguments | {"out": None})
    for picture in ("table.png", "ratings.png"):
        with Image.open(tmp_path / picture) as image:
            assert len(image.getcolors(10**6)) > 20


def test_a_failing_policy_leaves_the_finished_matches_on_disk(tmp_path):
    with pytest.raises(PolicyError, match="'illegal'"):
        league("letter_grid", ["random", "first", policies.illegal], games=20, out=tmp_path)
    kept = LeagueResult.load(tmp_path)
    assert ([match.games for match in kept.matches], kept.ratings) == ([20, 0, 0], [])


@pytest.mark.parametrize(
    ("entrants", "cause"),
    [
        (["random"], "2 to 64"),
        ("random", "2 to 64"),
        (["random"] * 65, "2 to 64"),
        (["random", "random"], "entered twice"),
    ],
)
def test_bad_entries_are_refused(entrants, cause):
    with pytest.raises(InputError, match=cause):
        league("matrio", entrants)


def test_names_stay_text_in_csv_pictures_and_the_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = ["=1+1", r"$\frac{a$", "<b>&[/red]:smile:", r"a\x1b[2J\udcff"]
    names = [*shown[:3], "a\x1b[2J\udcff"]
    entrants = [f"random,name={name}" for name in names]
    arguments = ["--games=4", f"--out={tmp_path}", "--pictures=svg"]
    assert main(["league", "letter_grid", *entrants, *arguments]) == 0

    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert all(printed.count(name) == 3 for name in shown)
    for picture in ("table.svg", "ratings.svg"):
        texts = ElementTree.parse(tmp_path / picture).findall(".//{*}text")
        assert {text.text for text in texts} >= set(shown)
    for table, columns in (("ratings.csv", ["policy"]), ("matches.csv", ["policy", "against"])):
        rows = csv.DictReader((tmp_path / table).read_text().splitlines())
        assert {row[column] for row in rows for column in columns} == {"'=1+1", *shown[1:]}
    assert LeagueResult.load(tmp_path).policies == names
