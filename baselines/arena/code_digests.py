"""A digest of the code and data that a policy holds, to tell whether it may have been edited."""

import hashlib
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from matrio_env._version import VERSION
from matrio_env.baselines.policies.base import Policy, is_pure

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# These differ from one loading of a policy to the next, and have no say in a match.
_INCIDENTAL = {"_identity", "_generators", "_encodings", "_abc_impl"}
_INCIDENTAL |= {"__doc__", "__firstlineno__", "__slotnames__"}


def code_digest(policy: Policy) -> str:
    """It follows attributes, closures and the globals that the user's own code names.

    It cannot see a file or a server that the policy reads as it plays.
    """
    content, seen = hashlib.sha256(VERSION.encode()), dict[int, object]()
    waiting = deque[Any]([policy])
    while waiting:
        value = waiting.popleft()
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            content.update(ascii(value).encode())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            content.update(value.tobytes())
        elif isinstance(value, tuple):  # equal ones are shared or not, as the compiler pleases
            waiting.extend((len(value), *value))
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting.extend(_parts(value))
    return content.hexdigest()[:16]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Policy) and is_pure(value):
        yield type(value), value.name, value.settings
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, list | deque | np.ndarray):
        yield from value.flat if isinstance(value, np.ndarray) else value
    elif isinstance(value, partial):
        yield value.func, value.args, value.keywords
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, property | staticmethod | classmethod):
        yield value.fget if isinstance(value, property) else value.__func__
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_consts, value.co_names
    elif isinstance(value, FunctionType):
        yield value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
        if _is_users(value.__module__):
            yield from map(value.__globals__.get, _names_in(value.__code__))
    elif isinstance(value, ModuleType):
        yield value.__name__
        if _is_users(value.__name__):
            yield {name: each for name, each in vars(value).items() if not name.startswith("__")}
    elif isinstance(value, type):
        yield value.__qualname__
        if _is_users(value.__module__):
            yield value.__bases__, _attributes(value)
    elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        with suppress(ValueError, RuntimeError, TypeError):  # lazy or sparse
            yield value.detach().cpu().double().numpy()
    else:
        slots = getattr(type(value), "__slots__", ()) if _is_users(type(value).__module__) else ()
        yield type(value), _attributes(value), [getattr(value, name, None) for name in slots]


def _attributes(value: object) -> dict[str, Any]:
    found = getattr(value, "__dict__", {})
    return {name: each for name, each in found.items() if name not in _INCIDENTAL}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_users(module: str | None) -> bool:
    if str(module).partition(".")[0] in {"matrio_env", *sys.stdlib_module_names}:
        return False
    return not str(getattr(sys.modules.get(str(module)), "__file__", "")).startswith(_INSTALLED)
