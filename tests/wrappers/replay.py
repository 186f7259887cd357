"""Check what a library stored, by replaying it in the AEC env."""

from collections import Counter, deque
from typing import Any, NamedTuple

import numpy as np
import pytest

import matrio_env
from matrio_env.wrappers import SingleSeatEnv
from tests.support import GAMES_WITH_KNOCKOUTS, frozen, seed_of

SEED = 7
# Short enough to be truncated, and long enough that some games have a knock-out first.
OPTIONS = {"conquest": {"max_cycles": 3}}


class Stored(NamedTuple):
    """One of a seat's transitions."""

    observation: Any
    action: int
    reward: float
    next_observation: Any
    terminated: bool


def replay(game, seed, stored, **options):
    """Play out the games of one env from `stored`, each seat's transitions in order.

    Fails at an illegal action or a wrong transition. Counts what the whole games covered.
    """
    env = matrio_env.make(game, leave_when_out=True, **options)
    queues = {agent: deque(stored.get(seat, ())) for seat, agent in enumerate(env.possible_agents)}
    seen = Counter()
    env.reset(seed=seed)
    while covered := _replay_game(env, queues):
        seen += covered
        env.reset()
    return seen


def replay_envs(game, seed, envs, **options):
    """`replay` for a dict of envs that were seeded together."""
    return sum((replay(game, seed_of(seed, env), envs[env], **options) for env in envs), Counter())


def _replay_game(env, queues):
    covered, last_picks, totals, mover = Counter(games=1), {}, Counter(), None
    for agent in env.agent_iter():
        observed, payoff, terminated, truncated, info = env.last()
        observation = frozen(observed["observation"])
        is_done = terminated or truncated
        if not is_done or agent not in last_picks:
            if not queues[agent]:
                return None
            pick = queues[agent].popleft()
            assert frozen(pick.observation) == observation
            totals[agent] += pick.reward
            if is_done:
                covered["never moved"] += 1
                last_picks[agent] = pick
        if agent in last_picks:
            assert frozen(last_picks[agent].next_observation) == observation
            assert last_picks[agent].terminated == terminated
        if is_done:
            assert totals[agent] == pytest.approx(payoff, abs=1e-5)
            covered.update({"knock-outs": info["out"], "truncations": not terminated})
            env.step(None)
        else:
            covered["repeated turns"] += agent == mover
            last_picks[agent], mover = pick, agent
            env.step(pick.action)
    covered["mixed endings"] = bool(covered["knock-outs"] and covered["truncations"])
    return covered


def assert_covers_every_ending(game, seen):
    assert seen["games"] and seen["repeated turns"]
    assert seen["knock-outs"] or game not in GAMES_WITH_KNOCKOUTS
    assert seen["mixed endings"] or game not in OPTIONS


def replay_one_seat(game, seed, stored, skipped=0, **options):
    """Play one env's transitions in the Gymnasium env, and count its whole episodes."""
    env = SingleSeatEnv(game, **options)
    observation, _ = env.reset(seed=seed)
    for _ in range(skipped):
        observation, _ = env.reset()
    episodes, total = 0, 0.0
    for pick in stored:
        assert np.array_equal(pick.observation, observation)
        observation, _, terminated, truncated, info = env.step(pick.action)
        assert np.array_equal(pick.next_observation, observation)
        assert pick.terminated == terminated
        total += pick.reward
        if terminated or truncated:
            assert total == pytest.approx(info["payoff"], abs=1e-5)
            episodes, total, observation = episodes + 1, 0.0, env.reset()[0]
    return episodes
