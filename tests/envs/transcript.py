"""Games for two processes to compare: `python -m tests.envs.transcript FILE STEPS`."""

import pickle
import sys
from itertools import islice
from pathlib import Path

import matrio_env
from matrio_env.games import find_game
from tests.support import STYLES, VARIANTS, audit, dealt, playing


def transcript(steps):
    """Yields (what must be equal, what may differ by rounding), along many games."""
    for game, options in VARIANTS:
        encoder = "history" if find_game(game).history else "flat"
        for seed, (style, reward) in enumerate(zip(STYLES, ("win", "score"), strict=True)):
            env = dealt(game, 2**64 - 1 - seed, encoder=encoder, reward=reward, **options)
            for index, action in enumerate(islice(playing(env, style), steps)):
                label = (game, options, style, index, env.agent_selection, action)
                yield (label, env.legal_actions()), list(env.rewards.values())
                if index % 7 == 0 or action is None:
                    agent = env.agents[index % len(env.agents)]
                    other = env.resample_hidden(agent, index)
                    audit(other)
                    yield (label, env.view(), other.view()), env.last()[0]["observation"]

        batch = matrio_env.make_batch(game, 2, seed=0, threads=2, on_illegal="forfeit", **options)
        batch.reset()
        for index in range(steps // 10):
            actions = batch.random_actions()
            step = batch.step([actions[0], -1 if index == 5 else actions[1]])
            yield (game, index, step.action_mask.tolist(), step.rewards.tolist()), step.observation


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(list(transcript(int(sys.argv[2])))))
