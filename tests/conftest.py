"""Command-line flags and Hypothesis settings for the whole suite."""

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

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


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless --slow is given, as it is in CI")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if _is_slow(item)])
        items[:] = [item for item in items if not _is_slow(item)]


def _is_slow(item):
    return item.get_closest_marker("slow") is not None
