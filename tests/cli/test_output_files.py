"""A command never writes over its input, or loses a result that it cannot save."""

import io
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from matrio_env import load_record
from matrio_env.baselines.network.policy import pretrained_file
from matrio_env.cli import main
from matrio_env.core.files import write_whole
from tests.arena import policies
from tests.fixtures import FIXTURES

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


@pytest.mark.extra
@on_linux
def test_a_league_is_printed_though_the_disk_is_full(capsys):
    pytest.importorskip("matplotlib")
    Path("matches.csv").symlink_to("/dev/full")
    assert main(["league", "letter_grid", "first", "last", "--games=4", "--out=."]) == 2
    printed = capsys.readouterr()
    assert "Ratings" in printed.out and "No space left" in printed.err


@pytest.mark.parametrize(
    "command", ["record letter_grid first", f"replay {FIXTURES / 'typed_game.txt'}"]
)
def test_a_file_name_reaches_the_terminal_as_text(command, capsys):
    assert main([*command.split(), "--out=\x1b[2J.html"]) == 0
    printed = capsys.readouterr().out
    assert "\x1b" not in printed and r"\x1b[2J.html" in printed


@pytest.mark.parametrize(
    "command", ["solve letter_grid_tiny --iterations=1", "evaluate letter_grid first --games=4"]
)
def test_a_result_is_saved_though_it_cannot_be_printed(command, monkeypatch):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", closed)
    with pytest.raises(ValueError, match="closed file"):
        main([*command.split(), "--json", "--out=result"])
    assert Path("result").stat().st_size
