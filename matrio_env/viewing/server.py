"""Serving the play page on loopback, to whoever has the token in its address."""

import asyncio
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from matrio_env.core.errors import InputError
from matrio_env.viewing.handlers import Answer, Handlers, OutOfTurn, json_response
from matrio_env.viewing.human_game import HumanGame
from matrio_env.viewing.replay import page_part

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}
_FILES = {
    "/": ("play.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/common.js": ("common.js", "text/javascript"),
    "/spots.js": ("spots.js", "text/javascript"),
    "/play.js": ("play.js", "text/javascript"),
}
_NEED_NO_TOKEN = _FILES.keys() - {"/"}


def _refusal(request: Request, reason: str, status: int) -> Response:
    """In plain words for a browser that came by a link, and as JSON for the page's script."""
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(reason, status, _HEADERS)
    return json_response({"error": reason}, status)


class _Guard(BaseHTTPMiddleware):
    """Other sites and other users reach loopback too, but lack this Host, Origin or token."""

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        port, host = request.scope["server"][1], request.headers.get("host")
        if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
            return _refusal(request, "This server answers only to its own address.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal(request, "This server answers only to its own page.", 403)
        given, token = request.query_params.get("token", ""), request.app.state.token
        has_token = secrets.compare_digest(given.encode(), token.encode())
        if not has_token and request.scope["path"] not in _NEED_NO_TOKEN:
            return _refusal(
                request, "Open the whole address that matrio play printed, with its token.", 403
            )
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(length) > MAX_REQUEST_BYTES:
            return _refusal(
                request, f"A request states its length, at most {MAX_REQUEST_BYTES} bytes.", 413
            )
        response = await call_next(request)
        response.headers.update(
            {name: response.headers.get(name, _HEADERS[name]) for name in _HEADERS}
        )
        return response


def web_app(human_game: HumanGame, on_finish: Callable[[], str]) -> Starlette:
    """`on_finish` is called when the game ends, and returns a line to show."""
    handlers, lock = Handlers(human_game, on_finish), asyncio.Lock()

    def in_turn(handler: Callable[[str], Answer]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            body = (await request.body()).decode(errors="replace")
            given = body if request.method == "POST" else request.query_params.get("game", "")
            try:
                async with lock:
                    answer = await run_in_threadpool(handler, given)
                return answer if isinstance(answer, Response) else await run_in_threadpool(answer)
            except InputError as error:
                return _refusal(request, str(error), 409 if isinstance(error, OutOfTurn) else 400)

        return endpoint

    def file(request: Request) -> Response:
        name, kind = _FILES[request.url.path]
        return Response(page_part(name), media_type=kind)

    routes = [
        *(Route(path, file) for path in _FILES),
        Route("/state", in_turn(handlers.state)),
        Route("/record", in_turn(handlers.record)),
        Route("/replay", in_turn(handlers.replay)),
        Route("/frames", in_turn(handlers.frames), methods=["POST"]),
        Route("/undo", in_turn(handlers.undo), methods=["POST"]),
        Route("/again", in_turn(handlers.again), methods=["POST"]),
        Route("/move", in_turn(handlers.move), methods=["POST"]),
        Route("/hint", in_turn(handlers.hint), methods=["POST"]),
    ]
    app = Starlette(routes=routes, middleware=[Middleware(_Guard)])
    app.state.token = secrets.token_hex(24)
    return app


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


def address_of(app: Starlette, listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={app.state.token}"


@contextmanager
def redirect_to(address: str) -> Iterator[str]:
    """A private file that leads to `address`. Every user can read a browser's command line."""
    with TemporaryDirectory(prefix="matrio-", ignore_cleanup_errors=True) as folder:
        page = Path(folder, "play.html")
        page.touch(0o600)
        page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
        yield page.as_uri()


def serve(app: Starlette, port: int, on_ready: Callable[[str], None], *, browser: bool) -> None:
    """Serve until Ctrl-C, which is the way to stop and no failure."""
    with listen(port) as listener, suppress(KeyboardInterrupt):
        address = address_of(app, listener)
        on_ready(address)
        with redirect_to(address) if browser else nullcontext() as file:
            if file:
                threading.Thread(target=webbrowser.open, args=[file], daemon=True).start()
            uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
