"""Released things stand still: seeded games, encoders, named policies and the envs' streams.

A digest in digests.json is never changed. `python -m tests.release.test_digests` adds new ones.
"""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import evaluate, load_policy
from matrio_env.baselines.network.policy import SHIPPED
from matrio_env.wrappers import ShapedRewards, SingleSeatVectorEnv
from matrio_env.wrappers.all_seats import AllSeats
from tests.support import GAMES_WITH_AGENTS

PINS = Path(__file__).with_name("digests.json")
OPTIONS = {
    "matrio": {},
    "letter_grid": {"rounds": 2},
    "conquest": {"max_cycles": 4, "factions": "pick"},
    "letter_grid_tiny": {},
    "letter_grid_small": {},
}
POLICIES = ("random", "first", "last", "heuristic", "search,simulations=24")


def some_legal(masks, step):
    """A legal action for each mask, by arithmetic that no library's generator can change."""
    wanted = (7 * step + 3 * np.arange(len(masks))) % masks.sum(axis=1)
    return (masks.cumsum(axis=1) > wanted[:, None]).argmax(axis=1)


def aec_game(game):
    env = matrio_env.make(game, reward="score", **OPTIONS[game])
    env.reset(seed=11)
    for step, agent in enumerate(env.agent_iter()):
        observed, reward, terminated, truncated, info = env.last()
        yield agent, observed, reward, terminated, truncated, info, env.state()
        if step % 9 == 0:
            yield env.view(agent), env.resample_hidden(agent, step).state()
        is_done = terminated or truncated
        env.step(None if is_done else some_legal(observed["action_mask"][None], step)[0])


def batch_games(game, encoder):
    batch = matrio_env.make_batch(game, 6, seed=range(5, 11), encoder=encoder, **OPTIONS[game])
    step = batch.reset()
    for _ in range(260):
        yield step.observation, step.action_mask, step.player, step.rewards, step.out
        yield step.terminated, step.truncated
        step = batch.step(batch.random_actions())


def feature_sums(game, encoder):
    """Rounded, since features use functions whose last bits differ between machines."""
    batch = matrio_env.make_batch(game, 6, seed=range(5, 11), encoder=encoder, **OPTIONS[game])
    batch.reset()
    totals = 0
    for _ in range(260):
        decisions = batch.decisions()
        parts = decisions.summaries, decisions.candidates, decisions.actions[:, None]
        totals += np.concatenate([part.sum(axis=0, dtype=np.float64) for part in parts])
        batch.step(batch.random_actions())
    yield np.floor(totals + 0.1234).astype(np.int64)


def policy_play(game, name):
    policy = load_policy(name, game, seed=3)
    batch = matrio_env.make_batch(game, 3, seed=range(8, 11))
    batch.reset()
    for _ in range(250):
        yield (actions := policy.act_batch(batch))
        batch.step(actions)
    env = matrio_env.make(game)
    env.reset(seed=2)
    for _ in range(30):
        yield (action := policy.act(env))
        env.step(action)
        if not env.legal_actions():
            break
    result = evaluate(game, name, "heuristic", games=8, seed=4, options=OPTIONS[game])
    yield result.win_rate, round(result.mean_score, 6), result.decisions_per_game, result.settings


def one_seat(game, **settings):
    envs = SingleSeatVectorEnv(game, 5, shaping=0.5, gamma=0.9, **settings, **OPTIONS[game])
    yield envs.reset(seed=range(6, 11))
    for step in range(200):
        observation, rewards, *rest = envs.step(some_legal(envs.action_masks(), step))
        yield observation, rewards.round(5) + 0, rest


def all_seats(game):
    seats = AllSeats(game, 4, range(7, 11), shaping=0.5, gamma=0.9, **OPTIONS[game])
    visits = seats.deal()
    for step in range(400):
        yield visits.seat, visits.observation, visits.action_mask, visits.reward.round(4) + 0
        yield visits.terminated, visits.truncated
        visits = seats.step(some_legal(visits.action_mask, step))
        if seats.over.any():
            visits = seats.deal(seats.over)


def shaped_game(game):
    env = ShapedRewards(matrio_env.make(game, **OPTIONS[game]), gamma=0.9)
    env.reset(seed=9)
    for step, _ in enumerate(env.agent_iter()):
        observed, reward, terminated, truncated, _ = env.last()
        yield round(reward, 5) + 0
        is_done = terminated or truncated
        env.step(None if is_done else some_legal(observed["action_mask"][None], step)[0])


def _cases():
    pool = {"heuristic": 2, "random": 1, "pretrained": 1}
    for game in OPTIONS:
        agents = SHIPPED if game in GAMES_WITH_AGENTS else ()
        yield f"{game} aec", partial(aec_game, game)
        for encoder in ("flat", "compact", "dict", "planes", *["history"] * (game != "conquest")):
            yield f"{game} batch {encoder}", partial(batch_games, game, encoder)
        for encoder in ("moves", "features", "actions", "candidates", "detailed"):
            yield f"{game} batch {encoder}", partial(feature_sums, game, encoder)
        for name in POLICIES + agents:
            yield f"{game} policy {name}", partial(policy_play, game, name)
        if agents:
            yield f"{game} one seat", partial(one_seat, game, opponents=pool, skip_forced=True)
        if game != "conquest":
            yield f"{game} whole moves", partial(one_seat, game, whole_moves=True)
        yield f"{game} all seats", partial(all_seats, game)
        yield f"{game} shaped", partial(shaped_game, game)


CASES = dict(_cases())


def digest_of(case):
    def plain(array):
        return str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()

    text = json.dumps(list(CASES[case]()), default=plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@pytest.mark.parametrize("case", CASES)
def test_it_is_as_released(case):
    assert digest_of(case) == json.loads(PINS.read_text())[case]


if __name__ == "__main__":
    pins = json.loads(PINS.read_text())
    pins |= {case: digest_of(case) for case in CASES if case not in pins}
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
