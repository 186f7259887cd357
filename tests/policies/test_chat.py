"""A language model is asked once for each move, and never loses by its server's fault."""

import itertools
import json
import os
import re
import threading

import pytest

import matrio_env
from matrio_env.baselines import ChatPolicy, PolicyError, evaluate, league
from matrio_env.viewing.frames import frames_of
from tests.support import dealt, every_distinct_game, short

TINY = "letter_grid_tiny"


def first_listed(messages):
    line = messages[0]["content"].partition("\nLegal moves")[2].splitlines()[1]
    return "Let me see.\nMOVE: " + re.sub(r"{(\S+).*?}", r"\1", line)


class Counted:
    def __init__(self, reply=first_listed):
        self.reply, self.asked = reply, []

    def __call__(self, messages):
        self.asked.append(messages)
        return self.reply(messages)


@every_distinct_game
def test_each_move_is_asked_once_and_kept_in_the_record(game, tmp_path):
    model = Counted()
    policy = ChatPolicy(game, reply=model)
    result = evaluate(game, policy, games=2, options=short(game), records=tmp_path)
    chats = [chat for file in tmp_path.iterdir() for chat in matrio_env.load_record(file).chats]
    assert sorted(chat.prompt for chat in chats) == sorted(m[0]["content"] for m in model.asked)
    assert (result.forfeits, result.retries) == (0, 0)
    assert len(chats) < result.sums.decisions


def test_an_opinion_asks_once_and_is_then_played():
    model, env = Counted(), dealt("matrio")
    policy = ChatPolicy("matrio", reply=model)
    opinion = policy.opinion(env)
    env.step(card := policy.act(env))
    env.step(policy.act(env))
    assert opinion.probabilities[0, card] == 1 and not opinion.exact and len(model.asked) == 1


def test_games_are_asked_about_at_the_same_time():
    together = threading.Barrier(4, timeout=60)

    def reply(messages):
        together.wait()
        return first_listed(messages)

    batch = matrio_env.make_batch("matrio", 4, 0)
    batch.reset()
    batch.step(ChatPolicy("matrio", reply=reply).act_batch(batch))


def test_a_bad_reply_gets_the_reason_and_is_counted(tmp_path):
    model = Counted(lambda messages: first_listed(messages) if messages[1:] else "")
    result = evaluate(TINY, ChatPolicy(TINY, reply=model), games=4)
    assert result.retries == len(model.asked) / 2 == 12 and not result.forfeits
    assert all("was empty" in each[2]["content"] for each in model.asked if each[1:])
    result.save(tmp_path / "result.json")
    assert type(result).load(tmp_path / "result.json").retries == 12


def test_two_bad_replies_fail_that_game_alone_and_nobody_is_asked_again():
    def reply(messages):
        return (
            "MOVE: <b>" if "You are player_1" in messages[0]["content"] else first_listed(messages)
        )

    model = Counted(reply)
    result = evaluate(TINY, ChatPolicy(TINY, reply=model), games=8, on_failure="forfeit")
    assert (result.forfeits, result.retries, len(model.asked)) == (4, 4, 4 * 2 + 4 * 3)
    with pytest.raises(PolicyError, match="Both replies were refused") as failure:
        evaluate(TINY, ChatPolicy(TINY, reply=reply), games=8)
    assert matrio_env.load_record(failure.value.record_path).chats[-1].replies == ["MOVE: <b>"] * 2


def test_an_outage_stops_the_match_with_its_results_and_is_no_loss():
    calls = itertools.count()

    def reply(messages):
        if next(calls) >= 14:
            raise TimeoutError("too slow")
        return first_listed(messages)

    with pytest.raises(PolicyError, match=r"got no reply.*too slow") as failure:
        evaluate(TINY, ChatPolicy(TINY, reply=reply, concurrency=1), games=20, on_failure="forfeit")
    assert (failure.value.result.games, failure.value.result.forfeits, next(calls)) == (4, 0, 15)


def test_a_replay_shows_a_reply_to_its_own_seat_and_to_spectators_only(tmp_path):
    evaluate(TINY, ChatPolicy(TINY, reply=first_listed), games=2, records=tmp_path)
    record = matrio_env.load_record(tmp_path / "deal000000-seat0.json")
    frames = frames_of(record, None, None, lambda *_: None)
    spectator, own, rival = (track["replies"] for track in frames["tracks"])
    assert spectator == own and list(own) == [1, 3, 4, 7, 8] and not rival
    assert frames["pieces"][own[1]] == "Let me see.\nMOVE: ABC"
    assert "Let me see" not in json.dumps(frames_of(record, None, 1, lambda *_: None))


def noting(messages):
    """A league would take a change in a function's own variables for a change in its code."""
    os.environ["ASKED"] = "yes"
    return first_listed(messages)


@pytest.mark.extra
def test_a_league_resumes_without_asking_again(tmp_path):
    pytest.importorskip("matplotlib")
    games = [league(TINY, [ChatPolicy(TINY, reply=noting), "random"], games=4, out=tmp_path)]
    asked = os.environ.pop("ASKED")
    games.append(league(TINY, [ChatPolicy(TINY, reply=noting), "random"], games=4, out=tmp_path))
    assert asked and "ASKED" not in os.environ and games[0].table == games[1].table
