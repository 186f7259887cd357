"""No signal, second run, careless --out or full disk loses a result, or passes for a success."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import pytest

from matrio_env import InputError, load_record
from matrio_env.baselines import MatchResult, Policy, PolicyError, evaluate, league
from matrio_env.baselines.arena import duplicate
from matrio_env.baselines.policies.network import pretrained_file
from matrio_env.cli import main
from matrio_env.formats.files import locked, write_whole
from matrio_env.wrappers import SingleSeatEnv
from tests.core.test_files import hold_open
from tests.evaluation import policies
from tests.fixtures import FIXTURES
from tests.support import ROOT, run_python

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
        [*command, "tests.evaluation.policies:first", *flags],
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


def leave(observation, mask):
    sys.exit(0)


class LeavesAtOnce(policies.Highest):
    def __init__(self, game, seed):
        sys.exit(0)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate letter_grid {}:leave --games=4",
        "evaluate letter_grid {}:LeavesAtOnce",
        "record letter_grid {}:leave",
        f"replay {FIXTURES / 'record_v1_matrio.json'} --out=page.html --policy={{}}:leave",
    ],
)
def test_a_policy_that_exits_has_failed(command, capsys):
    assert main(command.format(__name__).split()) == 2
    assert "called sys.exit(0)" in capsys.readouterr().err


def test_an_opponent_that_exits_has_failed():
    with pytest.raises(InputError, match=r"leave called sys\.exit"):
        SingleSeatEnv("letter_grid", leave, seat=1).reset(seed=0)
    assert evaluate("letter_grid", leave, games=4, on_failure="forfeit").forfeits == 4


def test_a_records_folder_holds_one_match():
    evaluate("letter_grid", "first", games=4, records="games")
    before = {path: path.read_bytes() for path in Path("games").iterdir()}
    with pytest.raises(InputError, match="another match's records"):
        evaluate("letter_grid", "last", games=2, records="games")
    assert before == {path: path.read_bytes() for path in Path("games").iterdir()}


def test_a_folder_is_held_against_other_processes_until_its_holder_ends(tmp_path):
    attempt = f"from matrio_env.formats.files import locked\nwith locked({str(tmp_path)!r}): pass"
    with locked(tmp_path):
        assert "Another run is using" in run_python("-c", attempt).stderr
    run_python("-c", attempt.replace("pass", "import os; os._exit(1)"))
    assert run_python("-c", attempt).returncode == 0


def test_a_second_league_in_one_folder_is_refused():
    pytest.importorskip("matplotlib")

    def intrude(*_):
        with pytest.raises(InputError, match="Another run is using out"):
            league("letter_grid", ["first", "last"], games=4, out="out")
        refused.append(1)

    refused = []
    league("letter_grid", ["first", "last"], games=4, out="out", progress=intrude)
    assert refused


def test_a_league_ends_whole_though_its_file_is_open_elsewhere(monkeypatch):
    pytest.importorskip("matplotlib")
    hold_open(monkeypatch, {"league.json"}, exclusively=False)
    result = league("letter_grid", ["first", "last"], games=4, out="out")
    assert result.load("out").table == result.table != [[None, None]] * 2


def test_training_never_shares_a_folder_or_replaces_weights():
    pytest.importorskip("torch")
    from matrio_env.baselines.training import exploit, train

    small = {"steps": 1, "envs": 8, "batch_size": 64, "eval_games": 4}

    def intrude(*_):
        for start in (train, lambda game, out, **more: exploit(game, "first", out, **more)):
            with pytest.raises(InputError, match="Another run is using run"):
                start("letter_grid", "run", resume=True, **small)
            refused.append(1)

    refused = []
    weights = train("letter_grid", "run", progress=intrude, **small)
    Path("run/checkpoint.safetensors").unlink()
    before = weights.read_bytes()
    with pytest.raises(InputError, match="holds weights"):
        train("letter_grid", "run", **small)
    assert len(refused) == 2 and weights.read_bytes() == before


@pytest.mark.parametrize(
    ("filed", "flag"), [("minutes = 900", "--steps=1"), ("steps = 1000000000", "--minutes=1e-9")]
)
def test_a_flag_replaces_the_files_budget_of_either_kind(filed, flag):
    pytest.importorskip("torch")
    Path("mine.toml").write_text(f"{filed}\nenvs = 8\nbatch_size = 64\neval_games = 4")
    assert main(["train", "letter_grid", "--config=mine.toml", flag]) == 0
    assert len(Path("runs/letter_grid/log.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize(("lines", "kept"), [("", 0), ("a1\n", 1)])
def test_an_unfinished_game_never_replaces_a_record(monkeypatch, lines, kept):
    shutil.copy(FIXTURES / "record_v1_conquest.json", "game.json")
    monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
    assert main(["play", "conquest", "--seed=1", "--hints=first", "--out=game.json"]) == 0
    assert Path("game.json").read_bytes() == (FIXTURES / "record_v1_conquest.json").read_bytes()
    beside = [load_record(path).actions[-1] for path in Path().glob("game-*.json")]
    assert beside == ["recruit a1"] * kept


@pytest.mark.parametrize(
    "command",
    [
        "evaluate matrio random --deals=deals.txt --out=./deals.txt",
        "evaluate matrio random --deals=deals.txt --out=link",
        "evaluate matrio net.safetensors,mode=argmax --out=net.safetensors",
        "evaluate matrio random --against=net.safetensors=1,random=2 --out=net.safetensors",
        "evaluate matrio random --compare=mine:act --out=mine.py",
        "evaluate matrio mine:act,weights=net.safetensors --out=net.safetensors",
        "record matrio net.safetensors --out=net.safetensors",
        "play matrio --hints=net.safetensors --out=net.safetensors",
        "replay game.html",
    ],
)
def test_no_command_writes_over_its_own_input(command, capsys):
    shutil.copy(FIXTURES / "deals.txt", "deals.txt")
    shutil.copy(FIXTURES / "typed_game.txt", "game.html")
    shutil.copy(pretrained_file("matrio"), "net.safetensors")
    Path("mine.py").write_text("act = None")
    Path("link").symlink_to("deals.txt")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 2
    assert "is an input of this command" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@on_linux
def test_a_named_pipe_stays_a_pipe_and_gets_the_result():
    os.mkfifo("pipe")
    got = []
    reader = threading.Thread(target=lambda: got.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert main(["evaluate", "letter_grid", "first", "--games=4", "--out=pipe"]) == 0
    reader.join(60)
    assert Path("pipe").is_fifo() and json.loads(got[0])["games"] == 4


@on_linux
def test_a_replaced_file_stays_private():
    Path("secret").touch(0o600)
    write_whole("secret", "new")
    assert Path("secret").stat().st_mode & 0o777 == 0o600


@on_linux
def test_a_result_is_printed_though_the_disk_is_full(capsys):
    assert main(["evaluate", "letter_grid", "first", "--games=4", "--out=/dev/full"]) == 2
    printed = capsys.readouterr()
    assert "win rate" in printed.out and "No space left" in printed.err


@on_linux
def test_a_league_is_printed_though_the_disk_is_full(capsys):
    pytest.importorskip("matplotlib")
    Path("matches.csv").symlink_to("/dev/full")
    assert main(["league", "letter_grid", "first", "last", "--games=4", "--out=."]) == 2
    printed = capsys.readouterr()
    assert "Ratings" in printed.out and "No space left" in printed.err


class Tires(Policy):
    """Plays the first action, and fails at a seat's 3,000th decision."""

    memory_size = 1

    def choose(self, turns):
        turns.memory += 1
        assert turns.memory.max() < 3000
        return turns.action_mask.argmax(axis=1)


def test_a_matchs_memory_does_not_grow_with_its_games_length():
    def peak(cycles):
        tracemalloc.start()
        result = evaluate("conquest", "first", "first", games=8, options={"max_cycles": cycles})
        assert result.truncations
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(10_000) < peak(10) + 100_000


def test_a_late_failure_has_its_whole_record_though_the_moves_went_to_disk(monkeypatch):
    monkeypatch.setattr(duplicate, "_MOVES_IN_MEMORY", 1)
    monkeypatch.setattr(Tires, "deals_at_once", 1)
    with pytest.raises(PolicyError, match="AssertionError") as raised:
        evaluate("conquest", Tires, "first", games=4, options={"max_cycles": 10_000})
    assert len(raised.value.record.actions) > 3000
    assert raised.value.record.replay().legal_actions()


def test_threads_still_step_once_the_main_thread_has_ended():
    script = """
import threading
from tests.test_clusters import rewards_with_threads
expected = rewards_with_threads()
def later():
    threading.main_thread().join()
    print(rewards_with_threads() == expected)
threading.Thread(target=later).start()
"""
    finished = run_python("-c", script)
    assert finished.stdout == "True\n", finished.stderr


@pytest.mark.parametrize(
    "command", ["record letter_grid first", f"replay {FIXTURES / 'typed_game.txt'}"]
)
def test_a_file_name_reaches_the_terminal_as_text(command, capsys):
    assert main([*command.split(), "--out=\x1b[2J.html"]) == 0
    printed = capsys.readouterr().out
    assert "\x1b" not in printed and r"\x1b[2J.html" in printed
