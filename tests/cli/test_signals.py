"""A signal ends a command and its workers, and what was finished is saved."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from matrio_env.baselines import MatchResult
from matrio_env.cli import main
from tests.support import ROOT

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@on_linux
@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_workers_end_with_their_parent_and_sigterm_saves_the_match(stop):
    flags = ["--games=100000000", "--jobs=2", "--out=match.json", "--records=games"]
    command = [sys.executable, "-m", "matrio_env", "evaluate", "letter_grid"]
    with subprocess.Popen(
        [*command, "tests.arena.policies:first", *flags],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_for(lambda: process.poll() or Path("games/deal000100-seat0.json").exists())
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        workers = [child for task in tasks for child in (task / "children").read_text().split()]
        process.send_signal(stop)
        assert len(workers) >= 2
        wait_for(lambda: not any(map(is_alive, workers)))
        printed, errors = process.communicate()
    assert process.returncode != 0
    if stop == signal.SIGTERM:
        assert f"{MatchResult.load('match.json').games} games" in printed
        assert "Traceback" not in errors


def test_a_command_gives_the_signal_handler_back():
    assert main(["list"]) == 0
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
