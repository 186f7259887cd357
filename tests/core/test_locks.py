"""A folder is locked against other processes."""

import pytest

from matrio_env.core.files import locked
from tests.support import run_python


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_folder_is_held_against_other_processes_until_its_holder_ends(tmp_path):
    attempt = f"from matrio_env.core.files import locked\nwith locked({str(tmp_path)!r}): pass"
    with locked(tmp_path):
        assert "Another run is using" in run_python("-c", attempt).stderr
    run_python("-c", attempt.replace("pass", "import os; os._exit(1)"))
    assert run_python("-c", attempt).returncode == 0
