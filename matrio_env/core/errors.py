"""The errors that bad input raises, and the checks that several modules share."""

import difflib
import importlib
import inspect
import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

_BOOLEANS = (bool, np.bool_)

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_BRIEF.maxlevel = 2


class InputError(ValueError):
    """An argument, option or file is wrong. The message names the cause."""


class IllegalActionError(InputError):
    """An action is not allowed in this position. Nothing was changed."""


class ResetNeededError(RuntimeError):
    """There is no game in progress."""


class MissingExtraError(ImportError):
    """A feature needs a library that the base install leaves out."""


def brief(value: object) -> str:
    """`value` as it may appear in a one-line message, however large it is."""
    if isinstance(value, int) and value.bit_length() > 200:
        return f"a number of {value.bit_length()} bits"
    return _BRIEF.repr(value).replace("\n", " ")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is refused. If it is `known`, it belongs somewhere else."""
    names = list(known)
    choices = [each for each in names if not isinstance(name, str) or each != name]
    close = difflib.get_close_matches(name[:80], choices, n=1) if isinstance(name, str) else []
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listing = f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 32 else ""
    if choices != names:
        return InputError(f"{brief(name)} is not accepted here.{listing}")
    return InputError(f"Unknown {kind} {brief(name)}.{hint}{listing}")


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    choices = list(known)
    if not isinstance(name, str) or name not in choices:
        raise unknown(kind, name, choices)
    return name


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """The names of its optional arguments."""
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.default is not each.empty]


def as_integer(value: Any) -> int | None:
    """`value` if it is an integer of any library. Booleans and floats are not."""
    try:
        return None if isinstance(value, _BOOLEANS) else operator.index(value)
    except TypeError:
        return None


def whole_number(name: str, value: object, low: int, high: int) -> int:
    number = as_integer(value)
    if number is None or not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {brief(value)}.")
    return number


def real_number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {brief(value)}.")
    return float(value)


def true_or_false(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {brief(value)}.")
    return value


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place`, if any, before the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise type(error)(f"{place}: {error}") from None


def import_extra(module: str, extra: str) -> ModuleType:
    with needing_extra(extra):
        return importlib.import_module(module)


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Goes round imports of optional libraries, to say which extra brings one that is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with matrio-env's '{extra}' extra. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        ) from error
