"""A digest of all that goes into a compiled function: its code, its constants and its callees'.

It is taken from the objects in memory, which are what Numba compiles. So it holds however a name
was imported, and when an upgrade replaces the files under a running program.
"""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

# Primitives are lowered by plain Python, which the walk below does not enter.
_TOOLS = (
    [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))],
    numba.__version__,
    np.__version__,
)
_TOOLS_DIGEST = hashlib.sha256(repr(_TOOLS).encode()).hexdigest()


def fingerprint(function: Any, callees_of: Callable[[Any], Iterable[Any]]) -> str | None:
    """None if any of the code is from outside this package.

    `callees_of` gives the functions that are compiled for a call of some callable.
    """
    waiting, digests = [function], {}
    while waiting:
        function = waiting.pop()
        if function not in digests:
            if not _is_ours(function.__module__):
                return None
            digests[function], callables = _read(function)
            waiting += [callee for each in callables for callee in callees_of(each)]
    return hashlib.sha256("".join([_TOOLS_DIGEST, *digests.values()]).encode()).hexdigest()[:16]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "matrio_env"


@functools.cache
def _read(function: FunctionType) -> tuple[str, list[Any]]:
    """A digest of one function with the constants that it names, and the callables that it does."""
    named = [
        *_named(function.__globals__, _names_in(function.__code__)),
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]
    content = _plain((function.__code__, function.__defaults__, *named))
    return hashlib.sha256(repr(content).encode()).hexdigest(), list(filter(callable, named))


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _named(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    for name in filter(namespace.__contains__, names):
        yield (value := namespace[name])
        if isinstance(value, ModuleType) and _is_ours(value.__name__):
            yield from _named(vars(value), [other for other in names if other != name])


def _plain(value: Any) -> object:
    """`value` in a form whose repr is whole, and the same in every process."""
    if isinstance(value, CodeType):
        arguments = value.co_varnames[: value.co_argcount]
        return value.co_code, value.co_names, arguments, _plain(value.co_consts)
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, Number | str | bytes | np.generic | np.dtype | None):
        return value
    return getattr(value, "__module__", ""), getattr(value, "__name__", type(value).__name__)
