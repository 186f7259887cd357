"""Sharing a loop between threads. Numba's own parallelism would break users' forked workers."""

import functools
import os
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

MAX_THREADS = 256
R = TypeVar("R")


@functools.cache
def _pool(process: int) -> futures.Executor:
    """One pool per process: a forked child inherits the pool, but none of its threads."""
    return futures.ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="matrio-env")


def parallel_for(loop: Callable[..., R], size: int, threads: int, *arguments: Any) -> list[R]:
    """Call `loop(start, stop, *arguments)` on `threads` slices of range(size), at once."""
    if threads == 1 or size < 2:
        return [loop(0, size, *arguments)]
    threads = min(threads, size)
    cuts = [size * share // threads for share in range(threads + 1)]
    slices, others = list(pairwise(cuts)), []
    # Once the main thread has ended, Python's pools take no work, and this thread does it all.
    with suppress(RuntimeError):
        while len(slices) > 1:
            others.append(_pool(os.getpid()).submit(loop, *slices[-1], *arguments))
            slices.pop()
    try:
        own = [loop(*each, *arguments) for each in slices]
    finally:
        futures.wait(others)
    return [*own, *(other.result() for other in reversed(others))]
