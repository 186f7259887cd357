"""The arguments and the output that several commands share."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, ProgressColumn
from rich.table import Table

from matrio_env.core.options import read_assignment
from matrio_env.formats.escaping import printable

GameName = Annotated[str, typer.Argument(metavar="GAME", help="See `matrio list`.")]
Seed = Annotated[int, typer.Option(help="Fixes the deals and every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
GameOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="A game option. May be repeated."),
]


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as text, never as markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def live_bar(*more: ProgressColumn, transient: bool = True) -> AbstractContextManager[Progress]:
    """Drawn only on a terminal. Elsewhere, older versions of Rich would print a blank line."""
    screen = console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), *more, console=screen, transient=transient)
    return bar if screen.is_terminal else nullcontext(bar)


def say(*lines: str) -> None:
    """Print lines that hold users' text, such as file names, whole and with nothing obeyed."""
    print(*map(printable, lines), sep="\n", flush=True)


def game_options(assignments: list[str] | None) -> dict[str, Any]:
    return dict(map(read_assignment, assignments or ()))


def read_pool(text: str) -> dict[str, Any] | None:
    """The weights in `heuristic=3,random=1`. None for one policy, even one with settings."""
    first = text.partition(",")[0]
    is_pool = "=" in first and not os.path.isfile(first) and not os.path.isfile(text)  # noqa: PTH113
    return dict(map(read_assignment, text.split(","))) if is_pool else None


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table()
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*("\n".join(map(printable, cell.split("\n"))) for cell in row))
    console().print(printable(title), table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). The bar is on stderr, and only on a terminal."""
    with live_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
