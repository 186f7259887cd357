"""Running tasks here, on local cores or on a Ray cluster. Results always come back in order."""

import os
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from matrio_env.core.errors import InputError, import_extra, whole_number

MAX_JOBS = 1024
_TASKS_AHEAD_PER_JOB = 32
_POLL_SECONDS = 0.5
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class WorkerPool:
    jobs: int = 1
    ray: Any = None

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], *, frees_gil: bool
    ) -> Generator[Result, None, None]:
        """Only a few tasks are under way at once, so `tasks` may be endless."""
        if self.ray:
            yield from self._on_ray(function, tasks)
        elif self.jobs == 1:
            yield from map(function, tasks)
        else:
            # joblib runs ahead of a slow reader without limit, so it gets a stretch at a time.
            waiting = iter(tasks)
            while stretch := list(islice(waiting, _TASKS_AHEAD_PER_JOB * self.jobs)):
                yield from self._on_cores(function, stretch, "threading" if frees_gil else "loky")

    def _on_cores(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], backend: str
    ) -> Iterator[Result]:
        from joblib import Parallel, delayed  # type: ignore[import-untyped]

        watch = (
            {"initializer": _exit_with_parent, "initargs": (os.getpid(),)}
            if backend == "loky"
            else {}
        )
        parallel = Parallel(
            self.jobs, backend, return_as="generator", batch_size=1, max_nbytes=None, **watch
        )
        results = parallel(delayed(function)(task) for task in tasks)
        try:
            for result in results:  # noqa: UP028  (`yield from` would close it, with the warning)
                yield result
        except pickle.PicklingError as error:
            raise _unsendable(error) from error
        except BrokenExecutor as error:
            raise InputError(f"A worker died, or could not load a policy: {error}") from error
        finally:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"\d+ tasks")
                results.close()

    def _on_ray(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        remote, pending = self.ray.remote(_run_packed), deque[Any]()
        window = 2 * max(int(self.ray.cluster_resources().get("CPU", 1)), 1)
        try:
            for task in tasks:
                pending.append(remote.remote(self._packed(function, task)))
                if len(pending) >= window:
                    yield self.ray.get(pending.popleft())
            while pending:
                yield self.ray.get(pending.popleft())
        finally:
            for reference in pending:
                self.ray.cancel(reference)

    def _packed(self, function: Callable[[Task], Result], task: Task) -> Any:
        """As bytes, since Ray would hand the task's arrays over read-only."""
        try:
            return self.ray.cloudpickle.dumps((function, task))
        except (pickle.PicklingError, TypeError) as error:
            raise _unsendable(error) from error


def _exit_with_parent(parent: int) -> None:
    """In a worker: exit once the parent has gone, even if it was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    # On Windows a process keeps its parent's id, and may have been started through a launcher.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _run_packed(packed: bytes) -> Any:
    function, task = pickle.loads(packed)
    return function(task)


def _unsendable(error: Exception) -> InputError:
    return InputError(f"A policy cannot be pickled for other processes. Use one job. ({error})")


@contextmanager
def worker_pool(jobs: int, address: str | None) -> Iterator[WorkerPool]:
    """Local jobs, or the Ray cluster at `address`. A connection that is already open is used."""
    jobs = whole_number("jobs", jobs, 1, MAX_JOBS)
    if address is None:
        yield WorkerPool(jobs)
        return
    if jobs > 1:
        raise InputError("Use either jobs or ray: a cluster decides its own number of workers.")
    ray = import_extra("ray", "ray")
    was_connected = ray.is_initialized()
    try:
        if not was_connected:
            ray.init(address=address, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address!r}: {error}") from error
    try:
        yield WorkerPool(ray=ray)
    finally:
        if not was_connected:
            ray.shutdown()
