"""A card and its place as one action."""

import numpy as np
import pytest
from pettingzoo.test import api_test

import matrio_env
from matrio_env import IllegalActionError, InputError
from matrio_env.baselines import load_policy
from matrio_env.wrappers import ShapedRewards, WholeMoves
from tests.support import dealt, frozen, is_done, legal_names, take
from tests.wrappers.support import any_legal, single

games_with_moves = pytest.mark.parametrize("game", ["matrio", "letter_grid"])


def reachable_moves(env):
    """The names of the moves that single picks can make."""
    names = set()
    for first in legal_names(env):
        trial = env.clone()
        take(trial, first)
        places = [name for name in legal_names(trial) if name[0] in "rc"]
        names |= {f"{first} {place}" for place in places} or {first}
    return names


@games_with_moves
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoos_api_test_passes(game):
    api_test(WholeMoves(matrio_env.make(game, mask_in_info=True)), num_cycles=60)


@games_with_moves
def test_the_moves_are_those_that_single_picks_make(game):
    env, picks = WholeMoves(dealt(game)), dealt(game)
    generator = np.random.default_rng(0)
    for turn in range(100):
        if is_done(env):
            break
        if turn % 3 == 0:
            assert legal_names(env) == reachable_moves(picks)
        others = set(env.agents) - {env.agent_selection}
        assert not any(env.observe(agent)["action_mask"].any() for agent in others)
        move = any_legal(env.last()[0]["action_mask"], generator)
        take(picks, *env.action_name(move).split())
        env.step(move)
        assert (env.view(), env.rewards) == (picks.view(), picks.rewards)
    assert env.view()["status"] == "finished"


@games_with_moves
def test_the_single_seat_takes_the_same_moves(game):
    seat = single(game, seat=0, opponents="first", whole_moves=True)
    table, rival = WholeMoves(dealt(game, seed=1)), load_policy("first", game)
    generator, terminated = np.random.default_rng(0), False
    _, info = seat.reset(seed=1)
    while not terminated:
        while table.agent_selection != "player_0":
            table.step(table.move_of(rival))
        assert frozen(info["action_mask"]) == frozen(table.last()[0]["action_mask"])
        assert seat.view() == table.view("player_0")
        move = any_legal(info["action_mask"], generator)
        table.step(move)
        _, _, terminated, _, info = seat.step(move)


def test_a_legal_card_with_an_illegal_place_is_not_picked():
    env = WholeMoves(dealt("matrio"))
    before = env.view()
    card = env.action_name(env.legal_actions()[0]).split()[0]
    tray = "r1H" if card.endswith("S") else "r1S"
    with pytest.raises(IllegalActionError, match=f"{card} {tray}"):
        take(env, f"{card} {tray}")
    assert env.view() == before


def test_a_deck_pick_takes_no_place():
    env = WholeMoves(dealt("letter_grid"))
    with pytest.raises(IllegalActionError, match="without a place"):
        take(env, f"{env.action_name(env.legal_actions()[0])} r1c1")


def test_an_illegal_move_forfeits_on_request():
    env = WholeMoves(dealt("letter_grid", on_illegal="forfeit"))
    env.step(0)
    assert env.rewards == {"player_0": -1, "player_1": 1}


def test_copies_stay_wrapped_and_show_the_same_moves():
    env = WholeMoves(matrio_env.make("matrio", mask_in_info=True))
    env.reset(seed=0)
    twin = env.resample_hidden(env.agent_selection, seed=1)
    assert frozen(twin.last()) == frozen(env.last()) == frozen(env.clone().last())
    assert twin.view() != env.view()


def test_what_cannot_be_wrapped_is_refused():
    with pytest.raises(InputError, match="no whole moves"):
        WholeMoves(matrio_env.make("conquest"))
    with pytest.raises(InputError, match="directly on the env"):
        WholeMoves(ShapedRewards(matrio_env.make("matrio"), gamma=1))
    env = WholeMoves(dealt("matrio"))
    before = env.view()
    with pytest.raises(InputError, match="middle of a move"):
        env.reset(options={"hands": before["hands"], "picked": "2C"})
    assert env.view() == before
