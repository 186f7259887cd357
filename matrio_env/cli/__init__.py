"""The `matrio` command. Its modules import the engine late, so that --help answers at once."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from matrio_env._version import VERSION
from matrio_env.cli import evaluating, listing, solving, training, viewing
from matrio_env.core.errors import InputError, MissingExtraError
from matrio_env.formats.escaping import printable

__all__ = ["main"]

_app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
_app.command("list")(listing.list_games)
_app.command()(evaluating.evaluate)
_app.command()(evaluating.benchmark)
_app.command()(evaluating.league)
_app.command()(evaluating.record)
_app.command()(evaluating.collect)
_app.command(context_settings=training.ANY_FLAG)(training.train)
_app.command(context_settings=training.ANY_FLAG)(training.exploit)
_app.command()(training.report)
_app.command()(solving.solve)
_app.command()(viewing.replay)
_app.command()(viewing.play)


@_app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Evaluate, train and play the games of matrio-env."""
    if version:
        print(VERSION)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> int:
    """Run the command. Bad input gets one line on stderr and a non-zero exit status."""
    # As under `python -m`, a policy named module:attr may be in the current folder.
    sys.path.append("")
    try:
        with _stopping_on_sigterm():
            status = _app(arguments, prog_name="matrio", standalone_mode=False)
    except (InputError, MissingExtraError) as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (typer.Abort, KeyboardInterrupt):
        return _fail("Interrupted.", 130)
    except typer.TyperException as error:
        return _fail(error.format_message())
    except ImportError as error:
        # A C extension that is interrupted while it loads reports that as its own failure.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        return _fail("Interrupted.", 130)
    return status or 0


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM is how a cluster stops a job. Like Ctrl-C, it lets a command save what it has."""

    def interrupt(*_: object) -> None:
        # Schedulers and launchers may each send one, and a second must not cut the saving short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _fail(message: str, status: int = 2) -> int:
    if message:
        # In one write, since torchrun's workers share an unbuffered stream.
        sys.stderr.write(f"Error: {printable(' '.join(message.split()))}\n")
    return status
