"""Timing loops on a set number of cores."""

import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

Work = Callable[[], tuple[int, float]]
"""Does a little work, and returns the (decisions, whole games) that it got through."""

CAN_PIN = hasattr(os, "sched_setaffinity")
CORES = sorted(os.sched_getaffinity(0)) if CAN_PIN else list(range(os.cpu_count() or 1))


@dataclass(frozen=True)
class Loop:
    work: Work
    observation_size: int | None = None


@dataclass(frozen=True)
class Rate:
    decisions: float
    games: float


@dataclass(frozen=True)
class Timer:
    seconds: float
    repeats: int

    def rates(self, *loops: Loop) -> list[Rate]:
        """Per second, the median of each loop's windows. They take turns, so drift hits all."""
        for loop in loops:
            loop.work()
        windows = [[self._window(loop.work) for loop in loops] for _ in range(self.repeats)]
        return [_median(own) for own in zip(*windows, strict=True)]

    def _window(self, work: Work) -> Rate:
        decisions, games = 0, 0.0
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < self.seconds or not decisions:
            made, finished = work()
            decisions += made
            games += finished
        return Rate(decisions / elapsed, games / elapsed)


def _median(windows: tuple[Rate, ...]) -> Rate:
    # Not the best window, which would be the cheapest stretch of a long game.
    decisions = statistics.median(window.decisions for window in windows)
    games = sum(window.games for window in windows)
    return Rate(decisions, decisions * games / sum(window.decisions for window in windows))


@contextmanager
def on_cores(number: int) -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts, where the system can."""
    if CAN_PIN:
        os.sched_setaffinity(0, CORES[:number])
    try:
        yield
    finally:
        if CAN_PIN:
            os.sched_setaffinity(0, CORES)


def aec_loop(env: Any) -> Loop:
    """The plain PettingZoo loop, the same for our games and theirs."""
    rng = random.Random(0)
    env.reset(seed=0)

    def one_game() -> tuple[int, int]:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(int(legal[rng.randrange(len(legal))]))
                decisions += 1
        return decisions, 1

    return Loop(one_game, np.size(env.last()[0]["observation"]))
