"""The arguments and the output that several commands share."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, ProgressColumn, TextColumn
from rich.table import Table

from matrio_env.core.files import check_writable
from matrio_env.core.options import read_assignment
from matrio_env.formats.escaping import printable

Result = TypeVar("Result")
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


def live_bar(*more: ProgressColumn, transient: bool = True) -> Progress:
    """Drawn on stderr, and only on a terminal."""
    # The default first column reads the description as markup, and that may hold a user's text.
    description = TextColumn("{task.description}", markup=False)
    screen, columns = (
        console(stderr=True),
        (description, *Progress.get_default_columns()[1:], *more),
    )
    return Progress(*columns, console=screen, transient=transient, disable=not screen.is_terminal)


def say(*lines: str) -> None:
    """Print lines that hold users' text, such as file names, whole and with nothing obeyed."""
    print(*map(printable, lines), sep="\n", flush=True)


def game_options(assignments: list[str] | None) -> dict[str, Any]:
    return dict(map(read_assignment, assignments or ()))


def read_opponents(against: list[str]) -> Any:
    """One `--against` is for every other seat, and several are for a seat each."""
    from matrio_env.baselines.policies.loading import read_pool

    pools = [read_pool(each) or each for each in against]
    return pools if len(pools) > 1 else pools[0]


def check_out(
    out: Path | str, *policies: str | None, against: Iterable[str] = (), reads: Path | None = None
) -> None:
    """Refuse now an `--out` that cannot be written, or that is one of the command's inputs."""
    from matrio_env.baselines.policies.loading import files_of

    check_writable(out, [reads or "", *files_of(*policies, *against)])


@contextmanager
def reporting(
    show: Callable[[Result], None],
    save: Callable[[Result], None] | None = None,
    once_saved: Sequence[str] = (),
) -> Iterator[Callable[[Result], None]]:
    """Yields a function to hand results to. However the block ends, the last is saved and shown.

    It is shown though the disk is full, and saved though the output is a closed pipe.
    """
    latest = deque[Result](maxlen=1)
    try:
        yield latest.append
    finally:
        for result in latest:
            try:
                if save:
                    save(result)
            finally:
                show(result)
            if save and once_saved:
                say(*once_saved)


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
