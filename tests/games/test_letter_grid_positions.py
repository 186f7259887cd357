"""Staging Letter Grid positions through reset()."""

import numpy as np
import pytest

from matrio_env import InputError
from tests.games.test_letter_grid import (
    DECKS,
    INVENTORIES,
    LABELS,
    READY,
    SWEEP,
    board,
    finished,
    play,
    staged,
)


def test_every_view_of_a_first_round_stages_the_same_position():
    env, copy, rng = staged(None, seed=4), staged(), np.random.default_rng(0)
    while env.view()["status"] == "running":
        copy.reset(options=env.view())
        assert copy.view() == env.view()
        assert np.array_equal(copy.state(), env.state())
        env.step(rng.choice(env.legal_actions()))


def test_a_view_of_a_later_round_is_refused():
    with pytest.raises(InputError, match="Only round 1"):
        staged(finished(*SWEEP, rounds=2).view())


def test_a_staged_position_obeys_the_option_first():
    position = {"decks": DECKS, "labels": LABELS, "board": board("0:6A 1:1A . . . . . . .")}
    assert staged(position, first="challenged").agent_selection == "player_1"
    with pytest.raises(InputError, match="option 'first'"):
        staged(READY, first="challenged")


def test_a_staged_pick_does_not_hang_on_the_coin():
    position = {"decks": DECKS, "labels": LABELS, "picked": "6A"}
    assert {staged(position, seed).agent_selection for seed in range(10)} == {"player_0"}


BAD_POSITIONS = [
    ({"labels": LABELS}, "needs 'inventories' or 'decks'"),
    ({"inventories": INVENTORIES[:1]}, "must have 2 entries"),
    ({"inventories": [DECKS[0][:5], DECKS[1]]}, "has 5 cards"),
    ({"inventories": [["1A"] * 65, DECKS[1]]}, "has 65 cards"),
    ({"inventories": [["10A"] * 6, DECKS[1]]}, "Unknown card '10A'"),
    ({**READY, "decks": [["6A"] * 6, DECKS[1]]}, "no 6A left"),
    ({**READY, "decks": INVENTORIES}, "A deck has 6 cards"),
    ({**READY, "decks": [DECKS[0][:3], DECKS[1]]}, "filled first"),
    ({**READY, "labels": ["AAB", "ABC"]}, "Unknown labelling"),
    ({**READY, "labels": [None, "ABC"]}, "player_0's come first"),
    ({"decks": DECKS, "picked": "6A"}, "both players' labels"),
    ({**READY, "starter": 2}, "starter must be"),
    ({**READY, "picked": "1A"}, "not among the unplayed"),
    ({**READY, "board": [[None] * 3] * 2}, "must have 3 entries"),
    ({**READY, "board": [["6A"] * 3] * 3}, "a 'seat' and a 'card'"),
    ({**READY, "board": board("0:7A . . . . . . . .")}, "not among the unplayed"),
    ({**READY, "board": board("0:6A 0:4B . . . . . . .")}, "placed 2 and 0"),
    ({**READY, "board": board(SWEEP[0].replace(".", "0:6A"))}, "needs an empty square"),
]


@pytest.mark.parametrize(("position", "message"), BAD_POSITIONS)
def test_a_bad_position_is_refused_and_changes_nothing(position, message):
    env = play(staged(), "6A r1c1")
    before = env.view()
    with pytest.raises(InputError, match=message):
        env.reset(options=position)
    assert env.view() == before
