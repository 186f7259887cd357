"""Both pages in Debian's Firefox. It calls home when it starts, so it gets only loopback."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from matrio_env.viewing.human_game import HumanGame
from tests.loopback import isolated
from tests.viewing.scenarios import SCENARIOS, SIZES, Window
from tests.viewing.support import serving

pytestmark = pytest.mark.extra

websockets = pytest.importorskip("websockets.sync.client")
redirect_to = pytest.importorskip("matrio_env.viewing.server").redirect_to
FIREFOX = shutil.which("firefox-esr")
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "ArrowRight": "\ue014"}


class FirefoxWindow(Window):
    """Speaks WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, socket, width, height):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.tab = {"context": self.send("browsingContext.create", type="tab")["context"]}
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", **self.tab, viewport=size)

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 0, "method": method, "params": params}))
        answer = json.loads(self.socket.recv(300))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, address):
        self.send("browsingContext.navigate", **self.tab, url=address, wait="complete")

    def value(self, expression):
        as_json = f"JSON.stringify(({expression}) ?? null)"
        found = self.send(
            "script.evaluate", expression=as_json, target=self.tab, awaitPromise=False
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", **self.tab, actions=[source])
        # Or the next click would count as part of this one.
        self.send("input.releaseActions", **self.tab)

    def click_at(self, x, y, times):
        click = [{"type": each, "button": 0} for each in ("pointerDown", "pointerUp")]
        click.append({"type": "pause", "duration": 60 * (times - 1)})
        self.perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *click * times])

    def hold(self, key, times=8):
        down = [{"type": "keyDown", "value": KEYS[key]}, {"type": "pause", "duration": 30}]
        self.perform("key", down * times)


def a_whole_game_by_keyboard_and_its_replay(window, folder):
    game = HumanGame("letter_grid", seed=1)
    with serving(game) as address:
        window.open(address.partition("?")[0])
        assert window.value("document.querySelector('#board') === null")
        with redirect_to(address) as file:
            window.open(file)
            window.wait_for("document.body?.dataset.busy === 'false'")
        assert window.value("[location.href, document.cookie]") == [address, ""]
        while not game.is_over:
            picks = len(game.record().actions)
            if len(game.legal_names()) > 1:
                window.hold("Tab", 1)
            chosen = window.value("document.activeElement.dataset.action")
            window.hold("Enter", 1)
            window.settle()
            assert game.record().actions[picks] == chosen
        assert window.value("[...log.children].map((item) => item.textContent)") == game.log
        assert window.text("#prompt") == game.prompt

        window.open(window.value("byId('replay').href") + "#step=3&view=spectator")
        window.wait_for("document.querySelector('#log .now')")
        window.hold("ArrowRight", 1)
        assert window.text("#step") == "4 / 32"


@pytest.mark.slow
@pytest.mark.skipif(FIREFOX is None, reason="firefox is not on the PATH")
@pytest.mark.parametrize("size", SIZES)
def test_in_firefox(size):
    command = isolated("firefox", sys.executable, "-m", __name__, size)
    subprocess.run(command, check=True, timeout=900)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--headless", "--profile", folder, "--remote-debugging-port", "0"]
        with subprocess.Popen([FIREFOX, *flags], stderr=subprocess.PIPE, text=True) as firefox:
            try:
                found = next(filter(None, map(re.compile(r"ws://\S+").search, firefox.stderr)))
                threading.Thread(target=firefox.stderr.read, daemon=True).start()
                with websockets.connect(found[0] + "/session", proxy=None) as socket:
                    window = FirefoxWindow(socket, *SIZES[sys.argv[1]])
                    for scenario in (a_whole_game_by_keyboard_and_its_replay, *SCENARIOS):
                        scenario(window, Path(folder))
            finally:
                firefox.terminate()
