"""Records, and servers on loopback ports of their own."""

import base64
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from matrio_env.formats.records import GameRecord
from tests.support import dealt, play_to_the_end, short

MARKUP = "</script><img src=x onerror=alert(1)>"


def recorded(game, seed=1, style="heuristic", players=None, **options):
    env = play_to_the_end(dealt(game, seed, **(options or short(game))), style)
    return GameRecord.of(env, players)


def frames_in(page):
    packed = re.search(r'id="frames"[^>]*>([^<]*)<', page)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def cards_in(svg):
    """The face-up playing cards of a picture."""
    faces = re.findall(r'"bold">(\w+)</text><use href="#matrio-([SDCH]|star)"', svg)
    return {rank if suit == "star" else rank + suit for rank, suit in faces}


@contextmanager
def serving(human_game, on_finish=lambda: "Saved."):
    """Yields the address of a server in this process, whose game the test can see into."""
    pytest.importorskip("starlette")
    uvicorn = pytest.importorskip("uvicorn")
    from matrio_env.viewing.server import address_of, listen, web_app

    app = web_app(human_game, on_finish)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with listen(0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield address_of(app, listener)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def web_command(folder, *arguments, browser=None):
    """Yields the address of `matrio play --web`, and then stops it as Ctrl-C would.

    `browser` is a program for it to open the page with.
    """
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    command = [sys.executable, "-m", "matrio_env", "play", *arguments, "--web"]
    with subprocess.Popen(
        command if browser else [*command, "--no-browser"],
        env={**os.environ, "BROWSER": str(browser)},
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/\S+", process.stdout.readline())[0]
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        finally:
            process.kill()
