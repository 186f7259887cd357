"""The Mission phase: the draw, full lines, three of a kind, Revolutions and reshuffles."""

import pytest

from tests.games.conquest.table import (
    ARCHITECT,
    MEROVINGIAN,
    SMITH,
    ZION,
    agents_of,
    asked,
    choices,
    hand,
    play_until,
    staged,
)
from tests.support import legal_names, take

ROW = "a4 b4 c4 d4 e4 f4 g4 h4"
OTHER_ROW = "a5 b5 c5 d5 e5 f5 g5 h5"
COLUMN = "c1 c2 c3 c4 c5 c6 c7 c8"
RISING = "a1 b2 c3 d4 e5 f6 g7 h8"
FALLING = "a8 b7 c6 d5 e4 f3 g2 h1"
SHORT_DIAGONAL = "a2 b3 c4 d5 e6 f7 g8 a1"
OFF_THE_LINES = {ARCHITECT: "d1", SMITH: "e1", MEROVINGIAN: "f1", ZION: "g1"}


def mission(cards="", agents=None, rivals=None, **keys):
    """The Merovingian, who has no Mission ability."""
    return staged(MEROVINGIAN, "mission", agents, {MEROVINGIAN: cards, **(rivals or {})}, **keys)


@pytest.mark.parametrize(("action", "card"), [("draw", "2S"), ("take", "9H")])
def test_the_compulsory_draw_is_the_top_of_the_deck_or_of_the_pile(action, card):
    env = mission(deck="2S 3S", discards="9H 8H")
    assert legal_names(env) == {"draw", "take"}
    take(env, action)
    assert hand(env, MEROVINGIAN) == {card}
    assert asked(env) == (ZION, "recruit")


def test_an_empty_pile_has_nothing_to_take():
    assert legal_names(mission()) == {"draw"}


def test_a_hand_that_might_hold_a_set_is_asked_even_if_it_does_not():
    env = mission("2S 5D", deck="9C", discards="9H")
    take(env, "draw")
    assert legal_names(env) == {"pass"}


@pytest.mark.parametrize(
    ("own", "rival", "cards"),
    [
        (ROW, "e1", 2),
        (COLUMN, "e1", 2),
        (RISING, "e1", 2),
        (FALLING, "e1", 2),
        (SHORT_DIAGONAL, "e1", 1),
        (ROW.replace("h4", "h3"), "e1", 1),
        (ROW, OTHER_ROW, 1),
        (f"{ROW} {ROW.replace('4', '3')}", OTHER_ROW, 2),
    ],
)
def test_strictly_most_full_lines_draws_one_more(own, rival, cards):
    env = mission(agents=OFF_THE_LINES | {MEROVINGIAN: own, SMITH: rival})
    take(env, "draw")
    assert len(hand(env, MEROVINGIAN)) == cards


def test_the_card_for_lines_comes_from_the_deck():
    env = mission(agents={MEROVINGIAN: ROW}, deck="2S", discards="9H 8H")
    take(env, "take")
    assert hand(env, MEROVINGIAN) == {"9H", "2S"}


def test_lines_are_counted_at_the_moment_of_the_draw():
    env = mission("2S 3S 4S 5S 6S", {MEROVINGIAN: ROW, ZION: OTHER_ROW})
    take(env, "revolution 2S-6S", "target +1", "draw")
    assert len(hand(env, MEROVINGIAN)) == 2


def test_three_of_a_kind_is_discarded_in_the_order_picked_to_draw_three():
    env = mission("7S 7D 7C 7H 9S 9D", deck="2S 3S 4S")
    take(env, "trio")
    assert legal_names(env) == {"7S", "7D", "7C", "7H"}
    take(env, "7H")
    assert legal_names(env) == {"7S", "7D", "7C"}
    take(env, "7S", "7C")
    assert hand(env, MEROVINGIAN) == {"7D", "9S", "9D", "2S", "3S", "4S"}
    assert env.view()["discards"] == ["7C", "7S", "7H"]
    assert legal_names(env) == {"draw", "take"}


def test_a_set_is_of_one_rank():
    env = mission("7S 7D 7C 9S 9D 9C")
    take(env, "trio", "9D")
    assert legal_names(env) == {"9S", "9C"}


def test_three_of_a_kind_is_open_once_a_turn():
    env = mission("7S 7D 7C 9S 9D 9C", {MEROVINGIAN: "h8:40"}, deck="2S 3D 4C 5H")
    take(env, "draw", "trio", "7S", "7D", "7C")
    assert legal_names(env) == {"pass"}
    take(env, "pass")
    play_until(env, MEROVINGIAN, "mission")
    assert "trio" in legal_names(env)


def test_a_revolution_puts_a_chosen_opponent_out():
    env = mission("9H 10H JH QH KH 2S", {SMITH: ""}, {ARCHITECT: "3C AS"})
    take(env, "revolution 9H-KH")
    assert legal_names(env) == {"target +1", "target +2"}
    take(env, "target +2")
    assert env.view()["out"] == [ARCHITECT, SMITH]
    assert (agents_of(env, ARCHITECT), hand(env, ARCHITECT)) == ({}, set())
    assert env.view()["discards"] == ["3C", "AS", "KH", "QH", "JH", "10H", "9H"]
    assert legal_names(env) == {"draw", "take"}


@pytest.mark.parametrize(
    ("cards", "straights"),
    [
        ("AD 2D 3D 4D 5D", {"AD-5D"}),
        ("10C JC QC KC AC", {"10C-AC"}),
        ("4S 5S 6S 7S 8S 9S", {"4S-8S", "5S-9S"}),
        ("QS KS AS 2S 3S", set()),
        ("10S JS QS KS AD", set()),
        ("4S 5S 6S 7S 9S", set()),
    ],
)
def test_a_straight_flush_has_the_ace_low_or_high_and_does_not_wrap(cards, straights):
    assert choices(mission(cards), "revolution") == straights


def test_revolutions_may_be_repeated_and_can_win_the_game():
    env = mission("AD 2D 3D 4D 5D AC 2C 3C 4C 5C", {SMITH: ""})
    take(env, "revolution AD-5D", "target +1", "revolution AC-5C", "target +2")
    assert all(env.terminations.values())
    assert env.rewards["player_2"] == 1


def test_the_hand_is_discarded_down_to_seven_last_in_the_order_picked():
    env = mission("AS 3S 5S 7S 9S JS KS 2D", deck="4D")
    take(env, "draw", "pass")
    assert legal_names(env) == hand(env, MEROVINGIAN)
    take(env, "4D", "AS")
    assert env.view()["discards"] == ["AS", "4D"]
    assert asked(env) == (ZION, "recruit")


def test_drawing_the_last_card_does_not_reshuffle():
    env = mission(deck="2S", discards="3S 4S", rest_to=SMITH)
    take(env, "draw")
    assert (env.view()["deck"], env.view()["discards"]) == ([], ["3S", "4S"])


@pytest.mark.parametrize(
    ("pile", "face_up", "deck"), [(9, 5, 3), (6, 5, 0), (5, 4, 0), (2, 1, 0), (1, 0, 0)]
)
def test_a_draw_from_an_empty_deck_reshuffles_and_deals_up_to_five_first(pile, face_up, deck):
    cards = [f"{rank}S" for rank in range(2, 2 + pile)]
    env = mission(discards=" ".join(cards), rest_to=SMITH)
    take(env, "draw")
    view = env.view()
    assert (len(view["discards"]), len(view["deck"])) == (face_up, deck)
    assert sorted(view["discards"] + view["deck"] + view["hands"][MEROVINGIAN]) == sorted(cards)


def test_with_no_card_in_deck_or_pile_there_is_no_draw():
    assert legal_names(mission("2S 5D 9C", rest_to=SMITH)) == {"pass"}


def test_a_draw_with_no_card_left_gives_nothing():
    env = mission(agents={MEROVINGIAN: ROW}, deck="2S", rest_to=SMITH)
    take(env, "draw")
    assert hand(env, MEROVINGIAN) == {"2S"}
    assert asked(env) == (MEROVINGIAN, "insight")
