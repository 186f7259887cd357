"""The Combat phase: dice, cards, ties, losses and knockouts."""

import pytest

from tests.games.conquest.table import (
    ARCHITECT,
    MEROVINGIAN,
    SMITH,
    ZION,
    agents_of,
    asked,
    pass_fight,
    staged,
)
from tests.support import legal_names, take

DUEL = {ARCHITECT: "a1 d4:2", SMITH: "a8 d4:3"}
MELEE = DUEL | {MEROVINGIAN: "h8 d4"}
BLANKS = {ARCHITECT: "2S", SMITH: "3S", MEROVINGIAN: "4S"}


def test_the_side_with_fewer_sixes_loses_its_agents_on_that_square():
    env = staged(ARCHITECT, "combat", DUEL, BLANKS, sixes=[1, 0, None, None])
    take(env, "pass", "pass")
    assert env.view()["agents"][:2] == [{"a1": 1, "d4": 2}, {"a8": 1}]
    assert asked(env) == (ARCHITECT, "mission")


@pytest.mark.parametrize("card", ["6D", "QH"])
def test_a_six_or_a_queen_counts_as_a_six_and_goes_under_the_pile(card):
    hands = {ARCHITECT: f"{card} KS 7S", SMITH: "3S"}
    env = staged(ARCHITECT, "combat", DUEL, hands, sixes=[1, 1, None, None], discards="2C 3C")
    assert legal_names(env) == {card, "pass"}
    take(env, card)
    assert env.view()["fight"]["sixes"] == [2, 1, None, None]
    assert env.view()["discards"] == ["2C", "3C", card]
    take(env, "pass", "pass")
    assert agents_of(env, SMITH) == {"a8": 1}


@pytest.mark.parametrize(
    ("active", "order"), [(SMITH, [1, 2, 0]), (MEROVINGIAN, [2, 0, 1]), (ZION, [0, 1, 2])]
)
def test_cards_are_played_from_the_active_seat_or_the_next_side(active, order):
    env = staged(active, "combat", MELEE, BLANKS, sixes=[1, 0, 0, None])
    for seat in order:
        assert asked(env) == (seat, "fight")
        take(env, "pass")
    assert asked(env) == (active, "mission")


def test_a_side_that_passed_may_play_later():
    hands = {ARCHITECT: "6S QS", SMITH: "6D 2D"}
    env = staged(ARCHITECT, "combat", DUEL, hands, sixes=[0, 0, None, None])
    take(env, "pass", "6D", "6S", "pass", "QS", "pass")
    assert env.view()["agents"][:2] == [{"a1": 1, "d4": 2}, {"a8": 1}]


def test_a_side_with_any_card_is_asked_and_one_with_none_is_not():
    env = staged(ARCHITECT, "combat", DUEL, {SMITH: "2S"})
    assert asked(env) == (SMITH, "fight")
    assert legal_names(env) == {"pass"}


def test_sides_below_the_top_lose_at_once_and_tied_sides_roll_afresh():
    env = staged(ARCHITECT, "combat", MELEE, BLANKS | {SMITH: "3S QS"}, sixes=[4, 3, 2, None])
    take(env, "pass", "QS", "pass", "pass", "pass")
    view = env.view()
    assert view["agents"][:3] == [{"a1": 1, "d4": 2}, {"a8": 1, "d4": 3}, {"h8": 1}]
    assert (view["fight"]["square"], view["fight"]["passes"]) == ("d4", 0)
    assert max(view["fight"]["sixes"][:2]) < 4
    assert view["fight"]["sixes"][MEROVINGIAN] is None
    assert view["hands"][SMITH] == ["3S"]


def test_every_shared_square_is_fought_from_a1_to_h8_with_or_without_the_active_player():
    agents = {ARCHITECT: "a1 g2 b3 c1", SMITH: "a8 b3 c1 h7", MEROVINGIAN: "h8 g2 h7"}
    env, order = staged(ZION, "combat", agents, BLANKS), []
    while fight := env.view()["fight"]:
        order.append(fight["square"])
        take(env, "pass")
    assert list(dict.fromkeys(order)) == env.view()["fought"] == ["c1", "g2", "b3", "h7"]


def test_a_player_without_agents_is_out_and_discards_in_card_order():
    hands = {SMITH: "2H KS AD 3S"}
    env = staged(ARCHITECT, "combat", DUEL | {SMITH: "d4"}, hands, sixes=[1, 0, None, None])
    take(env, "pass")
    assert env.view()["out"] == [SMITH]
    assert env.view()["discards"] == ["2H", "AD", "KS", "3S"]
    assert list(env.rewards.values()) == pytest.approx([0, -1 / 3, 0, 0])


def test_losers_go_out_in_seat_order_from_the_active_player():
    agents = {ARCHITECT: "d4", SMITH: "d4", MEROVINGIAN: "d4"}
    env = staged(SMITH, "combat", agents, BLANKS, sixes=[0, 1, 0, None])
    pass_fight(env)
    assert env.view()["discards"] == [BLANKS[ARCHITECT], BLANKS[MEROVINGIAN]]


def test_if_the_active_player_is_out_the_fights_go_on_and_the_mission_is_skipped():
    agents = {ARCHITECT: "b1", SMITH: "b1 e5", MEROVINGIAN: "h8 e5"}
    env = staged(ARCHITECT, "combat", agents, BLANKS, sixes=[0, 1, None, None])
    deck = env.view()["deck"]
    pass_fight(env)
    assert env.view()["out"] == [ARCHITECT]
    assert env.view()["fight"]["square"] == "e5"
    while env.view()["fight"]:
        take(env, "pass")
    assert asked(env) == (MEROVINGIAN, "insight")
    take(env, "target +3")
    assert asked(env) == (SMITH, "recruit")
    assert env.view()["deck"] == deck


def test_the_game_ends_the_moment_one_player_is_left():
    agents = {ARCHITECT: "d4", SMITH: "d4", MEROVINGIAN: "", ZION: ""}
    env = staged(ARCHITECT, "combat", agents, {SMITH: "2S"}, sixes=[0, 1, None, None])
    take(env, "pass")
    assert all(env.terminations.values())
    assert list(env.rewards.values()) == pytest.approx([-1 / 3, 1, 0, 0])
