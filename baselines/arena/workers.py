"""Running work here, on local cores or on a Ray cluster. Results always come back in order."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from matrio_env.core.errors import InputError, import_extra, whole_number

MAX_JOBS = 1024
Task, Result = TypeVar("Task"), TypeVar("Result")


@dataclass(frozen=True)
class Workers:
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
            yield from self._on_cores(function, tasks, "threading" if frees_gil else "loky")

    def _on_cores(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], backend: str
    ) -> Iterator[Result]:
        from joblib import Parallel, delayed

        parallel = Parallel(
            self.jobs, backend, return_as="generator", batch_size=1, max_nbytes=None
        )
        results = parallel(delayed(function)(task) for task in tasks)
        try:
            for result in results:  # noqa: UP028  (`yield from` would close it, with the warning)
                yield result
        finally:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"\d+ tasks")
                results.close()

    def _on_ray(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        remote, pending = self.ray.remote(function), deque[Any]()
        window = 2 * max(int(self.ray.cluster_resources().get("CPU", 1)), 1)
        try:
            for task in tasks:
                pending.append(remote.remote(task))
                if len(pending) >= window:
                    yield self.ray.get(pending.popleft())
            while pending:
                yield self.ray.get(pending.popleft())
        finally:
            for reference in pending:
                self.ray.cancel(reference)


@contextmanager
def workers(jobs: int, address: str | None) -> Iterator[Workers]:
    """Local jobs, or the Ray cluster at `address`. A connection that is already open is used."""
    jobs = whole_number("jobs", jobs, 1, MAX_JOBS)
    if address is None:
        yield Workers(jobs)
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
        yield Workers(ray=ray)
    finally:
        if not was_connected:
            ray.shutdown()
