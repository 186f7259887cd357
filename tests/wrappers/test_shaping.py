"""Shaping changes a discounted return only by the potentials at its two ends."""

import numpy as np
import pytest
from pettingzoo.test import api_test
from pettingzoo.utils import wrappers

import matrio_env
from matrio_env.baselines.heuristics.values import potentials_of
from matrio_env.wrappers import ShapedRewards, WholeMoves
from tests.support import dealt, every_game, is_done, playing, short
from tests.wrappers.support import single

GAMMA, WEIGHT = 0.9, 2.0


def potential(env, seat):
    return (
        WEIGHT
        * potentials_of(matrio_env.GameBatch.from_envs([env]), np.array([0]), np.array([seat]))[0]
    )


def discounted(rewards):
    return sum(reward * GAMMA**step for step, reward in enumerate(rewards))


@every_game
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoos_api_test_passes(game):
    api_test(ShapedRewards(matrio_env.make(game, **short(game)), GAMMA), num_cycles=150)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_goes_over_whole_moves():
    api_test(ShapedRewards(WholeMoves(matrio_env.make("matrio")), GAMMA), num_cycles=60)


@every_game
@pytest.mark.parametrize("leave_when_out", [False, True])
def test_each_agents_shaping_telescopes(game, leave_when_out):
    for seed in range(4):
        plain = dealt(game, seed, leave_when_out=leave_when_out, **short(game))
        env = ShapedRewards(plain, GAMMA, WEIGHT)
        extras, first, last = {agent: [] for agent in env.agents}, {}, {}
        for _ in playing(env, seed=seed):
            agent = env.agent_selection
            extras[agent].append(env.last()[1] - plain.last()[1])
            last[agent] = potential(plain, env.possible_agents.index(agent))
            first.setdefault(agent, last[agent])
            if env.terminations[agent]:
                last[agent] = 0.0
        for agent, (before_acting, *paid) in extras.items():
            assert before_acting == 0
            assert discounted(paid) == pytest.approx(
                GAMMA ** len(paid) * last[agent] - first[agent]
            )
        assert any(map(any, extras.values()))


@every_game
def test_the_single_seat_is_shaped_like_an_agent(game):
    env = single(game, opponents="first", shaping=WEIGHT, gamma=GAMMA, seat=1)
    for seed in range(4):
        table = ShapedRewards(dealt(game, seed, **short(game)), GAMMA, WEIGHT)
        expected, actions = [], []
        for action in playing(table, "first"):
            if table.agent_selection == "player_1":
                expected.append(table.last()[1])
                actions += [] if is_done(table) else [action]
        env.reset(seed=seed)
        steps = [env.step(action) for action in actions]
        assert [step[1] for step in steps] == pytest.approx(expected[1:])
        assert any(step[1] != step[4]["payoff"] for step in steps)


def rewards_of(env, seed=1):
    env.reset(seed=seed)
    return [env.last()[1] for _ in playing(env, "first")]


def test_it_goes_over_a_wrapper_that_deals_the_next_game():
    alone = ShapedRewards(matrio_env.make("matrio"), GAMMA)
    both = ShapedRewards(wrappers.MultiEpisodeEnv(matrio_env.make("matrio"), 2), GAMMA)
    assert rewards_of(both) == rewards_of(alone) + rewards_of(alone, seed=2)


def test_a_game_that_a_wrapper_terminates_keeps_no_potential():
    plain = wrappers.TerminateIllegalWrapper(matrio_env.make("matrio"), illegal_reward=-5)
    env = ShapedRewards(plain, GAMMA, WEIGHT)
    env.reset(seed=0)
    while not (before := potential(env.unwrapped, env.possible_agents.index(env.agent_selection))):
        env.step(env.legal_actions()[0])
    mover = env.agent_selection
    env.step(env.last()[0]["action_mask"].argmin())
    assert env.rewards[mover] == pytest.approx(-5 - before)


def test_a_penalty_from_outside_is_never_hidden():
    env = wrappers.TerminateIllegalWrapper(ShapedRewards(matrio_env.make("matrio"), GAMMA), -5)
    env.reset(seed=0)
    env.step(env.last()[0]["action_mask"].argmin())
    for read in (env.last, lambda: env.rewards):
        with pytest.raises(matrio_env.InputError, match="outside a wrapper"):
            read()


def test_a_forfeit_is_shaped_like_an_illegal_action():
    one, other = (ShapedRewards(dealt("matrio", on_illegal="forfeit"), GAMMA) for _ in range(2))
    for env in (one, other):
        while not potential(env.unwrapped, 0):
            env.step(env.legal_actions()[0])
    one.forfeit()
    other.step(-1)
    assert one.rewards == other.rewards != other.unwrapped.rewards


def test_it_renders_through_the_wrappers_under_it(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    captured = wrappers.CaptureStdoutWrapper(matrio_env.make("matrio", render_mode="human"))
    env = ShapedRewards(captured, GAMMA)
    env.reset(seed=0)
    assert env.render() == captured.render() is not None


def test_only_a_learner_on_moves_is_paid_for_nearing_a_revolution():
    def potential_with(hand, encoder):
        env = matrio_env.make("conquest", encoder=encoder)
        env.reset(seed=0, options={"hands": [hand, ["2H"], ["3H"], ["4H"]]})
        return potential(env, 0) / WEIGHT

    near, scattered = ["5S", "6S", "7S", "8S"], ["5S", "6D", "7C", "8H"]
    assert potential_with(near, "flat") == potential_with(scattered, "flat")
    assert potential_with(scattered, "moves") == potential_with(scattered, "flat")
    assert potential_with(near, "moves") == pytest.approx(potential_with(near, "flat") + 0.06)
