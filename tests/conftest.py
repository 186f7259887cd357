"""Command-line flags and Hypothesis settings for the whole suite."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.wrappers.replay")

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
    parser.addoption(
        "--require",
        default="",
        metavar="LIB,...",
        help="Fail, rather than skip, when the reason names one of these modules.",
    )
    parser.addoption(
        "--passed",
        type=Path,
        metavar="FILE",
        help="Leave out the tests that this file lists, and add those that pass to it.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless --slow is given, as it is in CI")
    config.addinivalue_line(
        "markers", "ray: calls run_with_ray, so CI runs it in the venv with Ray"
    )


def pytest_collection_modifyitems(config, items):
    file = config.getoption("--passed")
    passed = set(file.read_text("utf-8").splitlines() if file and file.exists() else ())

    def is_due(item):
        is_slow = item.get_closest_marker("slow") is not None
        return item.nodeid not in passed and (config.getoption("--slow") or not is_slow)

    config.hook.pytest_deselected(items=[item for item in items if not is_due(item)])
    items[:] = filter(is_due, items)


def pytest_terminal_summary(terminalreporter, config):
    if (file := config.getoption("--passed")) and not hasattr(config, "workerinput"):
        with file.open("a", encoding="utf-8") as lines:
            lines.writelines(f"{each.nodeid}\n" for each in terminalreporter.getreports("passed"))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


def _refuse_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if set(re.findall(r"\w+", reason)) & set(config.getoption("--require").split(",")):
            report.outcome, report.longrepr = "failed", f"--require forbids this skip. {reason}"
    return report
