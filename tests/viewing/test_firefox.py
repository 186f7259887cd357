"""Both pages in Debian's Firefox. It calls home when it starts, so it gets only loopback."""

import shutil
import subprocess
import sys

import pytest

from matrio_env.viewing.human_game import HumanGame
from tests.loopback import isolated
from tests.viewing.support import serving

pytestmark = pytest.mark.extra

marionette_driver = pytest.importorskip("marionette_driver")
redirect_to = pytest.importorskip("matrio_env.viewing.server").redirect_to
FIREFOX = shutil.which("firefox-esr")


def play_by_keyboard_and_watch_the_replay(browser, address, human_game):
    keys = marionette_driver.keys.Keys

    def value(expression):
        return browser.execute_script(f"return {expression}")

    def press(key):
        browser.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()

    def wait_for(expression):
        marionette_driver.Wait(browser, timeout=120).until(lambda _: value(expression))

    browser.navigate(address.partition("?")[0])
    assert not value("document.querySelector('#board')")
    with redirect_to(address) as file:
        browser.navigate(file)
        wait_for("document.body?.dataset.busy === 'false'")
    assert value("[location.href, document.cookie]") == [address, ""]
    while not human_game.is_over:
        picks = len(human_game.record().actions)
        if len(human_game.legal_names()) > 1:
            press(keys.TAB)
        chosen = value("document.activeElement.dataset.action")
        press(keys.ENTER)
        wait_for("document.body.dataset.busy === 'false'")
        assert human_game.record().actions[picks] == chosen
    lines = value("[...document.querySelectorAll('#log li')].map((item) => item.textContent)")
    assert lines == human_game.log
    assert value("document.querySelector('#prompt').textContent") == human_game.prompt

    browser.navigate(value("document.querySelector('#replay').href") + "#step=3&view=spectator")
    wait_for("document.querySelectorAll('#log li').length")
    press(keys.ARROW_RIGHT)
    assert value("document.querySelector('#step').textContent") == "4 / 32"


@pytest.mark.slow
@pytest.mark.skipif(FIREFOX is None, reason="firefox is not on the PATH")
def test_a_whole_game_and_its_replay():
    subprocess.run(isolated("firefox", sys.executable, "-m", __name__), check=True, timeout=600)


if __name__ == "__main__":
    game = HumanGame("letter_grid", seed=1)
    firefox = marionette_driver.marionette.Marionette(bin=FIREFOX, headless=True, gecko_log="-")
    try:
        firefox.start_session()
        with serving(game) as url:
            play_by_keyboard_and_watch_the_replay(firefox, url, game)
    finally:
        firefox.cleanup()
