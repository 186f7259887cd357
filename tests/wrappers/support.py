"""What the single-seat tests share."""

import gymnasium
import numpy as np

from matrio_env.baselines import Policy
from matrio_env.envs.registration import gymnasium_id
from tests.support import short

# Seat 3's last agent is about to be attacked, and may fall before it is ever asked.
AMBUSH = {
    "agents": [{"a1": 4}, {"d1": 9}, {"h8": 4}, {"d4": 1}],
    "hands": [[], [], [], []],
    "active": 1,
    "phase": "transport",
    "rolls": [3],
}
# Seat 1 is to move, and every hand is dealt.
STAGED = {"agents": [{"a1": 4}, {"d1": 9}, {"h8": 4}, {"h1": 2}], "active": 1}


def single(game, **options):
    return gymnasium.make(gymnasium_id(game), **{**short(game), **options})


def vector(game, num_envs, **options):
    return gymnasium.make_vec(gymnasium_id(game), num_envs, **{**short(game), **options})


def any_legal(masks, generator):
    return np.where(masks, generator.random(np.shape(masks)), -1).argmax(axis=-1)


def episode(env, seed=None, options=None):
    """Every step of an episode of random play. The first is the reset's, with no reward."""
    generator = np.random.default_rng(seed or 0)
    observation, info = env.reset(seed=seed, options=options)
    steps = [(observation, 0.0, False, False, info)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(any_legal(steps[-1][-1]["action_mask"], generator)))
    return steps


class Witness(Policy):
    """Plays the first legal action, and notes the seats that each call asked about."""

    def __init__(self, game):
        super().__init__(game)
        self.calls = []

    def choose(self, turns):
        self.calls.append(turns.player.tolist())
        return turns.action_mask.argmax(axis=1)

    def seats(self):
        """Those that it has played since this was last asked."""
        calls, self.calls = self.calls, []
        return {seat for call in calls for seat in call}
