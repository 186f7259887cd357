"""Duplicate deals, fixed deals, failing policies and saved results."""

import csv
import json

import pytest

from matrio_env import InputError, load_deals, load_record
from matrio_env.baselines import MatchResult, Policy, PolicyError, evaluate
from tests.arena import policies
from tests.fixtures import FIXTURES
from tests.support import GAMES_WITH_CHANCE, every_game, short


def saved_games(folder):
    return [load_record(path) for path in sorted(folder.glob("deal*.json"))]


def opening(record):
    return next(record.steps()).view()


@every_game
def test_each_deal_is_played_once_from_every_seat(game, tmp_path):
    players = len(evaluate(game, "first", games=1, options=short(game)).by_seat)
    evaluate(game, "first", games=2 * players, options=short(game), records=tmp_path)
    games = saved_games(tmp_path)
    assert [record.players.index("first") for record in games] == [*range(players)] * 2
    assert all(opening(record) == opening(games[0]) for record in games[:players])
    assert (opening(games[players]) != opening(games[0])) == (game in GAMES_WITH_CHANCE)


def test_the_policy_plays_each_faction_of_a_deal(tmp_path):
    options = {"max_cycles": 1, "factions": "random"}
    evaluate("conquest", "first", games=4, options=options, records=tmp_path)
    games = saved_games(tmp_path)
    assert len({opening(game)["factions"][game.players.index("first")] for game in games}) == 4


def test_truncated_games_are_counted_and_shared():
    result = evaluate("conquest", "random", games=8, options={"max_cycles": 1})
    assert (result.truncations, result.win_rate, result.mean_reward) == (8, 0.25, 0)


def test_a_seed_fixes_the_result():
    results = [evaluate("matrio", "random", games=40, seed=seed) for seed in (1, 1, 2, 2**64 - 1)]
    assert results[0] == results[1]
    assert len({result.mean_score for result in results}) == 3


def test_a_function_is_handed_its_own_seats_observations_and_no_others(tmp_path):
    handed = []

    def spy(observation, mask):
        handed.append((observation.tobytes(), mask.tobytes()))
        return policies.first(observation, mask)

    evaluate("matrio", spy, games=4, records=tmp_path)
    due = [
        tuple(part.tobytes() for part in env.observe(f"player_{seat}").values())
        for seat, record in enumerate(saved_games(tmp_path))
        for env in record.steps()
        if env.view()["to_move"] == seat
    ]
    assert sorted(handed) == sorted(due)


def test_fixed_deals_are_each_played_from_every_seat(tmp_path):
    deals = load_deals(FIXTURES / "deals.txt")
    result = evaluate("matrio", "heuristic", deals=FIXTURES / "deals.txt", records=tmp_path)
    assert result == evaluate("matrio", "heuristic", deals=deals)
    hands = [opening(record)["hands"] for record in saved_games(tmp_path)]
    assert hands == [deal["hands"] for deal in deals for _ in range(4)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"games": 0}, "games must be"),
        ({"precision": 0}, "precision must be"),
        ({"precision": 2}, "precision must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"seed": -1}, "seed must be"),
        ({"on_failure": "skip"}, "Unknown on_failure"),
        ({"options": {"rounds": 2}}, "Unknown MatriO option"),
        ({"deals": []}, "list of positions"),
        ({"deals": [{"hand": []}]}, r"deals\[0\]: .*'hand'. Did you mean 'hands'"),
        ({"deals": [{"hands": []}]}, r"deals\[0\]: hands must have 4"),
        ({"deals": FIXTURES / "deals.txt", "games": 9}, "make 8 games"),
    ],
)
def test_a_bad_argument_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("matrio", "random", **arguments)


def test_a_policy_that_raises_stops_the_run_and_keeps_what_came_before(tmp_path):
    with pytest.raises(PolicyError, match="'rarely_raises' raised RuntimeError") as caught:
        evaluate("matrio", policies.rarely_raises, games=10_000, records=tmp_path)
    error = caught.value
    before = evaluate("matrio", "first", games=error.result.games)
    assert (error.result.win_rate, error.result.ci95) == pytest.approx(
        (before.win_rate, pytest.approx(before.ci95))
    )
    assert len(list(tmp_path.glob("deal*"))) == error.result.games

    env = load_record(error.record_path).replay()
    assert policies.has_four_low_spades(env.last()[0]["action_mask"])
    for part in ("policies.py, line", "too many spades", env.agent_selection, error.record_path):
        assert str(part) in str(error)
    assert f"deal {error.result.deals}," in str(error)
    assert "in rarely_raises" in error.__notes__[0]


@pytest.mark.parametrize("role", ["policy", "against", "compare"])
@every_game
def test_an_illegal_action_is_blamed_on_its_policy(game, role, tmp_path):
    roles = {"policy": "random", role: policies.illegal}
    with pytest.raises(PolicyError, match=r"'illegal' played illegally.* Legal: ") as caught:
        evaluate(game, **roles, games=4, options=short(game), records=tmp_path)
    record = load_record(caught.value.record_path)
    assert record == caught.value.record
    assert record.players[record.replay().view()["to_move"]] == "illegal"


@pytest.mark.parametrize(
    "answer", [None, 1.0, True, "QS", [1, [2]], [0.5] * 3, [0] * 76, [-1.0] * 76, -2, 2**70]
)
def test_an_answer_that_is_no_action_is_a_failure(answer, tmp_path):
    with pytest.raises(PolicyError, match=r"must return a whole number|played illegally"):
        evaluate("matrio", lambda observation, mask: answer, games=4, records=tmp_path)


def test_a_forfeit_loses_only_the_game_in_which_the_policy_failed(tmp_path):
    own, sound = tmp_path / "own", tmp_path / "sound"
    deals = load_deals(FIXTURES / "deals.txt")
    cards = [card for hand in deals[0]["hands"] for card in hand]
    cards.sort(key=lambda card: card not in ("AS", "2S", "3S", "4S"))
    deals[0] = {"hands": [cards[first : first + 13] for first in range(0, 52, 13)]}
    result = evaluate(
        "matrio", policies.rarely_raises, deals=deals, on_failure="forfeit", records=own
    )
    evaluate("matrio", "first", deals=deals, records=sound)
    (lost, *rest), (_, *unharmed) = saved_games(own), saved_games(sound)
    assert (result.forfeits, result.opponent_forfeits) == (1, 0)
    assert (lost.result["forfeited"], lost.result["winners"]) == ([0], [1, 2, 3])
    assert [game.actions for game in rest] == [game.actions for game in unharmed]


class Flaky(Policy):
    """Plays the first action, but times out once, on a batch or as it is warmed up."""

    has_failed = False

    def choose(self, turns):
        if not self.has_failed and (len(turns) > 1 or self.needs_warm_up):
            self.has_failed = True
            raise TimeoutError("no answer")
        return turns.action_mask.argmax(axis=1)


@pytest.mark.parametrize("warms_up", [False, True])
def test_a_failure_that_no_game_repeats_is_blamed_on_none(warms_up, monkeypatch):
    monkeypatch.setattr(Flaky, "needs_warm_up", warms_up)
    result = evaluate("matrio", Flaky, games=64, on_failure="forfeit")
    assert result.sums == evaluate("matrio", "first", games=64).sums
    with pytest.raises(PolicyError, match=r"TimeoutError.*no answer.*No game is to") as caught:
        evaluate("matrio", Flaky, games=64)
    assert caught.value.record is None and "in choose" in caught.value.__notes__[0]


def test_an_opponents_forfeits_are_counted_apart():
    result = evaluate("letter_grid", "random", policies.illegal, games=10, on_failure="forfeit")
    assert (result.win_rate, result.forfeits, result.opponent_forfeits) == (1, 0, 10)


def test_a_saved_result_has_what_is_needed_to_repeat_it(tmp_path):
    result = evaluate("letter_grid", "heuristic", compare="last", seed=5, options={"rounds": 2})
    result.save(tmp_path / "match.json")
    assert MatchResult.load(tmp_path / "match.json") == result
    saved = json.loads((tmp_path / "match.json").read_text())
    again = {
        name: saved[name] for name in ("game", "policy", "against", "games", "seed", "options")
    }
    assert evaluate(**again, compare=saved["comparison"]["policy"]) == result

    result.save(tmp_path / "match.csv")
    (row,) = csv.DictReader((tmp_path / "match.csv").read_text().splitlines())
    assert (row["seed"], row["env"], row["format_version"]) == ("5", "letter_grid_v0", "2")
    assert json.loads(row["options"])["rounds"] == 2
    assert (float(row["ci95_low"]), float(row["ci95_high"])) == result.ci95
    assert float(row["compare_difference"]) == result.comparison.difference
