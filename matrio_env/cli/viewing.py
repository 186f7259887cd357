"""`matrio replay` and `matrio play`."""

import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from matrio_env.cli import common
from matrio_env.core.errors import import_extra


def replay(
    file: Annotated[Path, typer.Argument(help="A game record, or a typed MatriO game.")],
    out: Annotated[
        Path | None, typer.Option(help="A .html page or a .gif.", show_default="FILE as .html")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help="Show this policy's opinion of each pick.")
    ] = None,
    seat: Annotated[
        int | None,
        typer.Option(help="Hold only what this seat saw.", show_default="a spectator's view"),
    ] = None,
) -> None:
    """Turn a game record into a page to step through, or a GIF."""
    from matrio_env import load_record
    from matrio_env.viewing import save_replay

    record = load_record(file)
    out = out or file.with_suffix(".html")
    common.check_out(out, policy, reads=file)
    with common.progress_bar("Drawing") as progress:
        save_replay(record, out, policy, seat, progress)
    common.say(f"Saved {out}")


def play(
    game: common.GameName,
    against: Annotated[
        list[str] | None,
        typer.Option(
            help="The opponents' policy or pool, or one for each seat.", show_default="heuristic"
        ),
    ] = None,
    seat: Annotated[int, typer.Option(help="Your seat.")] = 0,
    hints: Annotated[str, typer.Option(help="The policy that gives hints.")] = "search",
    seed: Annotated[int | None, typer.Option(help="Fixes the deal.", show_default="fresh")] = None,
    option: common.GameOptions = None,
    out: Annotated[
        Path | None, typer.Option(help="The record to write.", show_default="GAME-DATE-TIME.json")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Play in the browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --web. 0 picks one.")] = 0,
    browser: Annotated[bool, typer.Option(help="With --web, open the page.")] = True,
) -> None:
    """Play against policies, in the terminal or the browser."""
    from matrio_env.viewing.human_game import HumanGame
    from matrio_env.viewing.terminal import play_in_terminal

    for library in ("starlette", "uvicorn") if web else ():
        import_extra(library, "web")
    options = common.game_options(option)
    opponents = common.read_opponents(against or ["heuristic"])
    human_game = HumanGame(game, opponents, adviser=hints, seat=seat, seed=seed, options=options)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    common.check_out(out or f"{game}-{stamp}.json", hints, against=against or ())

    saved: list[Path] = []

    def save() -> str:
        path = out or Path(f"{game}.json")
        # Only the first game replaces a file, only if it is finished, and only one that was named.
        if not out or (path.is_file() and (saved or not human_game.is_over)):
            path = _unused(path.with_stem(f"{path.stem}-{stamp}"))
        human_game.record().save(path)
        saved.append(path)
        news = f"The game is saved in {path}"
        common.say(news)
        return news

    def announce(address: str) -> None:
        print(f"Play at {address} and press Ctrl-C here to stop.", flush=True)

    try:
        if web:
            from matrio_env.viewing.server import serve, web_app

            serve(web_app(human_game, save), port, announce, browser=browser)
        else:
            play_in_terminal(human_game)
    finally:
        is_worth_keeping = human_game.has_moved or not (out and out.is_file())
        # The page saves a finished game at once. One left unfinished is kept only if asked for.
        if (human_game.is_over and not web) or (
            out and not human_game.is_over and is_worth_keeping
        ):
            save()


def _unused(path: Path) -> Path:
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], others) if not each.exists())
