"""A game's options: their defaults, meanings and checks."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matrio_env.core.errors import (
    InputError,
    brief,
    one_of,
    true_or_false,
    whole_number,
)


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    values: str
    meaning: str
    check: Callable[[Any], Any]
    """Returns the value in a form that JSON can hold, or raises InputError."""


def flag(name: str, meaning: str) -> Option:
    return Option(name, False, "true, false", meaning, lambda value: true_or_false(name, value))


def number(name: str, default: int, low: int, high: int, meaning: str) -> Option:
    return Option(
        name,
        default,
        f"{low} to {high}",
        meaning,
        lambda value: whole_number(name, value, low, high),
    )


def choice(name: str, choices: Sequence[str], meaning: str) -> Option:
    """The first choice is the default."""
    return Option(
        name, choices[0], ", ".join(choices), meaning, lambda value: one_of(name, value, choices)
    )


def read_assignment(text: str) -> tuple[str, Any]:
    """A typed `name=value`. The value is a number, true, false or a JSON list; or else text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise InputError(f"Expected NAME=VALUE, not {brief(text)}.")
    try:
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    except (ValueError, RecursionError):
        return name, value


REWARD = choice("reward", ("win", "score"), "Pay for winning, or pay the score margin.")
ON_ILLEGAL = choice("on_illegal", ("raise", "forfeit"), "What an illegal action does.")
