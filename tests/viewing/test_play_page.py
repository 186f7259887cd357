"""The play page, in headless Chromium."""

import time
from pathlib import Path

import pytest

from matrio_env import load_record
from matrio_env.viewing.human_game import HumanGame
from tests.viewing.browsing import (
    CHOICES,
    PHONE,
    check_fits_a_phone,
    choose,
    chromium,
    click,
    lines,
    opened,
    settle,
)
from tests.viewing.scenarios import staged
from tests.viewing.support import MARKUP, serving, web_command

pytestmark = pytest.mark.extra

playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    with chromium(playwright) as launched:
        yield launched


def focused(page):
    return page.evaluate("document.activeElement.dataset.action ?? document.activeElement.id")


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
        verb = "win" if record.result["winners"] == [0] else "lose"
        assert page.inner_text("#prompt").startswith(f"You {verb}. The final totals are ")
        with page.expect_popup() as popup:
            page.click("#replay")
        popup.value.wait_for_selector("#log li")
        assert popup.value.input_value("#viewer") == "player_0"
        assert popup.value.locator("#viewer option").count() == 5

        choose(page, "#again")
        assert len(lines(page)) <= 4 and not page.locator("#again").is_visible()
        play_out(page)
    assert record == load_record(tmp_path / "game.json")
    (second,) = tmp_path.glob("game-*.json")
    assert load_record(second).seed != record.seed and load_record(second).replay()


def test_the_token_reaches_the_browser_in_a_private_file_and_goes_no_further(browser, tmp_path):
    program, arguments = tmp_path / "browser", tmp_path / "arguments"
    program.write_text('#!/bin/sh\nprintf %s "$*" > draft && mv draft arguments\n')
    program.chmod(0o700)
    with (
        web_command(tmp_path, "letter_grid_tiny", browser=program) as address,
        serving(HumanGame("letter_grid_tiny")) as neighbour,
        browser.new_page() as page,
    ):
        deadline = time.monotonic() + 60
        while not arguments.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        given, token = arguments.read_text(), address.partition("token=")[2]
        file = Path(given.removeprefix("file://"))
        assert token not in given and not (file.stat().st_mode | file.parent.stat().st_mode) & 0o077
        page.goto(given)
        settle(page)
        assert page.url == address
        choose(page)
        assert len(lines(page)) > 1
        with page.expect_request(neighbour) as sent:
            page.evaluate("to => { location.href = to }", neighbour)
        assert not {"referer", "cookie"} & sent.value.all_headers().keys()
        settle(page)
        assert page.goto(address.partition("?")[0]).status == 403
    assert not file.parent.exists()


def test_a_whole_game_of_letter_grid_by_keyboard(browser):
    human_game = HumanGame("letter_grid", seat=1, seed=1)
    with serving(human_game) as address, opened(browser, address) as page:
        settle(page)
        while not human_game.is_over:
            first, legal, picks = (
                focused(page),
                human_game.legal_names(),
                human_game.record().actions,
            )
            assert first in legal
            if len(legal) > 1:
                page.keyboard.press("Tab")
            chosen = focused(page)
            page.keyboard.press(("Enter", "Space")[len(picks) // 3 % 2])
            settle(page)
            assert human_game.record().actions[len(picks)] == chosen
        page.keyboard.press("Tab")
        assert focused(page) == "again"
        assert human_game.is_over and lines(page) == human_game.log
        assert page.text_content("#board").count(": scores ") == 3


def test_several_turns_of_conquest_by_the_hints(browser):
    human_game = HumanGame("conquest", "random", seat=2, seed=1, adviser="heuristic")
    with serving(human_game) as address, opened(browser, address) as page:
        settle(page)
        while human_game.view["round"] < 3:
            picks = len(human_game.record().actions)
            click(page, "#hint")
            page.wait_for_selector(".hinted")
            choose(page, ".hinted")
            if page.inner_text("#message") == "Which do you mean?":
                choose(page, "#choices button")
            assert len(human_game.record().actions) > picks
        assert lines(page) == human_game.log
        assert any(line.startswith("player_2 looks at") for line in human_game.log)


def test_a_card_can_be_put_back_and_a_wrong_click_gets_its_reason(browser):
    human_game = HumanGame("matrio", seed=1)
    first, second = human_game.legal_names()[:2]
    with serving(human_game) as address, opened(browser, address, refusals=1) as page:
        settle(page)
        assert "dot product" in page.inner_text("#rules")
        choose(page, f"#board [data-action='{first}']")
        choose(page, f".swap[data-action='{second}']")
        assert human_game.view["picked"] == second and lines(page) == human_game.log
        choose(page, "#board .barred")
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


def test_tab_leaves_the_board_and_comes_back(browser):
    with serving(HumanGame("matrio", seed=1)) as address, opened(browser, address) as page:
        settle(page)
        stops = [focused(page)]
        for _ in range(13):
            page.keyboard.press("Tab")
            stops.append(focused(page))
        assert len(set(stops)) == 14 and stops[-1] == "hint"
        page.keyboard.press("Shift+Tab")
        assert focused(page) == stops[-2]


def test_a_stale_tab_gets_no_hint_and_catches_up(browser):
    human_game = HumanGame("letter_grid", seed=1, adviser="heuristic")
    with (
        serving(human_game) as address,
        opened(browser, address, refusals=1) as stale,
        opened(browser, address) as page,
    ):
        settle(stale)
        settle(page)
        choose(page)
        stale.click("#hint")
        stale.wait_for_selector("#message.error")
        assert "earlier position" in stale.inner_text("#message")
        assert not stale.locator(".hinted").count() and "card 2 of 6" in stale.inner_text("#prompt")


def test_a_move_is_cancelled_swapped_or_undone_and_another_stack_asks_first(browser):
    agents = [{"a1": 1, "a3": 2, "h2": 1}, {"h8": 9}, {}, {}]
    human_game = staged({"agents": agents, "active": 0, "phase": "transport", "rolls": [2, 2]})
    start = human_game.view
    with serving(human_game) as address, opened(browser, address) as page:
        settle(page)
        assert not page.locator("#undo").is_visible()
        choose(page, "#board [data-action='from a1']")
        assert page.inner_text("#undo") == "Cancel this move"
        page.keyboard.press("Escape")
        settle(page)
        assert human_game.view == start

        choose(page, "#board [data-action='from a1']")
        choose(page, "#board [data-action='to a3']")
        assert human_game.view["stage"] == "destination"
        assert page.locator("#choices button").all_inner_texts() == [
            "Move to a3",
            "Start from a3 instead",
            "Go back",
        ]
        choose(page, "#choices [data-action='from a3']")
        assert human_game.view["move"]["from"] == "a3"
        choose(page, "#board [data-action='from h2']")
        choose(page, "#board [data-action='to h4']")
        assert lines(page)[-1] == "player_0 moves 1 agent from h2 to h4."
        assert page.inner_text("#undo") == "Undo"
        choose(page, "#undo")
        assert human_game.view == start and lines(page) == human_game.log


def test_zion_is_told_its_abilities_and_no_click_on_the_board_kills_an_agent(browser):
    position = {"agents": [{"a1": 3}, {}, {}, {"d4": 5}], "active": 3, "phase": "mission"}
    human_game = staged(position, seat=3)
    with serving(human_game) as address, opened(browser, address) as page:
        settle(page)
        assert "sacrifice one of your own agents" in page.inner_text("#prompt")
        assert page.locator("#rules .own").all_inner_texts()[0].startswith("Yours: Zion")
        choose(page, "#board text:text-is('5')")
        assert human_game.view["totals"][3] == 5
        choose(page, "#choices button:text('sacrifice an agent on d4')")
        assert human_game.view["totals"][3] == 4


@pytest.mark.parametrize("game", ["matrio", "letter_grid", "conquest"])
def test_a_phone_can_read_the_board_and_play_by_touch(browser, game):
    human_game = HumanGame(game, seed=1)
    with serving(human_game) as address, opened(browser, address, **PHONE) as page:
        for turn in range(8):
            settle(page)
            check_fits_a_phone(page)
            choice, picks = page.locator(CHOICES).first, len(human_game.record().actions)
            action, box = choice.get_attribute("data-action"), choice.bounding_box()
            assert min(box["width"], box["height"]) >= 34
            page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            # Any sooner, the next tap would be half of a double tap.
            page.wait_for_timeout(600)
            if page.inner_text("#message") == "Which do you mean?":
                page.tap("#choices button")
                page.wait_for_timeout(600)
            page.wait_for_function("turn => state.turn > turn", arg=turn)
            assert human_game.record().actions[picks] == action
