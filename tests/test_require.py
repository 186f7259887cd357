"""`--require` and `--passed` keep a library's tests from being left out unnoticed."""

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


def test_a_second_run_takes_up_all_that_the_first_did_not_pass(tmp_path):
    file = tmp_path / "test_it.py"
    file.write_text(
        "import pytest\ndef test_a(): pass\ndef test_a_skip(): pytest.skip()\ndef test_b(): 1 / 0"
    )
    command = ("-m", "pytest", "-p", "tests.conftest", file, f"--passed={tmp_path / 'passed'}")
    assert "1 failed, 1 passed, 1 skipped" in run_python(*command, "-n", "1").stdout
    assert "1 failed, 1 skipped, 1 deselected" in run_python(*command).stdout
