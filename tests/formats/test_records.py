"""A record replays exactly, from whichever env it was taken."""

import gymnasium
import numpy as np
import pytest

import matrio_env
from matrio_env import GameRecord, InputError, ResetNeededError, load_record, save_record
from matrio_env.baselines import load_policy
from matrio_env.envs.registration import gymnasium_id
from matrio_env.wrappers import ShapedRewards, WholeMoves
from tests.support import (
    dealt,
    every_game,
    every_short_variant,
    future,
    play_to_the_end,
    positions,
    short,
    snapshot,
)

STAGED = {
    "matrio": {
        "hands": np.array([[rank + suit for rank in "A2356"] for suit in "SDCH"]),
        "trays": {"r1S": "7S", "r1D": "KD", "r1C": "7C", "r1H": "7H"},
        "to_move": np.int64(2),
    },
    "letter_grid": {"inventories": (("1A", "2B", "3C", "4AB", "5AC", "6BC", "7ABC"),) * 2},
    "conquest": {
        "agents": [{"a1": 4}, {"d1": 5}, {}, {"d4": 1, "h1": 3}],
        "active": 1,
        "phase": "transport",
        "rolls": [3],
    },
}


@pytest.fixture
def reopened(tmp_path):
    def save_and_load(env):
        save_record(env, tmp_path / "game.json")
        record = load_record(tmp_path / "game.json")
        assert record == GameRecord.of(env)
        return record

    return save_and_load


@every_short_variant
def test_a_record_replays_to_the_same_position_and_future(game, options, reopened):
    for env in positions(dealt(game, 3, reward="score", **options), 2):
        replayed = reopened(env).replay()
        assert snapshot(replayed) == snapshot(env)
        assert future(replayed, 20) == future(env.clone(), 20)


@every_game
def test_a_game_with_no_seed_of_its_own_replays(game, reopened):
    env = matrio_env.make(game, **short(game))
    for _ in range(2):
        env.reset()
        assert reopened(play_to_the_end(env)).replay().view() == env.view()


@pytest.mark.parametrize("game", STAGED)
def test_a_staged_position_replays(game, reopened):
    env = play_to_the_end(dealt(game, 1, STAGED[game], **short(game)))
    record = reopened(env)
    assert record.position.keys() == STAGED[game].keys()
    assert snapshot(record.replay()) == snapshot(env)


@every_game
def test_a_forfeit_replays(game, reopened):
    env = dealt(game, on_illegal="forfeit")
    env.step(env.legal_actions()[0])
    loser = env.view()["to_move"]
    env.step(10**6)
    record = reopened(env)
    assert (len(record.actions), record.result["forfeited"]) == (1, [loser])
    assert snapshot(record.replay()) == snapshot(env)


def test_a_truncated_game_replays(reopened):
    record = reopened(play_to_the_end(dealt("conquest", max_cycles=1)))
    assert record.result["status"] == "truncated"
    assert all(record.replay().truncations.values())


def test_players_may_leave_when_they_are_out(reopened):
    env = play_to_the_end(
        dealt("conquest", 1, STAGED["conquest"], leave_when_out=True, max_cycles=2)
    )
    for leaves in (False, True):
        assert reopened(env).replay(leave_when_out=leaves).view() == env.view()


@pytest.mark.parametrize("game", ["matrio", "letter_grid"])
@pytest.mark.parametrize("forfeits", [False, True])
def test_a_wrapped_env_has_a_record_of_single_picks(game, forfeits, reopened):
    whole = WholeMoves(matrio_env.make(game, on_illegal="forfeit"))
    env, policy = ShapedRewards(whole, gamma=0.99), load_policy("random", game, seed=0)
    env.reset(seed=2)
    for _ in range(16):
        env.step(whole.move_of(policy))
    if forfeits:
        env.step(-1)
    record = reopened(env)
    assert len(record.actions) > 16
    assert bool(record.result["forfeited"]) == forfeits
    assert record.replay().view() == env.unwrapped.view()


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        *((game, {"skip_forced": skips}) for game in STAGED for skips in (False, True)),
        ("matrio", {"whole_moves": True}),
        ("letter_grid", {"whole_moves": True, "inventory_size": 6, "opponents": "heuristic"}),
        ("letter_grid", {"skip_forced": True, "inventory_size": 6, "seat": 0}),
    ],
)
def test_a_single_seat_env_has_a_record_of_each_episode(game, settings, reopened):
    env = gymnasium.make(gymnasium_id(game), on_illegal="forfeit", **short(game), **settings)
    with pytest.raises(ResetNeededError):
        GameRecord.of(env)
    for seed, position, legal_steps in [(4, None, 999), (None, STAGED[game], 999), (None, None, 1)]:
        _, info = env.reset(seed=seed, options=position)
        for step in range(1000):
            action = info["action_mask"].argmax() if step < legal_steps else -1
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                break
        record = reopened(env)
        assert record.replay().view(f"player_{info['seat']}") == env.unwrapped.view()
        assert bool(record.position) == bool(position)
    assert record.result["forfeited"] == [info["seat"]]


def test_a_record_shares_nothing_with_its_env():
    env = dealt("conquest", 1, STAGED["conquest"])
    record = GameRecord.of(env)
    record.position["rolls"].clear()
    record.options["factions"].clear()
    assert GameRecord.of(env).replay().view() == env.view()


def test_players_are_named_by_seat():
    env = dealt("letter_grid")
    assert GameRecord.of(env, ["Ann", "Bo"]).players == ["Ann", "Bo"]
    for players in (["Ann"], "AB", [1, 2]):
        with pytest.raises(InputError, match="must be 2 names"):
            GameRecord.of(env, players)


@pytest.mark.parametrize("name", ["reward", "rewrd"])
def test_a_replay_takes_settings_of_the_env_and_no_option_of_the_game(name):
    with pytest.raises(InputError, match=f"replay setting '{name}'. Choose from: render_mode, "):
        GameRecord.of(dealt("matrio")).replay(**{name: "score"})


def test_what_has_no_record_says_why():
    with pytest.raises(InputError, match="resample_hidden"):
        GameRecord.of(dealt("matrio").resample_hidden("player_0", 0))
    with pytest.raises(InputError, match="AEC or single-seat"):
        GameRecord.of(matrio_env.make_batch("matrio", num_envs=1))


def test_a_record_too_large_to_load_is_not_saved(tmp_path):
    env = matrio_env.make("matrio")
    env.reset(seed=0)
    with pytest.raises(InputError, match="over the 16,777,216 bytes"):
        matrio_env.save_record(env, tmp_path / "game.json", ["x" * 2**22] * 4)
    assert not (tmp_path / "game.json").exists()
