"""Staged positions and options: what they set, and what is refused."""

import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from tests.games.conquest.table import (
    ARCHITECT,
    MEROVINGIAN,
    SMITH,
    ZION,
    asked,
    play_until,
    position,
    staged,
)
from tests.support import dealt, snapshot

SHARED = {ARCHITECT: "d4", SMITH: "d4:2"}
FIGHT = position(SMITH, "combat", SHARED, {SMITH: "2S"})
MOVE = position(SMITH, "transport")
RIVALS = [{"a8": 1}, {"h8": 1}, {"h1": 1}]


@pytest.fixture(scope="module")
def env():
    env = dealt("conquest", seed=3)
    play_until(env, ZION, "destination")
    return env


def test_a_view_at_the_start_of_a_turn_stages_the_same_table():
    env = dealt("conquest", factions="random")
    for _ in range(3):
        play_until(env, 0, "mission")
        play_until(env, 1, "recruit")
    view, copy = env.view(), dealt("conquest", seed=9, position=env.view()).view()
    keys = ["agents", "hands", "deck", "discards", "factions", "starter", "active", "round"]
    assert [copy[key] for key in keys] == [view[key] for key in keys]


def test_what_a_position_leaves_out_is_dealt_as_usual():
    plain = dealt("conquest", seed=4).view()
    assert dealt("conquest", seed=4, position={"round": 1}).view() == plain


def test_the_listed_deck_lies_on_top_of_the_cards_not_placed():
    view = dealt("conquest", position={"deck": ["2S", "3S"]}).view()
    assert view["deck"][:2] == ["2S", "3S"]
    assert (view["hand_sizes"], len(view["discards"]), len(view["deck"])) == ([1] * 4, 5, 43)


def test_a_seat_without_agents_is_out_and_is_not_paid_again():
    env = staged(ZION, "recruit", {SMITH: ""})
    assert env.view()["out"] == [SMITH]
    assert set(env.rewards.values()) == {0}


def test_the_first_seat_still_in_from_the_starter_is_active_by_default():
    env = dealt("conquest", position={"agents": [{}, *RIVALS], "starter": 0})
    assert asked(env) == (SMITH, "recruit")


def test_dice_may_be_arrays():
    assert staged(SMITH, "transport", rolls=np.array([2, 5])).view()["rolls"] == [2, 5]
    env = dealt("conquest", position=FIGHT | {"sixes": np.array([2, 4, 0, 0])})
    assert env.view()["fight"]["sixes"] == [2, 4, None, None]


BAD_POSITIONS = [
    ({"agents": RIVALS}, "4 entries"),
    ({"agents": [["a1"], *RIVALS]}, "must be a dict"),
    ({"agents": [{"i9": 1}, *RIVALS]}, "Unknown square"),
    ({"agents": [{"a1": 1, "A1": 1}, *RIVALS]}, "only once"),
    *(({"agents": [{"a1": n}, *RIVALS]}, "from 1 to 64") for n in (0, -1, 65, 1.0, True, "4")),
    ({"agents": [{"a1": 64, "a2": 1}, *RIVALS]}, "sum of agents"),
    ({"agents": [{"a1": 1}, {}, {}, {}]}, "at least two players"),
    ({"agents": [{}, *RIVALS], "active": 0}, "cannot be active"),
    ({"agents": [{}, *RIVALS], "hands": [["2S"], [], [], []]}, "can hold no cards"),
    ({"hands": [["2S"], ["2s"], [], []]}, "only once"),
    ({"deck": ["2S"], "discards": ["2S"]}, "only once"),
    ({"deck": ["X1"]}, "Unknown card"),
    ({"deck": [None]}, "Unknown card"),
    ({"factions": ["zion"] * 4}, "only once"),
    ({"factions": "random"}, "in some order"),
    ({"factions": ["neo", "smith", "zion", "architect"]}, "Unknown faction"),
    ({"starter": 4}, "starter must"),
    ({"active": -1}, "active must"),
    ({"round": 0}, "from 1 to 100"),
    ({"round": 101}, "from 1 to 100"),
    ({"phase": "end"}, "Unknown phase"),
    *(
        (position(SMITH, phase, SHARED), "is shared")
        for phase in ("recruit", "transport", "mission")
    ),
    ({"rolls": [1]}, "belongs to the transport"),
    (MOVE | {"sixes": [0] * 4}, "belongs to the combat"),
    *((MOVE | {"rolls": [roll]}, "from 1 to 6") for roll in (0, 7, None, 2.0)),
    (MOVE | {"rolls": [1] * 4}, "at most 3"),
    (MOVE | {"manipulations": [1]}, "Only the Merovingian"),
    (position(MEROVINGIAN, "transport", manipulations=[1] * 3), "at most 2"),
    (position(SMITH, "transport", {SMITH: "d4"}, rolls=[6]), "already over"),
    (position(SMITH, "combat", hands={SMITH: "2S"}), "needs a shared square"),
    (position(SMITH, "combat", SHARED), "needs a shared square"),
    (FIGHT | {"sixes": [0, 0]}, "4 entries"),
    (FIGHT | {"sixes": [3, 0, None, None]}, "from 0 to 2"),
    (FIGHT | {"sixes": [None, 0, None, None]}, "from 0 to 2"),
    *((FIGHT | {"sixes": [0, 0, n, None]}, "from 0 to 0") for n in (1, "", np.zeros(2))),
    (position(MEROVINGIAN, "mission", rest_to=SMITH, rolls=0), "must be a list"),
    (
        position(SMITH, "mission", {MEROVINGIAN: ""}, rest_to=ZION, starter=ZION, round=100),
        "would end",
    ),
]


@pytest.mark.parametrize(("bad", "cause"), BAD_POSITIONS, ids=[cause for _, cause in BAD_POSITIONS])
def test_a_bad_position_is_refused_and_changes_nothing(env, bad, cause):
    before = snapshot(env)
    with pytest.raises(InputError, match=cause):
        env.reset(seed=0, options=bad)
    assert snapshot(env) == before


@pytest.mark.parametrize(
    "key", [*FIGHT, "factions", "starter", "round", "rolls", "manipulations", "sixes"]
)
def test_a_value_of_the_wrong_type_is_refused_under_every_key(env, key):
    before = snapshot(env)
    for junk in (None, False, 1.5, "", b"2S", {}, {1}, [[[]]], 10**30, np.ones((2, 2)), object()):
        for start in ({}, MOVE, FIGHT):
            with pytest.raises(InputError):
                env.reset(seed=0, options=start | {key: junk})
    assert snapshot(env) == before


def test_a_position_past_the_deal_needs_factions_if_they_are_to_be_picked():
    with pytest.raises(InputError, match="needs its 'factions'"):
        dealt("conquest", position=MOVE, factions="pick")
    factions = {"factions": ["zion", "smith", "architect", "merovingian"]}
    assert asked(dealt("conquest", position=MOVE | factions, factions="pick")) == (SMITH, "source")


@pytest.mark.parametrize(
    "options",
    [
        {"factions": "zion"},
        {"factions": ["zion", "zion", "smith", "architect"]},
        {"factions": None},
        {"max_cycles": 0},
        {"architect_plans_ahead": 1},
    ],
    ids=str,
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(InputError):
        matrio_env.make("conquest", **options)
