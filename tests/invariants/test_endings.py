"""Rewards, knock-outs, truncation and forfeits, in every game."""

import functools

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from tests.support import (
    GAMES_WITH_KNOCKOUTS,
    dealt,
    every_game,
    every_style,
    every_truncating_variant,
    every_variant,
    play_to_the_end,
    playing,
    positions,
    short,
)

both_rewards = pytest.mark.parametrize("reward", ["win", "score"])
both_exits = pytest.mark.parametrize("leave_when_out", [False, True])
with_knockouts = pytest.mark.parametrize("game", GAMES_WITH_KNOCKOUTS)


def earnings(env, steps):
    """Each seat's total from `rewards`, which must equal its total from `last()`."""
    from_rewards = dict.fromkeys(env.possible_agents, 0.0)
    from_last = from_rewards.copy()
    for _ in steps:
        from_last[env.agent_selection] += env.last(observe=False)[1]
        for agent, reward in env.rewards.items():
            from_rewards[agent] += reward
    assert from_last == pytest.approx(from_rewards)
    return list(from_rewards.values())


def win_payoffs(view, players):
    """The payoffs for reward="win", from the contract's formula."""
    if view["status"] == "truncated":
        return [-1 / (players - 1) if seat in view["out"] else 0 for seat in range(players)]
    shares = [(seat in view["winners"]) / len(view["winners"]) for seat in range(players)]
    return [(players * share - 1) / (players - 1) for share in shares]


@functools.cache
def until_a_knockout(game):
    """A seed, and the actions up to one that knocks a player out while the game goes on."""
    batch = matrio_env.make_batch(game, 64, seed=range(64))
    batch.reset()
    policy, actions, first_game = load_policy("heuristic", game, 0), [], np.ones(64, bool)
    while first_game.any():
        actions.append(policy.act_batch(batch))
        step = batch.step(actions[-1])
        first_game &= ~(step.terminated | step.truncated)
        for seed in np.flatnonzero(first_game & step.out.any(axis=1)):
            return int(seed), [row[seed] for row in actions]
    pytest.fail("Nobody was knocked out of 64 games.")


def after_a_knockout(game, **options):
    seed, actions = until_a_knockout(game)
    env = dealt(game, seed, **options)
    for action in actions:
        env.step(action)
    return env, [f"player_{seat}" for seat in env.view()["out"]]


@both_exits
@every_style
@every_variant
def test_summed_rewards_equal_the_payoff_for_winning(game, options, style, leave_when_out):
    env = dealt(game, 7, leave_when_out=leave_when_out, **options)
    earned = earnings(env, playing(env, style))
    assert earned == pytest.approx(win_payoffs(env.view(), len(earned)))


@every_style
@every_variant
def test_score_rewards_sum_to_zero(game, options, style):
    env = dealt(game, 8, reward="score", **options)
    assert sum(earnings(env, playing(env, style))) == pytest.approx(0, abs=1e-9)


@both_rewards
@both_exits
@with_knockouts
def test_a_knocked_out_player_is_paid_at_once_and_never_again(game, leave_when_out, reward):
    env, out = after_a_knockout(game, leave_when_out=leave_when_out, reward=reward)
    paid = dict(env.rewards)
    assert [agent for agent in paid if paid[agent]] == out
    earned = dict(zip(paid, earnings(env, playing(env, "heuristic")), strict=True))
    assert all(earned[agent] == paid[agent] < 0 for agent in out)
    if reward == "win":
        assert list(earned.values()) == pytest.approx(win_payoffs(env.view(), len(earned)))
    else:
        assert sum(earned.values()) == pytest.approx(0, abs=1e-9)


@with_knockouts
def test_a_knocked_out_player_waits_unselected_until_everyone_finishes(game):
    env, out = after_a_knockout(game)
    for action in playing(env, "heuristic"):
        if action is None:
            break
        assert env.agents == env.possible_agents
        assert env.agent_selection not in out
        assert all(env.infos[agent]["out"] for agent in out)
        assert not any(env.terminations.values())
    assert all(env.terminations.values()) or all(env.truncations.values())
    assert all(env.terminations[agent] for agent in out)


@with_knockouts
def test_leave_when_out_dismisses_a_knocked_out_player_at_once(game):
    env, out = after_a_knockout(game, leave_when_out=True)
    for agent in out:
        assert env.agent_selection == agent
        observation, reward, terminated, truncated, info = env.last()
        assert reward < 0 and terminated and not truncated and info["out"]
        # Only the next mover has a mask, which PettingZoo's parallel converter reads now.
        masked = [other for other in env.agents if env.observe(other)["action_mask"].any()]
        assert len(masked) == 1 and masked[0] not in out
        assert not observation["action_mask"].any()
        env.step(None)
    assert env.agents == [agent for agent in env.possible_agents if agent not in out]
    assert env.last()[0]["action_mask"].any() and masked == [env.agent_selection]


@every_truncating_variant
def test_truncation_stops_everyone_and_pays_survivors_nothing(game, options):
    env = play_to_the_end(dealt(game, **options))
    assert env.view()["status"] == "truncated"
    for agent in env.possible_agents:
        assert env.truncations[agent]
        assert env.terminations[agent] == env.infos[agent]["out"]
        assert env.infos[agent]["out"] or env.rewards[agent] == 0


@both_rewards
@both_exits
@every_game
def test_a_forfeit_ends_the_game_as_the_movers_loss(game, leave_when_out, reward):
    options = {"on_illegal": "forfeit", "leave_when_out": leave_when_out, "reward": reward}
    for position in positions(dealt(game, **options, **short(game)), 4):
        if not position.last()[0]["action_mask"].any():
            continue
        env, mover = position.clone(), position.agent_selection
        env.step(np.argmin(env.last()[0]["action_mask"]))
        assert all(env.terminations.values()) and not any(env.truncations.values())
        assert [agent for agent in env.agents if env.infos[agent]["forfeit"]] == [mover]
        assert env.rewards[mover] < 0
        assert env.possible_agents.index(mover) not in env.view()["winners"]
        assert f"{mover} forfeits" in env.render()
        if not position.view()["out"]:
            assert sum(earnings(env, playing(env))) == pytest.approx(0, abs=1e-9)


@with_knockouts
def test_those_already_out_gain_nothing_from_a_forfeit(game):
    env, out = after_a_knockout(game, on_illegal="forfeit")
    env.step(-1)
    assert all(env.rewards[agent] == 0 for agent in out)
    payoffs = win_payoffs(env.view(), len(env.agents))
    assert [env.last()[1] for _ in playing(env)] == pytest.approx(payoffs)
