"""Files are written whole or not at all, and compiled code survives a bad cache."""

import os
import shutil
from pathlib import Path

import pytest

from matrio_env.core.files import locked, newest, read_text, replacing, write_whole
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


def hold_open(monkeypatch, names, *, exclusively=True):
    """Windows' rule. A spreadsheet holds a file exclusively, and Python's `open` does not."""

    def refusing(real):
        def call(source, target):
            if Path(target).name in names and Path(target).exists():
                raise PermissionError(13, "Access is denied")
            return real(source, target)

        return call

    monkeypatch.setattr(os, "replace", refusing(os.replace))
    if exclusively:
        monkeypatch.setattr(shutil, "copyfile", refusing(shutil.copyfile))


def test_a_job_goes_on_while_its_file_is_open_and_replaces_it_later(tmp_path, monkeypatch, caplog):
    file, names = tmp_path / "log.csv", {"log.csv"}
    hold_open(monkeypatch, names)
    with locked(tmp_path):
        for text in "abc":
            write_whole(file, text)
        assert (file.read_text(), newest(file).read_text()) == ("a", "c")
        names.clear()
        write_whole(tmp_path / "other", "")
        assert file.read_text() == "c" and newest(file) == file
        names.add("log.csv")
        write_whole(file, "d")
    assert "log.csv is open elsewhere" in caplog.text
    names.clear()
    with locked(tmp_path):
        assert file.read_text() == "d" and newest(file) == file


def test_a_result_that_cannot_replace_its_file_is_kept_beside_it(tmp_path, monkeypatch):
    hold_open(monkeypatch, {"match.json"})
    write_whole(tmp_path / "match.json", "old")
    with pytest.raises(PermissionError, match="open elsewhere") as raised:
        write_whole(tmp_path / "match.json", "new")
    (kept,) = tmp_path.glob("unsaved-*.json")
    assert kept.read_text() == "new" and kept.name in str(raised.value)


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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_text_is_read_however_an_editor_saved_it(mark, encoding, end, tmp_path):
    for text in ("", "K", "K♠\n\nZoë 🂡\n"):
        (tmp_path / "game.txt").write_text(mark + text, encoding, newline=end)
        assert read_text(tmp_path / "game.txt", 100) == text
