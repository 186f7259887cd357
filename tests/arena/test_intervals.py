"""The intervals mean what they say."""

import math
from dataclasses import replace

import numpy as np
import pytest

from matrio_env import load_record
from matrio_env.baselines import BenchmarkResult, evaluate
from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.results import Tally


def covers(interval, value):
    return interval[0] <= value <= interval[1]


def width(interval):
    return interval[1] - interval[0]


@pytest.mark.parametrize(("game", "games"), [("matrio", 120), ("letter_grid", 100)])
def test_self_play_covers_the_fair_share_95_times_in_100(game, games):
    results = [evaluate(game, "random", "random", games=games, seed=seed) for seed in range(400)]
    # Three standard errors either side of 95%.
    assert 0.917 < np.mean([covers(each.ci95, each.fair_share) for each in results]) < 0.983
    assert 0.917 < np.mean([covers(each.reward_ci95, 0) for each in results]) < 0.983


@pytest.mark.parametrize("rate", [0.02, 0.25, 0.9, 0.99])
@pytest.mark.parametrize("seats_agree", [False, True])
def test_coverage_holds_near_0_and_1_and_when_the_deal_decides(rate, seats_agree):
    wins = np.random.default_rng(0).random((2000, 100, 1 if seats_agree else 4)) < rate
    intervals = [Moments.of(deals).share_interval() for deals in wins.mean(axis=2)]
    assert np.mean([covers(interval, rate) for interval in intervals]) > 0.91


@pytest.mark.extra
@pytest.mark.parametrize("size", [2, 3, 5, 6, 7, 30, 1000])
def test_the_interval_of_a_mean_is_students(size):
    stats = pytest.importorskip("scipy.stats")
    sample = np.random.default_rng(size).normal(size=size)
    low, high = stats.t.interval(0.95, size - 1, sample.mean(), stats.sem(sample))
    assert Moments.of(sample).interval(np.inf) == pytest.approx(
        (low, high), abs=(high - low) / 1000
    )


@pytest.mark.parametrize("deals", [5, 10, 50, 200])
@pytest.mark.parametrize("kind", [Moments.share_interval, Moments.lead_interval])
def test_coverage_has_no_dip_where_wins_are_rare(deals, kind):
    intervals = [kind(Moments(deals, wins, wins)) for wins in range(deals + 1)]
    for rate in np.geomspace(0.0005, 0.5, 60):
        held = [wins for wins, interval in enumerate(intervals) if covers(interval, rate)]
        assert sum(math.comb(deals, k) * rate**k * (1 - rate) ** (deals - k) for k in held) > 0.92


def test_deals_that_nearly_all_tie_leave_room_for_rare_ones():
    shares = np.random.default_rng(0).choice([0.5, 0.625, 1], (1000, 40), p=[0.9, 0.07, 0.03])
    assert np.mean([covers(Moments.of(row).share_interval(), 0.52375) for row in shares]) > 0.93


@pytest.mark.parametrize("reward", ["win", "score"])
@pytest.mark.parametrize("pair", [("heuristic", "random"), ("random", "heuristic")])
def test_short_lopsided_matches_cover_the_true_reward_and_score(pair, reward):
    def match(games, seed):
        return evaluate("matrio", *pair, games=games, seed=seed, options={"reward": reward})

    truth, results = match(8000, 10**6), [match(40, seed) for seed in range(150)]
    assert np.mean([covers(each.reward_ci95, truth.mean_reward) for each in results]) > 0.91
    assert np.mean([covers(each.score_ci95, truth.mean_score) for each in results]) > 0.91


def test_a_score_that_is_nearly_always_0_is_covered():
    scores = 30.0 * (np.random.default_rng(0).random((1000, 25, 4)) < 0.017).mean(axis=2)
    assert np.mean([covers(Moments.of(row).score_interval(30), 0.51) for row in scores]) > 0.93


@pytest.mark.parametrize(("rate", "deals"), [(0.25, 250), (0.995, 10), (0.02, 25)])
def test_the_benchmarks_weakest_and_mean_cover_the_truth_among_equal_rivals(rate, deals):
    model = evaluate("matrio", "random", games=4)
    wins = (np.random.default_rng(0).random((1000, 5, deals, 4)) < rate).mean(axis=3)
    panels = [
        BenchmarkResult(
            1, [replace(model, sums=replace(Tally.empty(), wins=Moments.of(row))) for row in rows]
        )
        for rows in wins
    ]
    assert np.mean([covers(each.weakest_ci95, rate) for each in panels]) > 0.94
    assert np.mean([covers(each.mean_ci95, rate) for each in panels]) > 0.93


def test_one_deal_says_nothing():
    result = evaluate("matrio", "heuristic", games=1)
    assert (result.games, result.ci95, result.score_ci95) == (4, (0, 1), None)


def test_winning_every_game_still_leaves_doubt():
    result = evaluate("matrio", "heuristic", games=20)
    assert result.win_rate == 1
    assert result.ci95[0] < 0.6
    assert result.reward_ci95 == pytest.approx([(4 * end - 1) / 3 for end in result.ci95])


@pytest.mark.parametrize("precision", [0.05, 0.02])
def test_precision_is_the_full_width_and_play_stops_soon_after(precision):
    seen = []
    result = evaluate("letter_grid", "random", precision=precision, on_result=seen.append)
    assert width(result.ci95) <= precision < width(seen[-2].ci95)
    assert result == evaluate("letter_grid", "random", games=result.games)


def test_games_limit_a_run_for_precision():
    assert evaluate("matrio", "random", precision=0.001, games=400).games == 400


def test_with_a_comparison_precision_is_that_of_the_difference():
    result = evaluate("letter_grid", "random", compare="first", precision=0.04)
    assert 0.03 < width(result.comparison.difference_ci95) <= 0.04


def test_a_comparison_is_two_matches_on_the_same_deals():
    both = evaluate("matrio", "heuristic", compare="first", games=400, seed=3)
    one, other = (evaluate("matrio", name, games=400, seed=3) for name in ("heuristic", "first"))
    assert (both.win_rate, both.ci95) == (one.win_rate, one.ci95)
    assert (both.comparison.win_rate, both.comparison.ci95) == (other.win_rate, other.ci95)
    assert both.comparison.difference == pytest.approx(one.win_rate - other.win_rate)
    assert both.comparison.difference_ci95[0] > 0.5


def test_pairing_cancels_the_luck_that_two_policies_share():
    result = evaluate("matrio", "random", compare="random", games=2000)
    assert result.comparison.difference == 0
    assert 0 < width(result.comparison.difference_ci95) < width(result.ci95) / 4


def test_the_paired_interval_covers_the_true_difference():
    def comparison(games, seed):
        return evaluate("letter_grid", "first", compare="last", games=games, seed=seed).comparison

    truth = comparison(40_000, 10**6).difference
    covered = [covers(comparison(200, seed).difference_ci95, truth) for seed in range(200)]
    assert 0.9 < np.mean(covered) < 0.995


def test_every_figure_agrees_with_the_saved_games(tmp_path):
    result = evaluate("matrio", "first", games=120, records=tmp_path)
    views = [load_record(path).replay().view() for path in sorted(tmp_path.iterdir())]
    seats = [number % 4 for number in range(120)]
    games = list(zip(seats, views, strict=True))
    wins = np.array([(seat in view["winners"]) / len(view["winners"]) for seat, view in games])
    by_deal = wins.reshape(30, 4)
    assert result.win_rate == pytest.approx(wins.mean())
    assert result.mean_reward == pytest.approx((4 * wins.mean() - 1) / 3)
    assert [seat.win_rate for seat in result.by_seat] == pytest.approx(by_deal.mean(axis=0))
    assert result.knockouts == sum(seat in view["out"] for seat, view in games) > 0
    assert result.mean_score == pytest.approx(
        np.mean([view["totals"][seat] or 0 for seat, view in games])
    )
    assert result.variance_saved == pytest.approx(
        1 - 4 * by_deal.mean(axis=1).var(ddof=1) / wins.var(ddof=1)
    )
