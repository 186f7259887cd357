"""A user's function or class, named in text as `module:attr`."""

import pkgutil
import re
from typing import Any

from matrio_env.core.errors import InputError

_ATTRIBUTE = re.compile(r"[\w.]+:[\w.]+")
_SCRIPT_ATTRIBUTE = re.compile(r".*\.py:[\w.]+")


def is_attribute(text: str) -> bool:
    if _SCRIPT_ATTRIBUTE.fullmatch(text):
        raise InputError(f"Name a module as it is imported, as in agents.mine:act, not {text}")
    return bool(_ATTRIBUTE.fullmatch(text))


def imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {name}: {type(error).__name__}: {error}") from error
