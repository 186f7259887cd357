"""The scenarios in headless Chromium. `test_firefox.py` runs them too."""

import pytest

from tests.viewing.browsing import chromium
from tests.viewing.scenarios import SCENARIOS, SIZES, Window

pytestmark = pytest.mark.extra

playwright = pytest.importorskip("playwright.sync_api")


class ChromiumWindow(Window):
    def __init__(self, page):
        self.page, self.open, self.value = page, page.goto, page.evaluate

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times, delay=60 * (times - 1))

    def hold(self, key):
        for _ in range(8):
            self.page.keyboard.down(key)
            self.page.wait_for_timeout(30)
        self.page.keyboard.up(key)


@pytest.fixture(scope="module")
def browser():
    with chromium(playwright) as launched:
        yield launched


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_in_chromium(browser, scenario, size, tmp_path):
    errors = []
    with browser.new_page(
        viewport=dict(zip(("width", "height"), SIZES[size], strict=True))
    ) as page:
        page.on("pageerror", lambda error: errors.append(error))
        scenario(ChromiumWindow(page), tmp_path)
    assert not errors
