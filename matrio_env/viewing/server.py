"""Playing in the browser. The server knows the game; the page gets only the person's pictures."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from matrio_env.baselines.policies.network import has_pretrained
from matrio_env.core.errors import InputError
from matrio_env.core.scene import Scene
from matrio_env.drawing.art import COLOURS
from matrio_env.drawing.pictures import Picture, panes_of, scene_of
from matrio_env.formats.documents import as_json, entry, parse_json
from matrio_env.viewing.human_game import Event, HumanGame
from matrio_env.viewing.replay import page_of, page_part

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 1024
_MOST_FRAMES = 120
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The replay is one file, whose own policy lets its script run and fetch nothing.
_REPLAY_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'"}
_FILES = {
    "/": ("play.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/common.js": ("common.js", "text/javascript"),
    "/play.js": ("play.js", "text/javascript"),
}


def _json(content: object, status: int = 200) -> Response:
    return Response(as_json(content), status, media_type="application/json")


def _refusal(reason: str, status: int) -> Response:
    return _json({"error": reason}, status)


class _Guard(BaseHTTPMiddleware):
    """Other sites' pages can reach loopback too, but not with this Host and Origin."""

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        port, host = request.scope["server"][1], request.headers.get("host")
        if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
            return _refusal("This server answers only to its own address.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal("This server answers only to its own page.", 403)
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(length) > MAX_REQUEST_BYTES:
            return _refusal(f"A request states its length, at most {MAX_REQUEST_BYTES} bytes.", 413)
        response = await call_next(request)
        response.headers.update(
            {name: response.headers.get(name, _HEADERS[name]) for name in _HEADERS}
        )
        return response


class _OutOfTurn(InputError):
    """A request that would be in order at another point of the game."""


class _Table:
    def __init__(self, human_game: HumanGame, on_finish: Callable[[], str]) -> None:
        self._human_game, self._on_finish = human_game, on_finish
        self._turn = 0  # a move must name it, so a stale or repeated click plays nothing
        self._news = self._finish()

    def _finish(self) -> str:
        try:
            return self._on_finish() if self._human_game.is_over else ""
        except OSError as error:
            return f"The game could not be saved: {error.strerror}. Download the record instead."

    def _targets(self, scene: Scene, swaps: list[str]) -> list[list[Any]]:
        """Where to click. The first picks of a half-made move stay, to be swapped for."""
        human_game, targets = self._human_game, list(scene.targets)
        if swaps:
            start = human_game.move_start()
            earlier = scene_of(human_game.game, start.view(start.agent_selection)).targets
            targets += [pair for pair in earlier if pair[0] in swaps and pair not in targets]
        return [[name, *at[:4]] for name, at in targets]

    def _state(self, events: list[Event]) -> dict[str, Any]:
        human_game, game = self._human_game, self._human_game.game
        scene, (own_rules, rules) = scene_of(game, human_game.view), human_game.rules
        legal, swaps = human_game.legal_names(), human_game.swaps()
        return {
            "title": game.title,
            "rules": rules,
            "own_rules": own_rules,
            "players": human_game.names,
            "colours": COLOURS,
            "turn": self._turn,
            "frames": [
                Picture(scene_of(game, each.view)).to_svg() for each in events[-_MOST_FRAMES:]
            ],
            "picture": Picture(scene).to_svg(),
            "panes": panes_of(scene),
            "log": human_game.log,
            "prompt": human_game.prompt,
            "legal": legal,
            "wordings": dict(zip(legal + swaps, human_game.wordings(legal + swaps), strict=True)),
            "targets": self._targets(scene, swaps),
            "swaps": swaps,
            "mid_move": human_game.is_mid_move,
            "has_moved": human_game.has_moved,
            "over": human_game.is_over,
            "news": self._news,
        }

    def _asked(self, body: str) -> Any:
        asked = parse_json(body, "The request")
        if entry(asked, "turn", int) != self._turn:
            raise _OutOfTurn("That click was for an earlier position.")
        return asked

    def _changed(self, events: list[Event]) -> Response:
        self._turn += 1
        self._news = self._finish()
        return _json(self._state(events))

    def _require_end(self) -> None:
        if not self._human_game.is_over:
            raise _OutOfTurn("That shows hidden cards, so it waits for the end.")

    def state(self, body: str) -> Response:
        return _json(self._state([] if self._turn else self._human_game.opening))

    def move(self, body: str) -> Response:
        return self._changed(self._human_game.pick(entry(self._asked(body), "action", str)))

    def undo(self, body: str) -> Response:
        self._asked(body)
        if self._human_game.is_over:
            raise _OutOfTurn("The game is over, and its cards have been shown.")
        self._human_game.undo_move()
        return self._changed([])

    def again(self, body: str) -> Response:
        self._asked(body)
        if not self._human_game.is_over:
            raise _OutOfTurn("This game is not over yet.")
        self._human_game.restart()
        return self._changed(self._human_game.opening)

    def hint(self, body: str) -> Response:
        # A request that names no turn asks about the position at hand.
        if body not in ("", "{}"):
            self._asked(body)
        return _json(self._human_game.hint())

    def record(self, body: str) -> Response:
        self._require_end()
        return _json(self._human_game.record().to_dict())

    def replay(self, body: str) -> Response:
        self._require_end()
        record = self._human_game.record()
        policy = "expert" if has_pretrained(record.game, "expert") else None
        page = page_of(record, policy, self._human_game.seat)
        return Response(page, headers=_REPLAY_HEADERS, media_type="text/html")


def web_app(human_game: HumanGame, on_finish: Callable[[], str]) -> Starlette:
    """`on_finish` is called when the game ends, and returns a line to show."""
    table, lock = _Table(human_game, on_finish), asyncio.Lock()

    def in_turn(handler: Callable[[str], Response]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            body = (await request.body()).decode(errors="replace")
            async with lock:
                try:
                    return await run_in_threadpool(handler, body)
                except InputError as error:
                    return _refusal(str(error), 409 if isinstance(error, _OutOfTurn) else 400)

        return endpoint

    def file(request: Request) -> Response:
        name, kind = _FILES[request.url.path]
        return Response(page_part(name), media_type=kind)

    routes = [
        *(Route(path, file) for path in _FILES),
        Route("/state", in_turn(table.state)),
        Route("/record", in_turn(table.record)),
        Route("/replay", in_turn(table.replay)),
        Route("/undo", in_turn(table.undo), methods=["POST"]),
        Route("/again", in_turn(table.again), methods=["POST"]),
        Route("/move", in_turn(table.move), methods=["POST"]),
        Route("/hint", in_turn(table.hint), methods=["POST"]),
    ]
    return Starlette(routes=routes, middleware=[Middleware(_Guard)])


def listen(port: int) -> socket.socket:
    """On loopback. With port 0, the system chooses one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        ) from None
    # Otherwise each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: Starlette, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until Ctrl-C, which is the way to stop and no failure."""
    with listen(port) as listener, suppress(KeyboardInterrupt):
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
