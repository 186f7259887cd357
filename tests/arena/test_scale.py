"""Workers never change a result, and memory does not grow with the games."""

import threading
import tracemalloc

import pytest

from matrio_env import InputError, load_record
from matrio_env.baselines import PolicyError, evaluate
from matrio_env.baselines.arena.worker_pool import WorkerPool
from tests.arena import policies
from tests.policies.test_loading import save_weights
from tests.ray_loopback import run_with_ray


@pytest.mark.parametrize(
    ("game", "arguments"),
    [
        ("matrio", {"games": 2500, "compare": "first"}),
        ("letter_grid", {"games": 40_000, "options": {"inventory_size": 7}}),
        ("letter_grid", {"precision": 0.04}),
        ("conquest", {"games": 1100, "options": {"max_cycles": 1}}),
    ],
)
def test_threads_do_not_change_a_result(game, arguments):
    assert evaluate(game, "random", **arguments, jobs=2) == evaluate(game, "random", **arguments)


def test_processes_do_not_change_a_result(tmp_path):
    weights = save_weights(tmp_path / "agent.safetensors")
    arguments = {"against": lambda observation, mask: mask * 1.0, "games": 140}
    alone = evaluate("matrio", weights, **arguments)
    assert evaluate("matrio", weights, **arguments, jobs=2) == alone


def test_processes_report_the_same_failure(tmp_path):
    errors = []
    for jobs in (1, 2):
        with pytest.raises(PolicyError) as caught:
            evaluate("matrio", policies.rarely_raises, games=10_000, jobs=jobs)
        caught.value.record_path.rename(tmp_path / "failure.json")
        caught.value.record_path.parent.rmdir()
        errors.append((caught.value.result, load_record(tmp_path / "failure.json")))
    assert errors[0] == errors[1]


def test_a_policy_that_cannot_be_pickled_is_refused():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be pickled"):
        evaluate("matrio", lambda observation, mask: lock and mask * 1.0, games=4, jobs=2)


@pytest.mark.parametrize("jobs", [1, 2])
def test_memory_is_flat_as_the_games_grow_tenfold(jobs):
    def peak(games):
        tracemalloc.start()
        try:
            evaluate("letter_grid", "random", games=games, jobs=jobs)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1000)
    # Two threads may or may not have overlapped in the short run.
    assert peak(100_000) < (jobs + 0.2) * peak(10_000)


def test_workers_do_not_run_far_ahead_of_a_slow_reader():
    tasks, reached = iter(range(400)), threading.Event()

    def work(number):
        if number == 200:
            reached.set()
        return number

    results = WorkerPool(jobs=2).map(work, tasks, frees_gil=True)
    assert next(results) == 0
    assert not reached.wait(0.3)
    assert list(results) == list(range(1, 400))


@pytest.mark.ray
def test_two_ray_workers_give_the_local_result():
    run = run_with_ray("-m", "tests.arena.on_ray")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Ray agrees" in run.stdout
