"""The disk cache of compiled code, under races, damage, upgrades and read-only installs."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, run_python

NOTICE = "is compiling"


DEAL = """
import matrio_env
env = matrio_env.make("matrio")
env.reset(seed=0)
print(float(env.last()[0]["observation"].sum()))
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package that nothing has compiled."""
    shutil.copytree(
        ROOT / "matrio_env", tmp_path / "matrio_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def start(install, script=DEAL, **environment):
    kept = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=install, env=kept | environment, **streams
    )


def outcome(process):
    """What it printed, and whether it said that it was compiling."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return printed, NOTICE in errors


@pytest.mark.slow
def test_the_cache_survives_a_crowd_damage_and_an_upgrade(install):
    crowd = [outcome(process) for process in [start(install) for _ in range(4)]]
    (right,) = {printed for printed, _ in crowd}
    assert any(compiled for _, compiled in crowd)
    assert outcome(start(install)) == (right, False)

    files = sorted(install.rglob("*.nbc"))
    assert not [file for file in files if {"conquest", "letter_grid"} & set(file.parts)]
    for index, file in enumerate(files):
        content = file.read_bytes()
        flipped = content[:-99] + bytes([content[-99] ^ 1]) + content[-98:]
        file.write_bytes((b"", content[:200], flipped, files[0].read_bytes())[index % 4])
    assert outcome(start(install)) == (right, True)
    assert outcome(start(install)) == (right, False)

    # Only a constant changes, in a file with no compiled function of its own.
    pieces = install / "matrio_env/games/matrio/pieces.py"
    pieces.write_text(pieces.read_text().replace("HAND_SIZE = 13", "HAND_SIZE = 12 "))
    upgraded, compiled = outcome(start(install))
    assert compiled
    assert upgraded != right


@pytest.mark.slow
def test_code_compiled_across_an_upgrade_is_not_taken_for_the_new_version(install):
    upgrade = """
import matrio_env, matrio_env.games.matrio.game, pathlib
pieces = pathlib.Path("matrio_env/games/matrio/pieces.py")
pieces.write_text(pieces.read_text().replace("HAND_SIZE = 13", "HAND_SIZE = 12 "))
"""
    assert outcome(start(install, upgrade + DEAL))[0] != outcome(start(install))[0]


@pytest.mark.slow
def test_it_runs_where_nothing_can_be_written_and_there_is_no_home(install):
    # Root ignores permissions, but nobody can write below a plain file.
    for folder in [path.parent for path in install.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), f"{os.devnull}/home")
    assert outcome(start(install, **nowhere)) == (run_python("-c", DEAL).stdout, True)
    assert not list(install.rglob("*.nbc"))


@pytest.mark.slow
def test_a_warm_cache_is_read_where_nothing_can_be_written(install):
    right, _ = outcome(start(install))
    # Root ignores permissions, so the process is denied every new file instead.
    read_only = """
import os, sys
def deny(event, arguments):
    if event == "os.mkdir" or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError(30, "Read-only file system")
sys.dont_write_bytecode = True
sys.addaudithook(deny)
"""
    assert outcome(start(install, read_only + DEAL)) == (right, False)


@pytest.mark.slow
def test_a_constant_is_noticed_however_it_was_imported(install):
    encoding = install / "matrio_env/games/matrio/encoding.py"
    roundabout = "PER_POINT = __import__('matrio_env.scale', fromlist=['']).PER_POINT"
    text = encoding.read_text().replace("PER_POINT = 1 / 100", roundabout)
    assert text.count(" 1 / HAND_SIZE, offset") == 1
    encoding.write_text(text.replace(" 1 / HAND_SIZE, offset", " PER_POINT, offset"))
    results = set()
    for scale in ("1", "0.5"):
        (install / "matrio_env/scale.py").write_text(f"PER_POINT = {scale}")
        results.add(outcome(start(install))[0])
    assert len(results) == 2


def test_no_numba_newer_than_the_tested_one_is_allowed():
    import numba

    from matrio_env.compiler import dispatchers, jit

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (needed,) = (Requirement(each) for each in project["dependencies"] if "numba" in each)
    major, minor = numba.version_info.short
    assert numba.__version__ in needed.specifier and f"{major}.{minor + 1}" not in needed.specifier
    assert not jit.COMPILED or isinstance(jit.kernel(lambda: 0), dispatchers.Outer)
