"""An env or a batch names what is wrong with its input, and changes nothing."""

import numpy as np
import pytest

import matrio_env
from matrio_env import IllegalActionError, InputError, ResetNeededError
from matrio_env.baselines import load_policy
from matrio_env.games import find_game
from tests.support import (
    SMALL_GAMES,
    dealt,
    every_game,
    frozen,
    future,
    play_to_the_end,
    playing,
    snapshot,
    take,
)

CARDS = find_game("matrio").actions.names[:52]


HANDS = [list(CARDS[seat::4]) for seat in range(4)]


ONE_CELL = {
    line + suit: rank + suit for line, rank in [("r1", "A"), ("c1", "3")] for suit in "SDCH"
}


JUNK = [None, True, -1, 2**70, 1.5, "", "QS", [], [[]], [None] * 4, [[7]] * 4, {}, {"r1S": []}]


@pytest.mark.parametrize("make", [matrio_env.make, matrio_env.make_batch])
@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("matrix", {}, "Unknown game 'matrix'. Did you mean 'matrio'"),
        (None, {}, "Unknown game None. Choose from: matrio"),
        ("matrio", {"lead_two": True}, "option 'lead_two'. Did you mean 'lead_two_of_clubs'"),
        ("matrio", {"on_ilegal": "raise"}, "option 'on_ilegal'. Did you mean 'on_illegal'"),
        ("matrio", {"lead_two_of_clubs": "no"}, "lead_two_of_clubs must be true or false"),
        ("matrio", {"reward": "points"}, "'points'.* Choose from: win, score"),
        ("matrio", {"on_illegal": "random"}, "'random'.* Choose from: raise, forfeit"),
        ("matrio", {"encoder": "pixels"}, "'pixels'.* Choose from: flat, compact, dict"),
        ("matrio", {"encoder": len}, "an instance of matrio_env.Encoder"),
    ],
)
def test_an_unknown_game_or_option_is_named_with_the_choices(make, game, options, message):
    with pytest.raises(InputError, match=message):
        make(game, **options)


@every_game
def test_every_option_refuses_nonsense(game):
    for option in find_game(game).options:
        for value in (-1, 2**70, 1.5, "nonsense", [[]], {"a": 1}):
            with pytest.raises(InputError, match=option.name.removesuffix("s")):
                matrio_env.make(game, **{option.name: value})


@pytest.mark.parametrize(
    "arguments",
    [{"num_envs": 0}, {"num_envs": 2.0}, {"num_envs": 10**12}, {"threads": 0}, {"seed": -1}],
    ids=str,
)
def test_a_batch_size_thread_count_or_seed_out_of_range_is_refused(arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} must be a whole number from"):
        matrio_env.make_batch("matrio", **arguments)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        pytest.param(-1, "actions run from 0 to", id="negative"),
        pytest.param(2**63, "actions run from 0 to", id="large"),
        pytest.param(10**5000, "actions run from 0 to", id="huge"),
        *((value, "a whole number") for value in (1.5, 1.0, float("nan"), None, True, np.True_)),
        (np.array([1, 2]), "a whole number"),
        ("QS", "parse_action"),
    ],
)
@every_game
def test_something_that_is_no_action_is_refused_and_changes_nothing(game, action, reason):
    env = dealt(game)
    with pytest.raises(IllegalActionError, match=f"{reason}.*Legal: "):
        env.step(action)
    assert future(env, 5) == future(dealt(game), 5)


@pytest.mark.parametrize("kind", [np.int8, np.uint64, np.array])
def test_numpy_integers_are_actions(kind):
    env = dealt("matrio")
    action = env.legal_actions()[0]
    env.step(kind(action))
    assert env.view()["picked"] == env.action_name(action)


@pytest.mark.parametrize(
    ("picks", "name", "reason"),
    [
        ([], "AS", "AS is not in the hand"),
        ([], "r1S", "a card must be picked before a tray"),
        (["2C"], "2C", "2C is picked, and needs a tray"),
        (["2C"], "r1S", "2C must go on an empty clubs tray"),
    ],
)
def test_an_illegal_action_is_named_with_the_reason_and_legal_ones(picks, name, reason):
    env = dealt("matrio", position={"hands": HANDS})
    take(env, *picks)
    with pytest.raises(ValueError, match=rf"\({name}\) is illegal.*{reason}.*Legal: \d+ \("):
        take(env, name)


def test_a_finished_game_takes_only_none_and_then_needs_a_reset():
    env = play_to_the_end(dealt("matrio"))
    with pytest.raises(IllegalActionError, match="its only action is None"):
        env.step(0)
    with pytest.raises(InputError, match="its only action is None"):
        load_policy("random", "matrio").act(env)
    assert list(playing(env)) == [None] * 4
    for call in (env.last, lambda: env.step(None)):
        with pytest.raises(ResetNeededError, match=r"Call reset\(\)"):
            call()


def test_nothing_can_be_played_or_seen_before_reset():
    env, batch = matrio_env.make("matrio", "ansi"), matrio_env.make_batch("matrio", 1)
    calls = [env.last, env.state, env.view, env.render, env.agent_iter, env.legal_actions]
    calls += [lambda: env.step(0), lambda: env.observe("player_0")]
    calls += [lambda: env.resample_hidden("player_0"), batch.random_actions]
    calls += [lambda: batch.step([0]), lambda: batch.observe(0), lambda: batch.view(0)]
    for call in calls:
        with pytest.raises(ResetNeededError, match=r"Call reset\(\)"):
            call()


@pytest.mark.parametrize("method", ["observe", "view", "resample_hidden", "action_space"])
@pytest.mark.parametrize("agent", ["player_4", 0, ["player_0"]], ids=str)
def test_an_unknown_agent_is_refused(method, agent):
    with pytest.raises(InputError, match=r"Unknown agent.*player_0, player_1"):
        getattr(dealt("matrio"), method)(agent)


def test_an_unknown_action_name_or_number_is_refused():
    env = matrio_env.make("matrio")
    for name in ("4C", "", None, "Q" * 10**6):
        with pytest.raises(InputError, match=r"Unknown action .{0,90} Names look like: AS"):
            env.parse_action(name)
    with pytest.raises(InputError, match="from 0 to 75"):
        env.action_name(-1)


def first_hand(*cards):
    return {"hands": [list(cards), *HANDS[1:]]}


def one_cell(**changes):
    hands = [[card for card in hand if card not in ONE_CELL.values()] for hand in HANDS]
    owners = [[0, None, None], [None] * 3, [None] * 3]
    return {"hands": hands, "trays": ONE_CELL, "owners": owners, **changes}


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (first_hand("2S", *HANDS[0][1:]), "only once, but these repeat: 2S"),
        (first_hand(*HANDS[0][1:]), "needs all 52 cards.*Missing: AS"),
        (first_hand("4C", *HANDS[0][1:]), r"hands\[0\]: Unknown card '4C'"),
        ({"hands": [CARDS[:14], CARDS[14:26], CARDS[26:39], CARDS[39:]]}, "has 14 cards"),
        ({"hands": HANDS[:3]}, "must have 4 entries, not 3"),
        ({"hands": "AS 2S"}, "must be a list"),
        ({"trays": ONE_CELL}, "needs 'hands'"),
        ({"hands": HANDS, "to_move": 0}, "holds 2C, and so must be the one who starts"),
        ({"hands": HANDS, "picked": "AS"}, "cannot have picked AS"),
        (one_cell(trays={"r4S": "AS"}), "Unknown tray 'r4S'"),
        (one_cell(owners=None), r"owners\[0\]\[0\], whose row and column are full"),
        (one_cell(owners=[[0] * 3] * 3), r"owners\[0\]\[1\] must be None"),
        (one_cell(hands=[["QS"], [], [], []]), "could stay unfinished"),
        ([("hands", HANDS)], "options must be a dict"),
    ],
)
def test_a_bad_deal_or_position_is_refused_and_the_game_goes_on(position, message):
    env = dealt("matrio")
    with pytest.raises(InputError, match=message):
        env.reset(seed=1, options=position)
    assert future(env, 5) == future(dealt("matrio"), 5)


@every_game
def test_junk_in_any_part_of_a_position_is_refused_or_playable(game):
    env = dealt(game)
    future(env, 5 if game in SMALL_GAMES else 14)
    keys = find_game(game).position_keys
    valid = {key: value for key, value in env.view().items() if key in keys}
    for position in ({**base, key: junk} for base in ({}, valid) for key in keys for junk in JUNK):
        before = env.view()
        try:
            env.reset(seed=0, options=position)
        except InputError:
            assert env.view() == before
        else:
            assert env.legal_actions() or env.view()["status"] != "running"


@pytest.mark.parametrize("seed", [-1, 2**64, 0.5, "1", True])
def test_a_bad_seed_is_refused(seed):
    env = dealt("matrio")
    before = snapshot(env)
    for call in (env.reset, lambda seed: env.resample_hidden("player_0", seed)):
        with pytest.raises(InputError, match="seed must be a whole number from 0"):
            call(seed)
    assert snapshot(env) == before


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:2], r"shape \(3,\), one per env, not \(2,\)"),
        (lambda good: good[:, None], r"shape \(3,\), one per env, not \(3, 1\)"),
        (lambda good: None, r"shape \(3,\)"),
        (lambda good: [0, [1, 2], 3], "3 actions, one per env"),
        (lambda good: good + 0.5, "whole numbers"),
        (lambda good: good > 0, "whole numbers"),
        (lambda good: [*good[:2], None], "whole numbers"),
        (lambda good: [*good[:2], 10**30], "whole numbers"),
        (lambda good: [*good[:2], -1], "-1 is illegal .* in env 2: actions run from 0"),
        (lambda good: np.array([*good[:2], 2**64 - 1], np.uint64), f"{2**64 - 1} is illegal"),
        (lambda good: [*good[:2], 52], r"\(r1S\) is illegal .* in env 2: a card must be picked"),
    ],
)
def test_bad_actions_move_no_env_of_a_batch(spoil, message, threads):
    batch, untouched = (matrio_env.make_batch("matrio", 3, 0, threads) for _ in range(2))
    batch.reset()
    untouched.reset()
    good = batch.random_actions()
    with pytest.raises(InputError, match=message):
        batch.step(spoil(good))
    assert frozen(batch.step(good)) == frozen(untouched.step(good))


def test_a_batch_refuses_an_env_or_seat_that_it_lacks():
    batch = matrio_env.make_batch("matrio", 3)
    batch.reset()
    with pytest.raises(InputError, match="env must be a whole number from 0 to 2"):
        batch.view(3)
    with pytest.raises(InputError, match="seat must be a whole number from 0 to 3"):
        batch.observe(-1)
    with pytest.raises(InputError, match="has not been truncated"):
        batch.final_observation(0, 0)
