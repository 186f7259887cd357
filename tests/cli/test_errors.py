"""Bad input to the command gets one line, and a failing status."""

import pytest

from matrio_env.cli import main
from tests.support import (
    run_python,
)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("frobnicate", "frobnicate"),
        ("evaluate", "GAME"),
        ("evaluate chess random", "Unknown game 'chess'"),
        ("evaluate matrio genius", "genius"),
        ("evaluate matrio random --against genius", "genius"),
        ("evaluate matrio random --games 0", "games"),
        ("evaluate matrio random --games many", "--games"),
        ("evaluate matrio random --seed -1", "seed"),
        (f"evaluate matrio random --seed {10**30}", "seed"),
        ("evaluate matrio random --option colour=red", "colour"),
        ("evaluate matrio random --option reward", "NAME=VALUE"),
        ("evaluate matrio random --loudly", "--loudly"),
    ],
)
def test_the_command_prints_one_line_and_fails(command, cause, capsys):
    assert main(command.split()) != 0
    printed = capsys.readouterr()
    assert printed.out == ""
    assert len(printed.err.splitlines()) == 1
    assert cause in printed.err


def test_the_command_exits_non_zero_without_a_traceback():
    result = run_python("-m", "matrio_env", "evaluate", "chess", "random")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: Unknown game") and result.stderr.count("\n") == 1


def test_an_error_is_one_write_so_that_workers_cannot_interleave_theirs(monkeypatch):
    writes = []
    monkeypatch.setattr("sys.stderr.write", writes.append)
    main(["evaluate", "matrio"])
    assert writes == ["Error: Missing argument 'POLICY'.\n"]


@pytest.mark.parametrize(
    ("command", "missing"), [("record", "GAME"), ("evaluate matrio", "POLICY")]
)
def test_a_missing_argument_is_named(command, missing, capsys):
    assert main(command.split()) == 2
    assert f"Missing argument '{missing}'" in capsys.readouterr().err


def test_help_waits_for_no_slow_library():
    code = (
        "import sys; from matrio_env.cli import main; main(['--help']);"
        "print({'pydantic', 'tabulate', 'numba'} & sys.modules.keys())"
    )
    assert run_python("-c", code).stdout.endswith("set()\n")
