"""No test that needs a library can be left out of CI unnoticed."""

import pytest

from tests.support import ROOT, run_python

SKIP = "pytest.importorskip('absent_rl')"


def outcome(tmp_path, lines, *flags):
    file = tmp_path / "test_it.py"
    file.write_text(f"import pytest\n{lines}")
    settings = "-c", ROOT / "pyproject.toml", "-p", "tests.conftest", "-p", "no:cacheprovider"
    return run_python("-m", "pytest", *settings, file, *flags).stdout


@pytest.mark.parametrize(
    "lines", [f"{SKIP}\ndef test_it(): pass", f"@pytest.mark.extra\ndef test_it(): {SKIP}"]
)
def test_a_missing_library_fails_only_where_every_extra_is_expected(lines, tmp_path):
    assert "1 skipped" in outcome(tmp_path, lines)
    assert "not with --no-skips" in outcome(tmp_path, lines, "--no-skips")


def test_a_test_that_needs_a_library_must_be_marked(tmp_path):
    assert "1 failed" in outcome(tmp_path, f"def test_it(): {SKIP}")
