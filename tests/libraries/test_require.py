"""`--require` keeps a library's tests from skipping unnoticed."""

import pytest

from tests.support import run_python


@pytest.mark.parametrize("lines", ["{skip}\ndef test_it(): pass", "def test_it(): {skip}"])
def test_only_a_required_library_fails_its_skip(lines, tmp_path):
    file = tmp_path / "test_it.py"
    file.write_text("import pytest\n" + lines.format(skip="pytest.importorskip('absent_rl')"))
    command = ("-m", "pytest", "-p", "tests.conftest", file, "--require")
    assert "1 skipped" in run_python(*command, "absent").stdout
    run = run_python(*command, "torch,absent_rl")
    assert run.returncode and "--require forbids this skip" in run.stdout
