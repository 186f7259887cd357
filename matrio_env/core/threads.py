"""Sharing a loop between threads. Numba's own parallelism would break users' forked workers."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

MAX_THREADS = 256
R = TypeVar("R")


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits the pool, but none of its threads."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="matrio-env")


def share_out(loop: Callable[..., R], size: int, threads: int, *arguments: Any) -> list[R]:
    """Call `loop(start, stop, *arguments)` on `threads` slices of range(size), at once."""
    if threads == 1 or size < 2:
        return [loop(0, size, *arguments)]
    threads = min(threads, size)
    cuts = [size * share // threads for share in range(threads + 1)]
    pool = _pool(os.getpid())
    others = [
        pool.submit(loop, *cuts[share : share + 2], *arguments) for share in range(1, threads)
    ]
    try:
        first = loop(0, cuts[1], *arguments)
    finally:
        wait(others)
    return [first, *(other.result() for other in others)]
