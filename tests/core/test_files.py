"""Files are written whole or not at all, and compiled code survives a bad cache."""

import pytest

from matrio_env.formats.files import replacing, write_whole
from tests.support import run_python

ROLL = "from matrio_env.core.chance import *; print(new_generators(seed_range(0, 2)))"


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    file = tmp_path / "weights"
    write_whole(file, "old")
    with pytest.raises(KeyboardInterrupt), replacing(file) as draft:
        draft.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_write_error_names_the_file_asked_for(tmp_path):
    file = tmp_path / "missing" / "weights"
    with pytest.raises(FileNotFoundError) as raised:
        write_whole(file, b"")
    assert raised.value.filename == str(file)


def test_code_is_compiled_once_with_a_notice_and_again_if_its_cache_is_damaged(tmp_path):
    def roll():
        result = run_python("-c", ROLL, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="0")
        assert result.returncode == 0, result.stderr
        return result.stdout, "is compiling" in result.stderr

    numbers, compiled = roll()
    assert compiled
    assert roll() == (numbers, False)
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:-100])
    assert roll() == (numbers, True)
