"""Whole games under four styles of play, checked at every step."""

import functools
from collections import Counter

import numpy as np
import pytest

from matrio_env.baselines import load_policy
from matrio_env.games import find_game
from matrio_env.games.conquest.text.notation import TASKS
from tests.games.conquest.table import CARDS, SEATS, SMITH, ZION, position
from tests.support import audit, dealt

GAME = find_game("conquest")
VARIANTS = [{"factions": "random"}, {"factions": "pick", "architect_plans_ahead": True}]
# By style: games, and their round limit.
RUNS = {"random": (2, 20), "heuristic": (8, 40), "first": (2, 15), "last": (2, 15)}
# Nearly every token is on the board, and Zion's hand is most of the deck.
CROWDED = position(
    ZION,
    "recruit",
    {0: "d4:64", 1: "d5:32 e5:31", 2: "e4:64", 3: "c3:60 c4:3"},
    {SMITH: "KS KD KC KH QS QD"},
    deck="2S 3S 4S",
    rest_to=ZION,
)
# Nine moves with a drop per agent, then a few picks per Zion agent and per card, stay under this.
LONGEST_TURN = 1000


def check(env, view):
    audit(env)
    held = [card for cards in view["hands"] for card in cards]
    assert sorted(held + view["offered"] + view["deck"] + view["discards"]) == sorted(CARDS)
    for seat, stacks in enumerate(view["agents"]):
        assert sum(stacks.values()) == view["totals"][seat] <= 64
        assert (seat in view["out"]) == (not stacks)
    if view["phase"] not in ("transport", "combat"):
        squares = [square for stacks in view["agents"] for square in stacks]
        assert len(squares) == len(set(squares))
    if view["stage"] == "insight":
        limit = 9 if view["factions"][view["active"]] == "architect" else 7
        assert view["hand_sizes"][view["active"]] <= limit
    if view["stage"]:
        assert view["to_move"] not in view["out"]
        assert env.legal_actions()
    observation = env.observe(env.agent_selection)["observation"]
    assert np.all((GAME.observation.low <= observation) & (observation <= GAME.observation.high))


def check_agent_counts(before, block, after):
    """Agents come only by recruiting and escaping, and go only by fights and Mission actions."""
    expected = before["totals"].copy()
    expected[before["to_move"]] += {"recruit": 1, "escape": 1, "sacrifice": -1}.get(block, 0)
    may_lose = after["fought"] and (before["phase"] != after["phase"] or before["fight"])
    for seat in SEATS:
        if may_lose or (before["stage"] == "overthrow" and seat in after["out"]):
            assert after["totals"][seat] <= expected[seat]
        else:
            assert after["totals"][seat] == expected[seat]


def check_resampling(env, seat):
    """A world does not depend on which of the possible worlds it is drawn from, and can go on."""
    agent = f"player_{seat}"
    world = env.resample_hidden(agent, 1)
    check(world, world.view())
    assert world.view(agent) == env.view(agent)
    again = env.resample_hidden(agent, 2).resample_hidden(agent, 1)
    assert np.array_equal(again._states, world._states)


def events(before, block, after):
    """The abilities and rarer rules that one step shows at work."""
    stage, seat = before["stage"], before["to_move"]
    moves_rival = block == "to" and before["move"]["owner"] != seat
    shown = {
        "agent drop": block == "to" and None in before["rolls"],
        "agent drop planned": before["plans"] and after["rolls"] and not after["plans"],
        "control the blueprints": stage == "insight" and before["hand_sizes"][before["active"]] > 7,
        "viral replication": stage == "reinforce",
        "singleness of purpose": after["mission"]["pair"],
        "manipulation": moves_rival,
        "insight": stage == "insight",
        "escape": block == "escape",
        "prophecy keep": stage == "keep",
        "prophecy sacrifice": block == "sacrifice",
        "prophecy peek": after["peeked"] > before["peeked"],
        "king": stage == "source" and block == "card",
        "fight card": stage == "fight" and block == "card",
        "many-sided fight": before["fight"] and before["fight"]["sixes"].count(None) < 2,
        "reshuffle": len(after["deck"]) > len(before["deck"]) + 1,
        "knockout": after["out"] != before["out"],
        "win": after["status"] == "finished",
        "truncation": after["status"] == "truncated",
    }
    return {name: bool(happened) for name, happened in shown.items()}


def drive(env, style, seed):
    """Play one game, and count the blocks, stages and events in it."""
    if style in ("first", "last"):
        end = 0 if style == "first" else -1

        def act(env):
            return env.legal_actions()[end]
    else:
        act = load_policy(style, game="conquest", seed=seed).act
    seen, turns, view = Counter(), Counter(), env.view()
    while view["stage"]:
        turn = view["round"], view["active"]
        turns[turn] += 1
        assert turns[turn] < LONGEST_TURN
        action = act(env)
        env.step(action)
        before, block, view = view, GAME.actions.block_of(action), env.view()
        check(env, view)
        check_agent_counts(before, block, view)
        seen.update([f"block {block}", f"stage {before['stage']}"])
        seen.update(events(before, block, view))
        if turns.total() % 151 == 0:
            check_resampling(env, turns.total() % 4)
    return seen


@functools.cache
def soak(style):
    games, rounds = RUNS[style]
    seen = Counter()
    for seed in range(games):
        env = dealt("conquest", seed, max_cycles=rounds, **VARIANTS[seed % 2])
        seen.update(drive(env, style, seed))
    return seen


@pytest.mark.parametrize("style", RUNS)
def test_the_invariants_hold_at_every_step_and_every_game_ends(style):
    assert soak(style)["win"] + soak(style)["truncation"] == RUNS[style][0]


@pytest.mark.parametrize("style", RUNS)
def test_the_invariants_hold_with_full_stacks_and_a_short_deck(style):
    seen = drive(dealt("conquest", position=CROWDED, max_cycles=3), style, 0)
    assert seen["win"] + seen["truncation"] == 1


def test_the_games_exercise_every_block_stage_and_ability():
    seen = Counter(dict.fromkeys((f"block {block}" for block in GAME.actions.ranges), 0))
    seen.update(dict.fromkeys((f"stage {stage}" for stage in TASKS), 0))
    for style in RUNS:
        seen.update(soak(style))
    assert [name for name, times in seen.items() if not times] == []
