"""A batch's threads, in workers and at exit."""

import multiprocessing

import pytest

import matrio_env
from tests.support import run_python


def test_threads_still_step_once_the_main_thread_has_ended():
    script = """
import threading
from tests.envs.test_threads import rewards_with_threads
expected = rewards_with_threads()
def later():
    threading.main_thread().join()
    print(rewards_with_threads() == expected)
threading.Thread(target=later).start()
"""
    finished = run_python("-c", script)
    assert finished.stdout == "True\n", finished.stderr


def rewards_with_threads():
    batch = matrio_env.make_batch("letter_grid", 16, seed=0, threads=2)
    batch.reset()
    return [batch.step(batch.random_actions()).rewards.tolist() for _ in range(32)][-1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_use_threads_after_their_parent_has(method):
    expected = rewards_with_threads()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(rewards_with_threads).get(timeout=300) == expected
