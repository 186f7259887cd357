"""The eight faction abilities."""

import pytest

from tests.games.conquest.table import (
    ARCHITECT,
    MEROVINGIAN,
    SEATS,
    SMITH,
    ZION,
    agents_of,
    asked,
    choices,
    hand,
    play_until,
    seen_by,
    staged,
)
from tests.support import legal_names, take

PLANS_AHEAD = {"architect_plans_ahead": True}
NINE_CARDS = "AS 3S 5S 7S 9S JS KS 2D 4D"


def test_agent_drop_chooses_each_roll_as_it_is_spent_among_playable_lengths():
    env = staged(ARCHITECT, "transport", {ARCHITECT: "d4"})
    assert env.view()["rolls"] == [None, None]
    take(env, "from d4")
    assert {to for to in choices(env, "to") if to[0] == "d"} == {f"d{n}" for n in "1235678"}
    take(env, "to d1")
    assert env.view()["rolls"] == [None]
    take(env, "from d1")
    assert {to for to in choices(env, "to") if to[0] == "d"} == {f"d{n}" for n in "234567"}


def test_agent_drop_covers_bonus_and_king_rolls():
    env = staged(ARCHITECT, "transport", {ARCHITECT: "a1 a2"}, {ARCHITECT: "KS"})
    take(env, "KS")
    assert env.view()["rolls"] == [None] * 4


def test_agent_drop_planned_ahead_names_the_next_two_base_rolls_in_public():
    env = staged(ARCHITECT, "mission", hands={ARCHITECT: NINE_CARDS}, options=PLANS_AHEAD)
    take(env, "draw", "pass", "AS")
    assert choices(env, "plan") == set("123456")
    take(env, "plan 5", "plan 2")
    assert asked(env) == (MEROVINGIAN, "insight")
    assert seen_by(env, ZION)["plans"] == [5, 2]
    play_until(env, ARCHITECT, "source")
    assert (env.view()["rolls"], env.view()["plans"]) == ([2, 5], [])


def test_agent_drop_planned_ahead_leaves_every_other_roll_to_the_dice():
    agents = {ARCHITECT: "a1 a2"}
    env = staged(ARCHITECT, "transport", agents, {ARCHITECT: "KS"}, options=PLANS_AHEAD)
    take(env, "KS")
    assert len(env.view()["rolls"]) == 4
    assert None not in env.view()["rolls"]


def test_agent_drop_plans_go_out_with_the_architect():
    env = staged(ARCHITECT, "mission", hands={SMITH: "AH 2H 3H 4H 5H"}, options=PLANS_AHEAD)
    play_until(env, SMITH, "mission")
    assert env.view()["plans"] == [6, 6]
    take(env, "revolution AH-5H", "target +3")
    assert env.view()["plans"] == []


@pytest.mark.parametrize(("seat", "limit"), [(ARCHITECT, 9), (SMITH, 7), (ZION, 7)])
def test_control_the_blueprints_raises_the_hand_limit_to_nine(seat, limit):
    env = staged(seat, "mission", hands={seat: NINE_CARDS}, discards="6D")
    take(env, "take")
    play_until(env, MEROVINGIAN, "insight")
    assert len(hand(env, seat)) == limit


def test_viral_replication_trades_one_card_for_an_agent_on_any_square_of_his():
    env = staged(SMITH, "recruit", {SMITH: "a8 c3"}, {SMITH: "2S 9D"})
    take(env, "recruit a8")
    assert legal_names(env) == {"2S", "9D", "pass"}
    take(env, "9D")
    assert legal_names(env) == {"recruit a8", "recruit c3"}
    take(env, "recruit c3")
    assert agents_of(env, SMITH) == {"a8": 2, "c3": 2}
    assert env.view()["discards"] == ["9D"]
    assert asked(env) == (SMITH, "source")


def test_viral_replication_may_be_declined():
    env = staged(SMITH, "recruit", hands={SMITH: "2S"})
    take(env, "recruit a8", "pass")
    assert (agents_of(env, SMITH), hand(env, SMITH)) == ({"a8": 5}, {"2S"})


@pytest.mark.parametrize(("agents", "cards"), [("a8:63", "2S"), ("a8", "")])
def test_viral_replication_needs_a_token_and_a_card(agents, cards):
    env = staged(SMITH, "recruit", {SMITH: agents}, {SMITH: cards})
    take(env, "recruit a8")
    assert asked(env) == (SMITH, "source")


def test_singleness_of_purpose_trades_a_pair_for_three_cards_once_a_turn():
    env = staged(SMITH, "mission", hands={SMITH: "7S 7D 2H"}, deck="9S 9D 9C")
    take(env, "pair")
    assert legal_names(env) == {"7S", "7D"}
    take(env, "7D", "7S")
    assert hand(env, SMITH) == {"2H", "9S", "9D", "9C"}
    assert env.view()["discards"] == ["7S", "7D"]
    assert legal_names(env) == {"draw", "take", "trio"}


@pytest.mark.parametrize("seat", SEATS)
def test_mission_abilities_belong_to_one_faction_each(seat):
    extras = {SMITH: {"pair"}, ZION: {"peek", "sacrifice h1"}}.get(seat, set())
    assert legal_names(staged(seat, "mission", hands={seat: "7S 7D"})) == {"draw", *extras}


def manipulating(agents, rolls, manipulations):
    dice = {"rolls": rolls, "manipulations": manipulations}
    return staged(MEROVINGIAN, "transport", agents, {MEROVINGIAN: "2S"}, **dice)


@pytest.mark.parametrize("seat", SEATS)
def test_manipulation_is_two_more_rolls_for_the_merovingian(seat):
    view = staged(seat, "transport").view()
    assert len(view["rolls"]) == 2
    assert len(view["manipulations"]) == (2 if seat == MEROVINGIAN else 0)


def test_manipulation_rolls_alone_move_other_players_agents_and_he_decides_the_drops():
    env = manipulating({}, [1, 3], [3])
    take(env, "from a1")
    assert choices(env, "to") == {"a4", "d4", "d1"}
    take(env, "to a4", "move 3")
    assert asked(env) == (MEROVINGIAN, "drop")
    take(env, "drop 1", "pass")
    assert agents_of(env, ARCHITECT) == {"a1": 1, "a2": 1, "a4": 2}
    assert env.view()["rolls"] == [1, 3]
    assert legal_names(env) == {"from h8"}


def test_manipulation_moves_one_owners_agents_at_a_time():
    env = manipulating({SMITH: "d4:2", MEROVINGIAN: "d4", ZION: "d4"}, [], [1])
    take(env, "from d4")
    assert legal_names(env) == {"owner +0", "owner +1", "owner +3"}
    take(env, "owner +3", "to d5", "move 2")
    assert env.view()["agents"][1:] == [{"d5": 2}, {"d4": 1}, {"d4": 1}]


def test_manipulation_asks_for_no_owner_when_only_one_can_move():
    env = manipulating({SMITH: "d4", MEROVINGIAN: "d4"}, [1], [6])
    take(env, "from d4")
    assert asked(env) == (MEROVINGIAN, "destination")
    assert env.view()["move"]["owner"] == MEROVINGIAN


def test_manipulation_rolls_are_spent_on_his_own_agents_only_after_ordinary_ones():
    env = manipulating({MEROVINGIAN: "h8"}, [2], [2])
    take(env, "from h8", "to h6")
    assert (env.view()["rolls"], env.view()["manipulations"]) == ([], [2])
    take(env, "from h6", "to h4")
    assert env.view()["manipulations"] == []


def test_manipulation_rolls_must_be_spent_even_if_only_rivals_can_move():
    env = manipulating({MEROVINGIAN: "d4"}, [], [6])
    assert legal_names(env) == {"from a1", "from a8", "from h1"}


@pytest.mark.parametrize("active", SEATS)
def test_insight_ends_every_turn_with_a_look_at_a_rival_who_holds_a_card(active):
    env = staged(active, "mission", hands={ARCHITECT: "2S", ZION: "3S"}, discards="9H")
    take(env, "take")
    play_until(env, MEROVINGIAN, "insight")
    assert env.view()["active"] == active
    assert choices(env, "target") == {"+1", "+2"} | ({"+3"} if active == SMITH else set())
    take(env, "target +2")
    assert "2S" in seen_by(env, MEROVINGIAN)["known"][ARCHITECT]
    assert "3S" not in seen_by(env, MEROVINGIAN)["known"][ZION]
    assert seen_by(env, SMITH)["looked_at"] == ARCHITECT
    assert asked(env) == ((active + 1) % 4, "recruit")


def test_insight_is_skipped_when_no_rival_holds_a_card():
    env = staged(MEROVINGIAN, "mission")
    take(env, "draw")
    assert asked(env) == (ZION, "recruit")


def test_insight_ends_with_the_merovingian():
    env = staged(ARCHITECT, "mission", {MEROVINGIAN: ""})
    take(env, "draw")
    assert asked(env) == (SMITH, "recruit")


def zion_loses(zion, smith="b2"):
    agents = {SMITH: smith, ZION: zion}
    env = staged(SMITH, "combat", agents, {SMITH: "2S"}, sixes=[None, 1, None, 0])
    take(env, "pass")
    return env


def test_escape_sends_survivors_one_by_one_to_other_zion_squares_even_contested_ones():
    env = zion_loses("b2:30 h1 e5", smith="b2 e5")
    survivors = env.view()["fight"]["escaping"]
    assert 2 <= survivors < 30
    take(env, "escape e5")
    for _ in range(survivors - 1):
        assert asked(env) == (ZION, "escape")
        assert legal_names(env) == {"escape h1", "escape e5"}
        take(env, "escape h1")
    assert agents_of(env, ZION) == {"h1": survivors, "e5": 2}
    assert env.view()["fight"]["square"] == "e5"


def test_escape_needs_another_zion_square():
    assert zion_loses("b2:30").view()["out"] == [ZION]


def test_escape_is_for_zion_alone():
    agents = {SMITH: "b2:30 a8", ZION: "b2"}
    env = staged(SMITH, "combat", agents, {SMITH: "2S"}, sixes=[None, 0, None, 1])
    take(env, "pass")
    assert agents_of(env, SMITH) == {"a8": 1}
    assert asked(env) == (SMITH, "mission")


def prophesying(cards="", agents="h1", **keys):
    return staged(ZION, "mission", {ZION: agents}, {ZION: cards}, **keys)


def test_prophecy_draws_two_keeps_one_and_discards_the_other():
    env = prophesying("9H", deck="2S 3S 4S")
    take(env, "draw")
    assert legal_names(env) == {"2S", "3S"}
    take(env, "3S")
    assert hand(env, ZION) == {"9H", "3S"}
    assert (env.view()["discards"], env.view()["deck"][0]) == (["2S"], "4S")


def test_prophecy_goes_card_by_card():
    env = prophesying("7S 7D 7C", deck="2S 3S 2D 3D 2C 3C")
    take(env, "trio", "7S", "7D", "7C")
    for suit in "SDC":
        assert legal_names(env) == {f"2{suit}", f"3{suit}"}
        take(env, f"2{suit}")
    assert hand(env, ZION) == {"2S", "2D", "2C"}


def test_prophecy_does_not_double_a_card_taken_from_the_pile():
    env = prophesying(discards="2S 3S")
    take(env, "take")
    assert (hand(env, ZION), env.view()["discards"]) == ({"2S"}, ["3S"])
    assert asked(env) == (ZION, "mission")


def test_prophecy_may_reshuffle_between_the_two_cards():
    env = prophesying(deck="2S", discards="3S", rest_to=SMITH)
    take(env, "draw")
    assert legal_names(env) == {"2S", "3S"}


def test_prophecy_keeps_a_lone_card():
    env = prophesying(deck="2S", rest_to=SMITH)
    take(env, "draw")
    assert (hand(env, ZION), env.view()["discards"]) == ({"2S"}, [])


def test_prophecy_sacrifices_any_number_of_agents_but_never_the_last():
    env = prophesying(agents="h1:2 c3", deck="2S 3S 4S 5S")
    assert choices(env, "sacrifice") == {"h1", "c3"}
    take(env, "sacrifice c3", "2S", "sacrifice h1", "5S")
    assert (agents_of(env, ZION), hand(env, ZION)) == ({"h1": 1}, {"2S", "5S"})
    assert legal_names(env) == {"draw", "take", "peek"}


def test_prophecy_sacrifices_only_while_a_card_can_be_drawn():
    assert legal_names(prophesying("2S 5D 9C", "h1:4", rest_to=SMITH)) == {"pass"}


def test_prophecy_discards_a_card_to_see_the_next_seven_and_may_do_it_again():
    env = prophesying("9H JH")
    deck = env.view()["deck"]
    take(env, "peek", "JH")
    assert seen_by(env, ZION)["deck"] == deck[:7] + [None] * 43
    assert (env.view()["deck"], env.view()["discards"]) == (deck, ["JH"])
    take(env, "draw", deck[0], "peek", "9H")
    assert seen_by(env, ZION)["deck"] == deck[2:9] + [None] * 41


def test_prophecy_sees_a_short_deck_whole_and_never_reshuffles():
    env = prophesying("9H", deck="2S 3S", discards="4S 5S", rest_to=SMITH)
    take(env, "peek", "9H")
    assert seen_by(env, ZION)["deck"] == ["2S", "3S"]
    assert env.view()["discards"] == ["9H", "4S", "5S"]


def test_prophecy_needs_a_deck_to_look_at():
    assert legal_names(prophesying("9H", discards="4S", rest_to=SMITH)) == {"draw", "take"}
