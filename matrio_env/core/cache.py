"""The disk cache of compiled code, made safe for clusters.

Numba's own index notices only edits to a function's own file, can pair a signature with another's
code when processes race, and raises on a damaged file. Here each signature has one self-checking
file, which is replaced whole.
"""

import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

import matrio_env
from matrio_env.core.files import replacing

_IMPORT = re.compile(r"^from (matrio_env\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_SEAL_BYTES = 32


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _source(module: str) -> str:
    """The text of one of this package's modules, or nothing if it is not one."""
    package, _, inner = module.partition(".")
    for root in matrio_env.__path__ if package == "matrio_env" else ():
        stem = Path(root, *inner.split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path.is_file():
                return path.read_text(encoding="utf-8")
    return ""


@functools.cache
def fingerprint(modules: Iterable[str]) -> str | None:
    """A digest of `modules` and all that they import from this package. None if one is foreign."""
    waiting = list(modules)
    if not all(map(_source, waiting)):
        return None
    sources: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        if module not in sources and _source(module):
            sources[module] = _source(module)
            for parent, names in _IMPORT.findall(sources[module]):
                waiting += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return digest(sorted(sources.items()), numba.__version__, np.__version__)


class SealedCache(caching.NullCache):  # type: ignore[misc]
    """Keeps one signature of one function, compiled from one version of the sources."""

    def __init__(self, function: Callable[..., Any], signature: str, sources: str) -> None:
        self._format = caching.CompileResultCacheImpl(function)
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._signature = signature
        self._sources = sources

    def _path(self, codegen: Any) -> Path:
        settings = (numba.config.BOUNDSCHECK, repr(numba.config.OPT), sys.implementation.cache_tag)
        variant = digest(self._signature, codegen.magic_tuple(), settings)
        return Path(self._format.locator.get_cache_path(), f"{self._name}-{variant}.nbc")

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._sources.encode() + code).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(target_context.codegen()).read_bytes()
        except OSError:
            return None
        seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != self._seal(code):
            return None
        return self._format.rebuild(target_context, pickle.loads(code))

    def save_overload(self, sig: Any, compiled: Any) -> None:
        if self._format.check_cachable(compiled):
            code = serialize.dumps(self._format.reduce(compiled))
            # A full or read-only disk costs the next process some time, and nothing else.
            with suppress(OSError), replacing(self._path(compiled.codegen), durable=False) as file:
                file.write(self._seal(code) + code)


def open_cache(function: Callable[..., Any], signature: str, sources: str | None) -> Any:
    """The cache for one signature of `function`; one that keeps nothing if there is no place."""
    if sources is not None:
        with suppress(RuntimeError):
            return SealedCache(function, signature, sources)
    return caching.NullCache()
