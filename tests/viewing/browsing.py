"""Driving the pages in headless Chromium."""

import re
import shutil
from contextlib import contextmanager

import pytest

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
CHOICES = ".target:visible, #choices button"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
# The size on screen of each text that a pane shows, and of the page's own.
TEXT_SIZES = """() => {
  const texts = [...document.querySelectorAll("#picture text")].filter((text) => text.textContent);
  const inPanes = [...byId("panes").children].flatMap((pane) => {
    const box = pane.viewBox.baseVal, scale = pane.getBoundingClientRect().width / box.width;
    return texts.filter((text) => {
      const [x, y] = [text.getAttribute("x") - box.x, text.getAttribute("y") - box.y];
      return x > 0 && x < box.width && y > 0 && y < box.height;
    }).map((text) => text.getAttribute("font-size") * scale);
  });
  const own = [...document.querySelectorAll("p, li, button, h2")];
  const sizes = own.map((each) => parseFloat(getComputedStyle(each).fontSize));
  return [inPanes.length / texts.length, ...inPanes, ...sizes];
}"""


@contextmanager
def chromium(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def opened(browser, address, refusals=0, **device):
    """A page that must ask for nothing elsewhere, and log no error but for refused moves."""
    page, requests, errors = browser.new_page(**device), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(address)
    yield page
    page.close()
    own = re.split("[?#]", address)[0]
    assert requests and all(url.startswith((own, "data:")) for url in requests)
    assert len(errors) == refusals and all("status of 4" in error for error in errors), errors


def settle(page):
    """Skip the others' moves, and wait for the next decision."""
    page.wait_for_selector("body[data-busy]")
    if page.locator("#skip").is_visible():
        page.locator("#skip").dispatch_event("click")
    page.wait_for_selector("body[data-busy=false]")


def click(page, selector, **how):
    """With the mouse, so that whatever lies on top gets the click."""
    box = page.locator(selector).first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, **how)


def choose(page, selector=CHOICES):
    click(page, selector)
    settle(page)


def lines(page):
    return page.locator("#log li").all_text_contents()


def check_fits_a_phone(page):
    share_shown, *sizes = page.evaluate(TEXT_SIZES)
    assert share_shown > 0.9 and min(sizes) >= 10
    assert page.evaluate("document.documentElement.scrollWidth") == 390
