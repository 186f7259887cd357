"""The records that a match keeps, of its games and of a failure."""

import sys
import tracemalloc
from pathlib import Path

import pytest

from matrio_env import InputError
from matrio_env.baselines import Policy, PolicyError, evaluate
from matrio_env.wrappers import SingleSeatEnv


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def leave(observation, mask):
    sys.exit(0)


def test_an_opponent_that_exits_has_failed():
    with pytest.raises(InputError, match=r"leave called sys\.exit"):
        SingleSeatEnv("letter_grid", leave, seat=1).reset(seed=0)
    assert evaluate("letter_grid", leave, games=4, on_failure="forfeit").forfeits == 4


def test_a_records_folder_holds_one_match():
    evaluate("letter_grid", "first", games=4, records="games")
    before = {path: path.read_bytes() for path in Path("games").iterdir()}
    with pytest.raises(InputError, match="another match's records"):
        evaluate("letter_grid", "last", games=2, records="games")
    assert before == {path: path.read_bytes() for path in Path("games").iterdir()}


class Tires(Policy):
    """Plays the first action, and fails at a seat's 3,000th decision."""

    memory_size = 1

    def choose(self, turns):
        turns.memory += 1
        assert turns.memory.max() < 3000
        return turns.action_mask.argmax(axis=1)


def test_a_matchs_memory_does_not_grow_with_its_games_length():
    def peak(cycles):
        tracemalloc.start()
        result = evaluate("conquest", "first", "first", games=8, options={"max_cycles": cycles})
        assert result.truncations
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(10_000) < peak(10) + 100_000


def test_a_late_failure_has_its_whole_record_though_the_moves_went_to_disk(monkeypatch):
    monkeypatch.setattr("matrio_env.baselines.arena.chunks._MOVES_IN_MEMORY", 1)
    monkeypatch.setattr(Tires, "deals_at_once", 1)
    with pytest.raises(PolicyError, match="AssertionError") as raised:
        evaluate("conquest", Tires, "first", games=4, options={"max_cycles": 10_000})
    assert len(raised.value.record.actions) > 3000
    assert raised.value.record.replay().legal_actions()
