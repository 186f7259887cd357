"""Pools and lists of opponents, in the arena and in the learner's envs."""

import json
from collections import Counter

import pytest

from matrio_env import InputError, load_record
from matrio_env.baselines import MatchResult, evaluate
from matrio_env.baselines.network.policy import pretrained_file
from matrio_env.baselines.policies.loading import read_pool
from matrio_env.cli import main
from matrio_env.viewing.human_game import HumanGame
from matrio_env.wrappers import SingleSeatEnv
from tests.arena import policies


def seatings(folder, against, games):
    evaluate("matrio", "last", against, games=games, records=folder)
    return [json.loads(path.read_text())["players"] for path in sorted(folder.iterdir())]


def test_each_seat_draws_from_a_pool_and_keeps_its_draw_through_a_deal(tmp_path):
    seen = seatings(tmp_path, {"first": 3, "random": 1, "heuristic": 0}, 400)
    counts = Counter(name for seating in seen for name in seating)
    assert set(counts) == {"last", "first", "random"}
    assert counts["first"] / 1200 == pytest.approx(0.75, abs=0.08)
    assert all(one[2:] == other[2:] for one, other in zip(seen[::4], seen[1::4], strict=True))


def test_a_list_names_each_seat_or_the_other_seats_in_order(tmp_path):
    seen = seatings(tmp_path / "all", ["first", "random", "heuristic", policies.uniform], 4)
    assert seen[1] == ["first", "last", "heuristic", "uniform"]
    seen = seatings(tmp_path / "others", ["first", "random", "heuristic"], 4)
    assert seen[1] == ["first", "last", "random", "heuristic"]
    assert load_record(next((tmp_path / "all").iterdir())).result["status"] == "finished"


def test_a_pools_result_lies_between_its_members_and_says_what_it_was(tmp_path):
    pools = ("random", {"random": 1, "heuristic": 1}, "heuristic")
    easy, mixed, hard = (evaluate("matrio", "heuristic", pool, games=2000) for pool in pools)
    assert easy.ci95[0] > mixed.win_rate > hard.ci95[1]
    assert mixed.against == "{random: 1, heuristic: 1}"
    assert mixed == evaluate("matrio", "heuristic", pools[1], games=2000, jobs=2)
    assert easy == evaluate("matrio", "heuristic", {"random": 5}, games=2000)
    mixed.save(tmp_path / "match.json")
    assert MatchResult.load(tmp_path / "match.json") == mixed


@pytest.mark.parametrize(
    ("flags", "against"),
    [
        (["heuristic=3,random=1"], {"heuristic": 3, "random": 1}),
        (
            ["first", "random,name=r", "last=1,first=2"],
            ["first", "random,name=r", {"last": 1, "first": 2}],
        ),
    ],
)
def test_the_command_takes_both(flags, against, capsys):
    arguments = ["evaluate", "matrio", "heuristic", "--games=40", "--json"]
    assert main([*arguments, *(f"--against={flag}" for flag in flags)]) == 0
    printed = MatchResult.from_dict(json.loads(capsys.readouterr().out))
    assert printed == evaluate("matrio", "heuristic", against, games=40)


@pytest.mark.parametrize(
    ("against", "cause"),
    [({}, "at least one"), (["first"] * 2, "This one has 2"), ([None] * 4, "not None")],
)
def test_a_bad_lineup_is_named(against, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("matrio", "random", against)


@pytest.mark.parametrize(
    "opponent",
    [policies.uniform, policies.Highest, pretrained_file("matrio")],
    ids=["function", "class", "path"],
)
def test_an_opponent_is_anything_that_load_policy_takes(opponent):
    for opponents in (opponent, {opponent: 1}, [opponent, "random", opponent]):
        env = SingleSeatEnv("matrio", opponents, seat=3)
        env.reset(seed=0)
        assert env.view()["hand_sizes"][:3] == [12, 12, 12]


def test_a_person_meets_pools_and_lists_too():
    game = HumanGame("matrio", ["first", {"last": 1, "random": 0}, "heuristic"], seat=1, seed=0)
    assert game.names == ["first", "you", "last", "heuristic"]


def test_a_model_in_a_sweeps_folder_is_no_pool(tmp_path):
    (tmp_path / "lr=0.1").mkdir()
    (tmp_path / "lr=0.1/model.zip").touch()
    for name in ("model.zip", "model", "model.zip,mode=argmax"):
        assert read_pool(f"sb3:{tmp_path}/lr=0.1/{name}") is None
