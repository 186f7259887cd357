"""The loops and start-up times of this package that the speed benchmark measures."""

import functools
import itertools
import os
import subprocess
import sys
import time
from dataclasses import fields

import numpy as np
from gymnasium.spaces import flatdim
from speed_timing import Loop

import matrio_env
from matrio_env.baselines import load_policy

OPENING_STEPS = 64
COPIED_AFTER = 20
RECORDED_STEPS = 416
FIRST_STEP = """
import sys, matrio_env
env = matrio_env.make(sys.argv[1])
env.reset(seed=0)
env.step(int(env.last()[0]["action_mask"].argmax()))
"""


@functools.cache
def game_length(game: str) -> float:
    """Mean decisions in a random game. A batch's games end in waves, too far apart to count."""
    batch = matrio_env.make_batch(game, 512, 0, reuse_buffers=True)
    batch.reset()
    playing, decisions = np.ones(batch.num_envs, np.bool_), 0
    while playing.any():
        decisions += int(playing.sum())
        step = batch.step(batch.random_actions())
        playing &= ~(step.terminated | step.truncated)
    return decisions / batch.num_envs


def batch_loop(game: str, num_envs: int, encoder: str) -> Loop:
    batch = matrio_env.make_batch(game, num_envs, 0, encoder=encoder)
    size, games = batch.reset().observation[0].size, num_envs / game_length(game)

    def one_step() -> tuple[int, float]:
        batch.step(batch.random_actions())
        return num_envs, games

    return Loop(one_step, size)


def opening_loop(game: str, num_envs: int, encoder: str, threads: int = 1) -> Loop:
    """The first steps after a deal, so that slow and fast batches meet the same positions."""
    batch = matrio_env.make_batch(game, num_envs, 0, threads, reuse_buffers=True, encoder=encoder)

    def opening() -> tuple[int, float]:
        batch.reset()
        for _ in range(OPENING_STEPS):
            batch.step(batch.random_actions())
        return OPENING_STEPS * num_envs, 0

    return Loop(opening)


def encoder_loops(game: str, num_envs: int, encoder: str) -> tuple[Loop, Loop]:
    """`step` alone, and `decisions` alone, along the same random games for every encoder."""
    flat = matrio_env.make_batch(game, num_envs, 0)
    flat.reset()
    picks, positions = [], []
    for step in range(RECORDED_STEPS):
        # An odd gap meets both picks of a move.
        if step % 7 == 0:
            positions.append(flat.take(None, encoder=encoder))
        picks.append(flat.random_actions())
        flat.step(picks[-1])
    batch = matrio_env.make_batch(game, num_envs, encoder=encoder, reuse_buffers=True)

    def steps() -> tuple[int, int]:
        batch.reset(seed=0)
        for actions in picks:
            batch.step(actions)
        return len(picks) * num_envs, 0

    def decisions() -> tuple[int, int]:
        return sum(len(each.decisions()) for each in positions), 0

    return Loop(steps, flatdim(batch.observation_space)), Loop(decisions)


def write_only_loop(game: str, num_envs: int, encoder: str) -> Loop:
    """The limit for a batch: one memset over as many bytes as a step returns."""
    step = matrio_env.make_batch(game, num_envs, 0, encoder=encoder).reset()
    output = np.empty(sum(getattr(step, field.name).nbytes for field in fields(step)), np.uint8)

    def one_step() -> tuple[int, int]:
        output.fill(1)
        return num_envs, 0

    return Loop(one_step)


def search_loop(simulations: int) -> Loop:
    """MatriO search with random rollouts, in every seat of whole games."""
    policy = load_policy(f"search,simulations={simulations},rollouts=random", game="matrio", seed=0)
    env = matrio_env.make("matrio")
    env.reset(seed=0)

    def one_game() -> tuple[int, int]:
        env.reset()
        searches = 0
        while legal := env.legal_actions():
            searches += len(legal) > 1
            env.step(policy.act(env) if len(legal) > 1 else legal[0])
        return searches * simulations, 1

    return Loop(one_game)


def clone_loop(game: str) -> Loop:
    """Copies of an AEC env that is some way into its game."""
    env = matrio_env.make(game)
    env.reset(seed=0)
    for _ in range(COPIED_AFTER):
        env.step(env.legal_actions()[0])

    def clones() -> tuple[int, int]:
        for _ in range(100):
            env.clone()
        return 100, 0

    return Loop(clones)


def _under_way(game: str, size: int) -> matrio_env.GameBatch:
    batch = matrio_env.make_batch(game, size, 0, autoreset=False)
    batch.reset()
    for _ in range(COPIED_AFTER):
        batch.step(batch.random_actions())
    return batch


def keys_loop(game: str, size: int) -> Loop:
    """A key for each mover's information state, as a tree search needs."""
    batch = _under_way(game, size)
    return Loop(lambda: (len(batch.information_states()), 0))


def leaves_loop(game: str, roots: int, worlds: int) -> Loop:
    """What a user's search does from Python: take, resample and step, with observations."""
    batch = _under_way(game, roots)
    rows, seeds = np.arange(roots).repeat(worlds), itertools.count()

    def leaves() -> tuple[int, int]:
        copies = batch.take(rows).resample_hidden(next(seeds))
        copies.step(copies.random_actions())
        return len(rows), 0

    return Loop(leaves)


def process_seconds(*arguments: str, cache: str) -> float:
    """The wall time of a new Python process, with its compiled code kept in `cache`."""
    started = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
    )
    if ended.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} failed:\n{ended.stderr}")
    return time.perf_counter() - started
