"""Play each game for a very long time, checking every step. Exits non-zero on a violation.

Run: python benchmarks/soak.py [GAME...] [--steps N] [--checked-share SHARE]
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import time

import numpy as np

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine, verbs
from matrio_env.core.state import RUNNING, count_legal, is_legal
from matrio_env.games import find_game

ENVS = 128
STYLES = ("random", "heuristic", "first", "last")
STEPS_BETWEEN_REDRAWS = 16
MOST_STEPS_IN_A_GAME = 200_000
MOST_GROWTH_MB = 8
# The first is the default. Between them, they give every option each kind of value.
OPTIONS: dict[str, list[dict[str, object]]] = {
    "matrio": [{}, {"lead_two_of_clubs": True, "reward": "score"}],
    "letter_grid": [
        {},
        {"rounds": 40, "inventory_size": 64, "first": "challenger"},
        {"rounds": 9, "inventory_size": 6, "first": "challenged", "reward": "score"},
    ],
    "letter_grid_tiny": [{}, {"reward": "score"}],
    "letter_grid_small": [{}, {"reward": "score"}],
    "conquest": [
        {},
        {"factions": "pick", "architect_plans_ahead": True, "max_cycles": 300},
        {"factions": "random", "max_cycles": 4, "reward": "score"},
        {"factions": "zion,merovingian,smith,architect"},
    ],
}


@kernel
def check_steps(
    states: np.ndarray, actions: np.ndarray, scratch: np.ndarray, seen: np.ndarray, seed: int
) -> None:
    """Try each action on a copy. With a `seed`, redraw what one seat cannot see too."""
    after = scratch[0]
    for env in range(len(states)):
        assert is_legal(states[env], actions[env]), "a policy played illegally"
        scratch[0] = states[env]
        engine.advance(after, actions[env])
        verbs.audit(after)
        assert (count_legal(after) > 0) == (after.status == RUNNING), "a dead end"
        paid = 0.0
        for seat in range(after.players):
            paid += engine.payoff(after, seat)
        is_cut_short = after.winners == 0 and not after.pays_score
        assert after.status == RUNNING or is_cut_short or abs(paid) < 1e-9, "not zero-sum"
        if seed:
            seat = env % after.players
            verbs.observe(after, seat, seen[0])
            engine.redraw_hidden(after, seat, np.uint64(seed))
            verbs.audit(after)
            assert (count_legal(after) > 0) == (after.status == RUNNING), "a redrawn dead end"
            verbs.observe(after, seat, seen[1])
            for index in range(seen.shape[1]):
                assert seen[0, index] == seen[1, index], "an observation shows something hidden"


def run(game: str, options: dict[str, object], style: str, steps: int, taken: np.ndarray) -> int:
    """Returns the games that ended, and marks the actions `taken`."""
    batch = matrio_env.make_batch(game, ENVS, 0, reuse_buffers=True, **options)
    policy, space = load_policy(style, game, 0), batch.observation_space
    batch.reset()
    scratch, seen = batch.raw_states([0]), np.empty((2, *space.shape), np.float32)
    ages, games = np.zeros(ENVS, np.int64), 0
    for number in range(-(-steps // ENVS)):
        actions = policy.act_batch(batch)
        batch.apply(
            check_steps, actions, scratch, seen, number * (number % STEPS_BETWEEN_REDRAWS == 0)
        )
        step = batch.step(actions)
        lowest, highest = step.observation.min(axis=0), step.observation.max(axis=0)
        if not ((space.low <= lowest) & (highest <= space.high)).all():
            raise AssertionError("an observation is out of bounds")
        ended = step.terminated | step.truncated
        taken[actions], ages, games = True, (ages + 1) * ~ended, games + int(ended.sum())
        if ages.max() > MOST_STEPS_IN_A_GAME:
            raise AssertionError("a game does not end")
    return games


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (
        20 - 10 * (sys.platform == "linux")
    )


def soak(game: str, steps: int) -> None:
    rules, variants = find_game(game), OPTIONS.get(game, [{}])
    if unvaried := {option.name for option in rules.options}.difference(*variants):
        raise AssertionError(f"OPTIONS does not vary {unvaried}")
    runs, taken = list(itertools.product(variants, STYLES)), np.zeros(len(rules.actions), np.bool_)
    for options, style in runs:
        run(game, options, style, 2 * ENVS, taken)
    memory, started = peak_megabytes(), time.process_time()
    games = sum(run(game, options, style, steps // len(runs), taken) for options, style in runs)
    growth = peak_megabytes() - memory
    unused = [name for name, block in rules.actions.ranges.items() if not taken[block].any()]
    print(
        f"{game}: {steps:,} steps{' with bounds checks' * ('NUMBA_BOUNDSCHECK' in os.environ)}, "
        f"{games:,} games, {taken.sum()} of {len(taken)} actions taken, "
        f"peak memory up {growth:.1f} MB, {time.process_time() - started:.0f} s",
        flush=True,
    )
    if unused or growth > MOST_GROWTH_MB:
        raise AssertionError(f"action blocks never taken: {unused}" if unused else "memory grew")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=matrio_env.game_names())
    parser.add_argument("--steps", type=int, default=100_000_000, help="for each game")
    parser.add_argument(
        "--checked-share", type=float, default=0.05, help="how much more to run with bounds checks"
    )
    arguments = parser.parse_args()
    for game in arguments.games:
        soak(game, arguments.steps)
    if checked := round(arguments.steps * arguments.checked_share):
        again = [__file__, *arguments.games, f"--steps={checked}", "--checked-share=0"]
        environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
        sys.exit(subprocess.run([sys.executable, *again], env=environment, check=False).returncode)


if __name__ == "__main__":
    main()
