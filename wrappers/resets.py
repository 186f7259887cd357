"""The keyword arguments that libraries pass on to an env's reset."""

from collections.abc import Mapping
from typing import Any

from matrio_env.core.errors import unknown

_KEYS = ("seed", "options")


def seed_and_options(kwargs: Mapping[str, Any] | None) -> tuple[Any, Any]:
    """Gymnasium's two arguments. Any other is refused, since it would have no effect."""
    given = kwargs or {}
    for key in given:
        if key not in _KEYS:
            raise unknown("reset argument", key, _KEYS)
    return given.get("seed"), given.get("options")
