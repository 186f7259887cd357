"""The disk cache of compiled code, made safe for clusters.

Numba's own index notices only edits to a function's own file, can pair a signature with another's
code when processes race, and raises on a damaged file. Here each signature has one self-checking
file, which is replaced whole.
"""

import hashlib
import inspect
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

_SEAL_BYTES = 32
_NAMED_PLACE = (caching.UserProvidedCacheLocator,)
_USUAL_PLACES = (caching.InTreeCacheLocator, caching.UserWideCacheLocator)


class _Format(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self) -> None:
        """Numba's own looks for a folder that it can write to, and so misses a read-only one."""


class SealedCache(caching.NullCache):  # type: ignore[misc]
    """Keeps one signature of one function, compiled from the code that has this `fingerprint`."""

    def __init__(self, function: Callable[..., Any], signature: str, fingerprint: str) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._signature, self._fingerprint = signature, fingerprint
        places = _NAMED_PLACE if numba.config.CACHE_DIR else _USUAL_PLACES
        source = inspect.getfile(function)
        self._folders = [place(function, source).get_cache_path() for place in places]

    def _paths(self, codegen: Any) -> list[Path]:
        settings = (numba.config.BOUNDSCHECK, repr(numba.config.OPT), sys.implementation.cache_tag)
        variant = hashlib.sha256(repr((self._signature, codegen.magic_tuple(), settings)).encode())
        name = f"{self._name}-{variant.hexdigest()[:16]}.nbc"
        return [Path(folder, name) for folder in self._folders]

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._fingerprint.encode() + code).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._paths(target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
                if seal == self._seal(code):
                    return _Format().rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        code = serialize.dumps(_Format().reduce(compiled))
        for path in self._paths(compiled.codegen):
            draft = path.with_name(f".{secrets.token_hex(8)}.part")
            # A full or read-only disk costs the next process some time, and nothing else.
            with suppress(OSError):
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draft.write_bytes(self._seal(code) + code)
                    draft.replace(path)
                    return
                finally:
                    draft.unlink(missing_ok=True)
