"""The play page and the replay page, in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest

from matrio_env import load_record
from matrio_env.viewing import save_replay
from matrio_env.viewing.human_game import HumanGame
from tests.viewing.support import MARKUP, cards_in, recorded, serving, web_command

playwright = pytest.importorskip("playwright.sync_api")

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
CHOICES = ".target, #choices button"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def opened(browser, address, refusals=0):
    """A page that must ask for nothing elsewhere, and log no error but for refused moves."""
    page, requests, errors = browser.new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(address)
    yield page
    page.close()
    assert requests and all(url.startswith((address, "data:")) for url in requests)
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


def play_out(page):
    settle(page)
    while page.locator(CHOICES).count():
        choose(page)
    assert "Game over" in lines(page)[-1]


def test_a_whole_game_of_matrio_through_the_command(browser, tmp_path):
    flags = ("--seed", "1", "--against", f"heuristic,name={MARKUP}", "--out", "game.json")
    with web_command(tmp_path, "matrio", *flags) as address, opened(browser, address) as page:
        play_out(page)
        assert page.inner_text("#message") == "The game is saved in game.json"
        assert page.inner_text("#players").count(MARKUP) == 3
        assert not page.locator("img").count()
        with page.expect_download() as download:
            page.click("#record")
        record = load_record(download.value.path())
    assert record == load_record(tmp_path / "game.json")
    assert record.result["status"] == "finished"


def test_a_whole_game_of_letter_grid(browser):
    human_game = HumanGame("letter_grid", seat=1, seed=1)
    with serving(human_game) as address, opened(browser, address) as page:
        play_out(page)
        assert human_game.is_over and lines(page) == human_game.log
        assert page.text_content("#board").count(": scores ") == 3


def test_several_turns_of_conquest_by_the_hints(browser):
    human_game = HumanGame("conquest", ["random"], seat=2, seed=1, adviser="heuristic")
    with serving(human_game) as address, opened(browser, address) as page:
        settle(page)
        while human_game.view["round"] < 3:
            click(page, "#hint")
            page.wait_for_selector(".hinted")
            choose(page, ".hinted")
        assert lines(page) == human_game.log
        assert any(line.startswith("player_2 looks at") for line in human_game.log)


def test_a_card_can_be_put_back_and_a_wrong_click_gets_its_reason(browser):
    human_game = HumanGame("matrio", seed=1)
    first, second = human_game.legal_names()[:2]
    with serving(human_game) as address, opened(browser, address, refusals=1) as page:
        settle(page)
        assert "dot product" in page.inner_text("#rules")
        choose(page, f"[data-action='{first}']")
        choose(page, f".swap[data-action='{second}']")
        assert human_game.view["picked"] == second and lines(page) == human_game.log
        choose(page, ".barred")
        assert "is not allowed" in page.inner_text("#message")

        board = page.inner_html("#board")
        page.reload()
        settle(page)
        assert page.inner_html("#board") == board

        known = len(human_game.log)
        click(page, ".target")
        for count in range(known + 1, known + 4):
            page.wait_for_function("n => byId('log').children.length === n", arg=count)
        settle(page)
        assert lines(page) == human_game.log


def test_a_double_click_or_a_stale_tab_plays_no_second_move(browser):
    human_game = HumanGame("letter_grid", seed=1)
    with (
        serving(human_game) as address,
        opened(browser, address, refusals=1) as stale,
        opened(browser, address) as page,
    ):
        settle(stale)
        settle(page)
        click(page, ".target", click_count=2, delay=150)
        settle(page)
        choose(stale)
        assert "earlier position" in stale.inner_text("#message")
        assert len(human_game.record().actions) == 1 and lines(stale) == human_game.log


def test_stepping_through_a_replay(browser, tmp_path):
    record = recorded("matrio", players=[MARKUP, "b", "c", "d"])
    save_replay(record, tmp_path / "game.html", "pretrained")
    pictures = [
        {agent: cards_in(env.picture(agent).to_svg()) for agent in (None, *env.possible_agents)}
        for env in record.steps()
    ]
    last, starter = len(record.actions), next(record.steps()).agent_selection
    with opened(browser, (tmp_path / "game.html").as_uri()) as page:

        def check(step, agent=None):
            assert page.inner_text("#step") == f"{step} / {last}"
            assert cards_in(page.inner_html("#layers")) == pictures[step][agent]

        page.wait_for_selector("#log li")
        check(0)
        assert MARKUP in page.inner_text("#players") and not page.locator("img").count()
        assert page.locator("#opinion li").count() and "Value" in page.inner_text("#value")
        for key, step in [
            *(("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("PageDown", 6)),
            *(("End", last), ("ArrowRight", last), ("Home", 0), ("ArrowLeft", 0)),
        ]:
            page.keyboard.press(key)
            check(step)

        other = next(agent for agent in pictures[0] if agent not in (None, starter))
        page.select_option("#viewer", other)
        check(0, other)
        assert not page.locator("#opinion li").count() and not page.inner_text("#value")
        page.keyboard.press("ArrowRight")
        check(2, other)
        assert f"plays {record.actions[0]} on {record.actions[1]}" in page.inner_text("#log .now")

        page.select_option("#viewer", "player_3")
        page.keyboard.press("v")
        page.locator("#scrub").fill("40")
        check(40)
        page.click("#log [data-step='38']")
        check(38)
        page.locator("#scrub").fill(str(last - 1))
        page.keyboard.press("Space")
        page.wait_for_selector(f"#log .now[data-step='{last}']")
        assert page.inner_text("#run") == "Play"
        scores = page.locator("#players b").all_text_contents()
        assert scores == list(map(str, record.result["scores"]))
