"""Command-line flags and Hypothesis settings for the whole suite."""

import re
import sys

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.wrappers.replay")

_MISSING = re.compile("could not import|is not on the PATH")

# A first example may have to wait for the compiler, so nothing here is timed.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=10,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_torch_thread():
    torch = sys.modules.get("torch")
    before = torch and torch.get_num_threads()
    if torch:
        torch.set_num_threads(1)
    yield
    if torch:
        torch.set_num_threads(before)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests marked slow.")
    parser.addoption("--update-golden", action="store_true", help="Rewrite tests/golden/*.txt.")
    parser.addoption("--no-skips", action="store_true", help="Fail if an extra is missing.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _checked_skip((yield), may_skip=not collector.config.getoption("--no-skips"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI runs the tests marked `extra` with every library, so only they may skip without one."""
    is_marked = any(map(item.get_closest_marker, ("extra", "slow", "ray")))
    return _checked_skip((yield), may_skip=is_marked and not item.config.getoption("--no-skips"))


def _checked_skip(report, *, may_skip):
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and not may_skip and _MISSING.search(reason := report.longrepr[2]):
        report.outcome = "failed"
        report.longrepr = f"Only a test marked extra may skip so, and not with --no-skips. {reason}"
    return report
