"""Versioned JSON files, and checking what they hold against a type."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Strict, TypeAdapter, ValidationError

from matrio_env._version import VERSION
from matrio_env.core.errors import InputError, brief
from matrio_env.core.files import PathLike, read_text, write_whole

MAX_NESTING = 16
# JavaScript and jq hold numbers as doubles, and so round whole numbers from here up.
_FIRST_UNSAFE = 2**53
_DIGITS = re.compile(r"-?[0-9]{1,40}")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    max_bytes: int = 2**24

    def stamped(self, content: Mapping[str, Any]) -> dict[str, Any]:
        stamp = {"format": f"matrio-env {self.name}", "format_version": self.version}
        return {**stamp, "package_version": VERSION, **portable(content)}

    def save(self, path: PathLike, content: Mapping[str, Any]) -> None:
        text = as_json(self.stamped(content))
        if len(text) > (most := self.max_bytes):
            raise InputError(f"This {self.name} is over the {most:,} bytes that one may take.")
        write_whole(path, text)

    def load(self, path: PathLike) -> dict[str, Any]:
        return self.parse(read_text(path, self.max_bytes), str(path))

    def parse(self, text: str, source: str) -> dict[str, Any]:
        document = parse_json(text, source)
        if not isinstance(document, dict) or document.get("format") != f"matrio-env {self.name}":
            raise InputError(f"{source} is not a matrio-env {self.name}.")
        version = document.get("format_version")
        if type(version) is not int or version < 1:
            raise InputError(f"{source} is damaged: its format_version is {brief(version)}.")
        if version > self.version:
            raise InputError(
                f"{source} has format version {brief(version)}, and this matrio-env reads up to "
                f"version {self.version}. Upgrade matrio-env."
            )
        return document


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def portable(value: Any) -> Any:
    """`value` with each whole number that a double could round as text, as `Integer` reads."""
    if isinstance(value, Mapping):
        return {key: portable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [portable(inner) for inner in value]
    return str(value) if isinstance(value, int) and abs(value) >= _FIRST_UNSAFE else value


def looks_rounded(number: object) -> bool:
    """Whether this is what a double makes of a large whole number. A few true ones look so too."""
    if not isinstance(number, int | float) or not _FIRST_UNSAFE <= abs(number) < 1e40:
        return False
    return number in (float(number), Decimal(repr(float(number))))


def rounded(key: str, number: object) -> InputError:
    return InputError(
        f"Its {key}, {number}, seems to have been rounded by a tool that holds numbers as floats, "
        f"such as jq or JavaScript. Copy the {key} from the original file, and put it in quotes."
    )


def as_json(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"{brief(value)} cannot be saved as JSON.")


def parse_json(text: str, source: str) -> Any:
    too_deep = InputError(f"{source} is nested more than {MAX_NESTING} deep.")
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_refuse)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{source} is damaged, or is not JSON: {error}.") from None
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
    if level:
        raise too_deep
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {brief(key)} appears twice")
        seen.add(key)
    return dict(pairs)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")


def _exact_integer(value: object) -> object:
    if isinstance(value, float) and looks_rounded(value):
        raise rounded("value", value)
    if isinstance(value, str) and _DIGITS.fullmatch(value) and abs(int(value)) >= _FIRST_UNSAFE:
        return int(value)
    return value


Integer = Annotated[int, Strict(), BeforeValidator(_exact_integer)]
"""A whole number in a file, where a large one may be a string of digits."""

# Building an adapter takes milliseconds, and a league has thousands of sums.
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validated(kind: type[_Value], document: object) -> _Value:
    """`document` as a `kind`, which is usually a dataclass. Unknown keys are ignored."""
    try:
        value: _Value = _adapter(kind).validate_python(document)
    except ValidationError as errors:
        error = errors.errors()[0]
    else:
        return value
    key = ".".join(map(str, error["loc"]))
    subject = brief(key) if key else "It"
    if error["type"] == "missing":
        raise InputError(f"{subject} is missing.")
    if error["type"] == "value_error":
        cause = error["ctx"]["error"]
        raise InputError(f"In {subject}: {cause}" if key else str(cause))
    # Pydantic would name our class.
    is_object = error["type"] == "dataclass_type"
    rule = "should be a valid dictionary" if is_object else error["msg"].removeprefix("Input ")
    raise InputError(f"{subject} {rule}, not {brief(error['input'])}.")
