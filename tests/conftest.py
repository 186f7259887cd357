"""Command-line flags and Hypothesis settings for the whole suite."""

import re

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.libraries.replay")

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


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests marked slow.")
    parser.addoption("--update-golden", action="store_true", help="Rewrite tests/golden/*.txt.")
    parser.addoption(
        "--require",
        default="",
        metavar="LIB,...",
        help="Fail, rather than skip, when the reason names one of these modules.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless --slow is given, as it is in CI")
    config.addinivalue_line(
        "markers", "ray: calls run_with_ray, so CI runs it in the venv with Ray"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if _is_slow(item)])
        items[:] = [item for item in items if not _is_slow(item)]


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


def _is_slow(item):
    return item.get_closest_marker("slow") is not None
