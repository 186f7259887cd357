"""The words for each move are true of the states before and after it."""

import re
from collections import Counter

import pytest

from matrio_env.formats.narration import aftermath, ending, is_mid_move, tell
from matrio_env.games import find_game
from matrio_env.games.conquest.text.aftermath import aftermath as conquest_aftermath
from tests.support import dealt, every_short_variant, playing, take
from tests.viewing.support import recorded

DECKS = [["6A", "4B", "4C", "2ABC", "1C", "9BC"], ["1A", "2B", "2C", "3AB", "4AC", "8B"]]


def told(record, agent=None):
    """(view, action name, words, next view) for each pick."""
    game, steps = find_game(record.game), record.steps()
    env = next(steps)
    for name in record.actions:
        before, then = env.view(agent), aftermath(env, env.parse_action(name))
        after = next(steps).view(agent)
        yield before, name, tell(game, before, name, after, then), after


def say(env, *names):
    """The words for these picks, which are then made."""
    lines = []
    for name in names:
        before, then = env.view(), aftermath(env, env.parse_action(name))
        take(env, name)
        lines.append(tell(find_game(env.game), before, name, env.view(), then))
    return " ".join(filter(None, lines))


def changes_told(words):
    """By (seat, square): the agents that the words say have come or gone."""
    changes = Counter()
    for sentence in words.split(". "):
        seats = [int(seat) for seat in re.findall(r"player_(\d)", sentence)]
        squares = re.findall(r"\b[a-h][1-8]\b", sentence)
        number = int((re.search(r"(\d+) agent", sentence) or [0, 1])[1])
        if re.search("recruits|adds another|escape to", sentence):
            changes[seats[0], squares[0]] += 1
        elif re.search("loses|sacrifices", sentence):
            changes[seats[0], squares[0]] -= number
        elif re.search("moves|drops", sentence):
            source, end = squares if "moves" in sentence else squares[::-1]
            changes[seats[-1], source] -= number
            changes[seats[-1], end] += number
    return {place: change for place, change in changes.items() if change}


def check_conquest(record, seen):
    for before, _, words, after in told(record):
        changes = {
            (seat, square): change
            for seat, (was, now) in enumerate(zip(before["agents"], after["agents"], strict=True))
            for square in was | now
            if (change := now.get(square, 0) - was.get(square, 0))
        }
        assert changes_told(words) == changes or "overthrows" in words, words
        assert words.count(" is out.") == len(after["out"]) - len(before["out"])
        rolled = re.findall(r"(?:Fight|tie) on (\w\d)[^.]*", words)
        assert set(rolled) >= set(after["fought"]) - set(before["fought"])
        if rolled and after["stage"] == "fight":
            last = re.split("Fight on|tie on", words)[-1]
            sixes = {int(s): int(n) for s, n in re.findall(r"player_(\d) rolls (\d+) six", last)}
            assert rolled[-1] == after["fight"]["square"]
            assert [sixes.get(seat) for seat in range(4)] == after["fight"]["sixes"]
        if freed := re.search(r"frees (\d+) of them.$", words):
            assert int(freed[1]) == after["fight"]["escaping"]
        if king := re.search(r"It is a (\d).$", words):
            assert sorted([*before["rolls"], int(king[1])]) == after["rolls"]
        if before["phase"] == "recruit" and after["phase"] == "transport":
            dice = re.findall(r"\b\d\b", re.split("rolls|of any length", words)[-1])
            assert list(map(int, dice)) == [*filter(None, after["rolls"]), *after["manipulations"]]
        reshuffled = len(after["deck"]) > len(before["deck"]) + 1
        assert "shuffled" in words or not reshuffled
        seen.update(re.findall("rolled again|frees|It is a|No move fits|shuffled|gets", words))


@pytest.mark.parametrize("games", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_conquests_words_account_for_every_agent_and_die(games):
    seen = Counter()
    for seed in range(games):
        style = ("random", "heuristic")[seed % 2]
        check_conquest(recorded("conquest", seed, style, max_cycles=12), seen)
    assert len(seen) >= 5


def test_telling_what_follows_a_pick_takes_the_same_course_as_the_game():
    env = dealt("conquest", 3, max_cycles=5)
    for action in playing(env):
        if action is not None:
            states = env.raw_states()
            conquest_aftermath(states, action)
            after = env.clone()
            after.step(action)
            states["legal"] = after.raw_states()["legal"]
            assert states.tobytes() == after.raw_states().tobytes()


def test_a_loss_is_told_under_its_own_fight():
    agents = [{"a1": 1, "c3": 1, "f7": 1}, {"a2": 30, "f7": 30}, {}, {}]
    position = {"agents": agents, "hands": [[]] * 4, "active": 0, "phase": "transport"}
    words = say(dealt("conquest", 0, position | {"rolls": [1]}), "from a1", "to a2")
    fight = (
        r"Fight on {0}: player_0 rolls (\d) six\w* with 1 agent and player_1 rolls (\d+) sixes "
        r"with 30 agents. player_0 loses 1 agent on {0}, with \{1} six\w* to \{2}."
    )
    wanted = f"{fight.format('a2', 1, 2)} {fight.format('f7', 3, 4)}"
    assert re.fullmatch(f"player_0 moves 1 agent from a1 to a2. {wanted}", words)


def test_matrios_words_give_every_change_in_a_total_and_each_move_once():
    for seed in range(6):
        record = recorded("matrio", seed, ("random", "heuristic")[seed % 2])
        totals, lines = [0] * 4, 0
        for _, _, words, after in told(record):
            for seat, verb, points, now in re.findall(
                r"_(\d) (gains|loses) (\d+), to (-?\d+)", words
            ):
                totals[int(seat)] += int(points) * (1 if verb == "gains" else -1)
                assert totals[int(seat)] == int(now)
            assert all(
                total in (None, own) for total, own in zip(after["totals"], totals, strict=True)
            )
            assert not re.search(r"X\d", words)
            lines += bool(words)
        assert lines == len(record.actions) // 2
        assert f"{max(filter(None, after['totals']))} for player_{after['winners'][0]}" in words


def test_letter_grids_reveal_adds_up_on_each_side_of_the_table():
    for seed, agent in enumerate([None, "player_0", "player_1"] * 4):
        for before, _, words, after in told(recorded("letter_grid", seed, rounds=2), agent):
            if "The columns were" in words:
                played = after if after["round"] == before["round"] else after["earlier_rounds"][-1]
                points = [0, 0]
                for row, column, gain, seat in re.findall(
                    r"r(\d)c(\d) scores (\d+) for player_(\d)", words
                ):
                    assert played["board"][int(row) - 1][int(column) - 1]["seat"] == int(seat)
                    points[int(seat)] += int(gain)
                assert points == played["result"]["points"]
                assert f"player_{played['result']['winner']} wins the round" in words


def test_every_kind_of_ending_says_why():
    def endings(game, games, **options):
        views = (recorded(game, seed, "random", **options).replay().view() for seed in range(games))
        return " ".join(ending(find_game(game), view) for view in views)

    assert "has only 5 cards left" in endings("letter_grid", 1, rounds=3, inventory_size=6)
    assert "Each won 1 round. player_0 and player_1 share" in endings("letter_grid", 8, rounds=2)
    assert re.search(r"Both scored \d+, and player_\d held more", endings("letter_grid", 60))
    assert endings("conquest", 1, max_cycles=1) == (
        "More than one army is left after 1 round. "
        "player_0, player_1, player_2 and player_3 share the win."
    )


@every_short_variant
def test_every_decision_has_a_prompt_and_no_pick_is_named_by_an_offset(game, options):
    telling = find_game(game).telling
    for seed in range(3):
        env = dealt(game, seed, **options)
        for action in playing(env):
            if action is not None:
                view = env.view(env.agent_selection)
                names = [telling.wording(view, env.action_name(a)) for a in env.legal_actions()]
                assert re.fullmatch(r"[A-Z][^{}]+\.", telling.prompt(view))
                assert not re.search(r"\+\d|drop \d|X\d|^pass$", "\n".join(names), re.MULTILINE)
                assert len(set(names)) >= len(names) - (game == "matrio")


def test_a_spectator_hears_the_other_players_rows_in_the_frame_of_the_picture():
    env = dealt("letter_grid", 0, {"decks": DECKS, "labels": ["ABC", "ACB"], "starter": 1})
    take(env, "1A")
    wording = find_game("letter_grid").telling.wording
    assert is_mid_move(env)
    assert (wording(env.view(), "r1c2"), wording(env.view("player_1"), "r1c2")) == ("r3c2", "r1c2")
    assert say(env, "r1c2") == "player_1 puts 1A on r3c2."
