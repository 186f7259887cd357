"""The Transport phase: rolls, moves, drops and kings."""

from collections import Counter
from itertools import product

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
    position,
    staged,
)
from tests.support import dealt, legal_names, take


def moving(agents, rolls, cards="2S", others=None, **keys):
    """Smith, who has no Transport ability. His card keeps the phase open after the last roll."""
    board = {SMITH: agents, **(others or {})}
    return staged(SMITH, "transport", board, {SMITH: cards}, rolls=rolls, **keys)


@pytest.mark.parametrize(
    ("own", "rival", "rolls"), [("a8:4", "h1:4", 2), ("a8 b8", "h1:9", 3), ("a8 b8", "h1 h2", 2)]
)
def test_two_dice_are_rolled_and_a_third_for_strictly_most_squares(own, rival, rolls):
    env = staged(SMITH, "transport", {SMITH: own, ZION: rival})
    assert len(env.view()["rolls"]) == rolls


def test_the_most_squares_are_counted_only_as_the_phase_starts():
    env = moving("d4:2", [1, 2])
    take(env, "from d4", "to d5", "move 1")
    assert env.view()["rolls"] == [2]


def test_a_move_is_a_straight_line_of_exactly_the_roll_that_stays_on_the_board():
    env = moving("b2", [2])
    take(env, "from b2")
    assert legal_names(env) == {"to b4", "to d4", "to d2"}


@pytest.mark.parametrize(("count", "after"), [(1, {"d4": 2, "e5": 1}), (3, {"e5": 3})])
def test_one_agent_part_of_a_stack_or_all_of_it_moves(count, after):
    env = moving("d4:3", [1])
    take(env, "from d4", "to e5")
    assert legal_names(env) == {"move 1", "move 2", "move 3"}
    take(env, f"move {count}")
    assert agents_of(env, SMITH) == after


def test_a_stack_of_64_moves_whole():
    env = moving("h7:64", [1])
    take(env, "from h7", "to h8")
    assert len(choices(env, "move")) == 64
    take(env, "move 64")
    assert agents_of(env, SMITH) == {"h8": 64}


def test_agents_pass_through_and_land_on_anyones_stacks():
    env = moving("d1", [3], others={ZION: "d2:5 d4:2"})
    take(env, "from d1", "to d4")
    assert agents_of(env, SMITH) == {"d4": 1}
    assert agents_of(env, ZION) == {"d2": 5, "d4": 2}


def test_agents_may_be_dropped_on_the_squares_passed_through():
    env = moving("f2:6", [4])
    take(env, "from f2", "to b6", "move 5")
    assert legal_names(env) == {"drop 1", "drop 2", "drop 3", "pass"}
    take(env, "drop 3", "drop 1", "drop 3", "pass")
    assert agents_of(env, SMITH) == {"f2": 1, "e3": 1, "c5": 2, "b6": 2}


def test_at_least_one_agent_arrives():
    env = moving("d1:2", [3])
    take(env, "from d1", "to d4", "move 2", "drop 1")
    assert asked(env) == (SMITH, "source")
    assert agents_of(env, SMITH) == {"d2": 1, "d4": 1}


@pytest.mark.parametrize(
    ("agents", "picks"),
    [("d1", ["to d4"]), ("d1:2", ["to d4", "move 1"]), ("d1:2", ["to d2", "move 2"])],
)
def test_count_and_drops_are_asked_only_when_there_is_a_choice(agents, picks):
    env = moving(agents, [1, 3])
    take(env, "from d1", *picks)
    assert asked(env) == (SMITH, "source")


@pytest.mark.parametrize("stop", ["d2", "d4"])
def test_rolls_are_spent_in_any_order_and_an_agent_may_move_again(stop):
    env = moving("d1", [1, 3])
    take(env, "from d1", f"to {stop}", f"from {stop}", "to d5")
    assert agents_of(env, SMITH) == {"d5": 1}
    assert env.view()["rolls"] == []


def test_the_phase_cannot_end_while_a_roll_has_a_legal_move():
    assert legal_names(moving("d4 a8", [6])) == {"from a8"}


def test_a_roll_without_a_move_is_kept_while_the_phase_lasts():
    env = moving("d4", [2, 6])
    take(env, "from d4", "to b2", "from b2")
    assert choices(env, "to") == {"b8", "h8", "h2"}


def test_a_roll_without_a_move_is_lost_when_the_phase_ends():
    env = moving("d4", [5])
    assert legal_names(env) == {"pass"}
    take(env, "pass")
    assert (env.view()["phase"], env.view()["rolls"]) == ("mission", [])


def test_with_an_empty_hand_the_phase_ends_with_the_last_roll():
    env = moving("d4", [1], cards="")
    take(env, "from d4", "to d5")
    assert asked(env) == (SMITH, "mission")


def test_a_king_buys_a_roll_and_goes_under_the_deck():
    env = moving("a8", [1], cards="KS QS 6S")
    assert legal_names(env) == {"from a8", "KS"}
    take(env, "KS")
    assert len(env.view()["rolls"]) == 2
    assert env.view()["deck"][-1] == "KS"
    assert env.view()["hands"][SMITH] == ["6S", "QS"]


def test_any_number_of_kings_may_follow_the_last_roll():
    env = moving("a8", [1], cards="KS KD KC KH")
    take(env, "from a8", "to b8", "KD", "KH", "KS", "KC")
    assert len(env.view()["rolls"]) == 4
    assert env.view()["deck"][-4:] == ["KD", "KH", "KS", "KC"]


def test_a_king_is_not_played_in_the_middle_of_a_move():
    env = moving("a8:2", [2], cards="KS")
    for pick in ("from a8", "to a6", "move 2"):
        take(env, pick)
        assert "KS" not in legal_names(env)
    take(env, "pass")
    assert "KS" in legal_names(env)


def as_board(agents):
    return frozenset(
        ((seat, square), size) for seat in SEATS for square, size in agents[seat].items()
    )


def boards_by_picks(start):
    """The board after each sequence of picks that makes one whole move."""
    env, boards, waiting = dealt("conquest"), set(), [[]]
    while waiting:
        picks = waiting.pop()
        env.reset(seed=0, options=start)
        for action in picks:
            env.step(action)
        if picks and env.view()["stage"] == "source":
            boards.add(as_board(env.view()["agents"]))
        else:
            waiting += [[*picks, action] for action in env.legal_actions()]
    return boards


def paths(source, length):
    file, rank = ord(source[0]) - ord("a"), int(source[1]) - 1
    for right, up in product((-1, 0, 1), repeat=2):
        line = [(file + right * step, rank + up * step) for step in range(1, length + 1)]
        if (right or up) and all(0 <= x < 8 and 0 <= y < 8 for x, y in line):
            yield [f"{'abcdefgh'[x]}{y + 1}" for x, y in line]


def boards_by_rule(start):
    """Every way to spread some of one stack along a line, with an agent at its end."""
    before, boards = Counter(dict(as_board(start["agents"]))), set()
    for (owner, source), size in before.items():
        rolls = start["rolls"] if owner == start["active"] else []
        lengths = range(1, 7) if None in rolls else rolls + start.get("manipulations", [])
        for path in (path for length in lengths for path in paths(source, length)):
            for left in product(range(size + 1), repeat=len(path)):
                if left[-1] and sum(left) <= size:
                    after = before - Counter({(owner, source): sum(left)})
                    after += Counter({(owner, at): n for at, n in zip(path, left, strict=True)})
                    boards.add(frozenset(after.items()))
    return boards


@pytest.mark.parametrize(
    ("active", "agents", "dice"),
    [
        (SMITH, {SMITH: "b2:4 d4:2", ZION: "c3 d4"}, {"rolls": [1, 3, 5]}),
        (ARCHITECT, {ARCHITECT: "b1:3 h8"}, {"rolls": [None]}),
        (
            MEROVINGIAN,
            {MEROVINGIAN: "d4:2 g7", SMITH: "d4:2 g7:3", ZION: "h1:2", ARCHITECT: ""},
            {"rolls": [2], "manipulations": [3, 5]},
        ),
    ],
    ids=["dice", "agent drop", "manipulation"],
)
def test_the_picks_of_a_move_reach_exactly_the_boards_that_the_rule_allows(active, agents, dice):
    start = position(active, "transport", agents, {active: "2S"}, **dice)
    allowed = boards_by_rule(start)
    assert len(allowed) > 100
    assert boards_by_picks(start) == allowed
