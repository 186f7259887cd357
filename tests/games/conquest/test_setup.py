"""The deal, the factions, recruiting, the order of turns and the round limit."""

import pytest

from tests.games.conquest.table import (
    ARCHITECT,
    MEROVINGIAN,
    SMITH,
    ZION,
    agents_of,
    asked,
    play_until,
    staged,
)
from tests.support import dealt, legal_names, take


def test_each_seat_starts_with_four_agents_in_its_corner():
    assert dealt("conquest").view()["agents"] == [{"a1": 4}, {"a8": 4}, {"h8": 4}, {"h1": 4}]


def test_one_card_is_dealt_to_each_player_and_five_to_the_pile():
    view = dealt("conquest").view()
    assert view["hand_sizes"] == [1, 1, 1, 1]
    assert (len(view["discards"]), len(view["deck"])) == (5, 43)


def test_the_default_factions_go_by_seat():
    assert dealt("conquest").view()["factions"] == ["architect", "smith", "merovingian", "zion"]


@pytest.mark.parametrize("spell", [list, ",".join])
def test_factions_may_be_given_in_any_order(spell):
    order = ["zion", "merovingian", "architect", "smith"]
    assert dealt("conquest", factions=spell(order)).view()["factions"] == order


def test_factions_are_picked_in_turn_order_after_the_deal():
    env = dealt("conquest", position={"starter": 2}, factions="pick")
    assert env.view()["hand_sizes"] == [1, 1, 1, 1]
    free = ["smith", "zion", "architect", "merovingian"]
    for seat in (2, 3, 0, 1):
        assert asked(env) == (seat, "faction")
        assert legal_names(env) == set(free)
        take(env, free.pop(0))
    assert env.view()["factions"] == ["architect", "merovingian", "smith", "zion"]
    assert asked(env) == (2, "recruit")


def test_an_ability_goes_with_the_faction_and_not_the_seat():
    factions = ["smith", "architect", "zion", "merovingian"]
    env = staged(0, "recruit", hands={0: "2S"}, factions=factions)
    take(env, "recruit a1")
    assert asked(env) == (0, "replicate")


def test_recruiting_is_compulsory_and_joins_an_own_square():
    env = staged(ZION, "recruit", {ZION: "h1:2 c3"}, {ZION: "2S"})
    assert legal_names(env) == {"recruit h1", "recruit c3"}
    take(env, "recruit c3")
    assert agents_of(env, ZION) == {"h1": 2, "c3": 2}
    assert asked(env) == (ZION, "source")


def test_nobody_recruits_with_all_64_tokens_on_the_board():
    env = staged(SMITH, "recruit", {SMITH: "a8:64"}, {SMITH: "2S"})
    assert asked(env) == (SMITH, "source")


def test_turns_go_up_through_the_seats_and_skip_those_who_are_out():
    env = staged(SMITH, "mission", {MEROVINGIAN: ""})
    take(env, "draw")
    assert asked(env) == (ZION, "recruit")


@pytest.mark.parametrize(("starter", "round_"), [(SMITH, 8), (MEROVINGIAN, 8), (ZION, 7)])
def test_a_round_ends_on_passing_the_starters_seat_even_if_it_is_empty(starter, round_):
    env = staged(ARCHITECT, "mission", {SMITH: ""}, starter=starter, round=7)
    take(env, "draw", "target +2")
    assert asked(env) == (MEROVINGIAN, "recruit")
    assert env.view()["round"] == round_


def test_the_game_is_truncated_after_max_cycles_rounds():
    env = staged(MEROVINGIAN, "mission", starter=ARCHITECT, round=3, options={"max_cycles": 3})
    take(env, "draw")
    play_until(env, MEROVINGIAN, "insight")
    assert env.view()["active"] == ZION
    assert not any(env.truncations.values())
    env.step(env.legal_actions()[0])
    assert all(env.truncations.values())
    assert set(env.rewards.values()) == {0}


def test_the_score_is_agents_on_the_board_in_units_of_64():
    agents = {ARCHITECT: "a1:20 a2:8", SMITH: "a8:12"}
    options = {"max_cycles": 1, "reward": "score"}
    env = staged(MEROVINGIAN, "mission", agents, starter=ZION, options=options)
    take(env, "draw")
    assert list(env.rewards.values()) == [16 / 64, 0, -8 / 64, -8 / 64]
