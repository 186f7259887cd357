"""Subclasses of Numba's private dispatcher, which compile less and cache safely."""

import functools
import hashlib
import logging
from collections.abc import Callable
from typing import Any

from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from matrio_env.compiler.cache import SealedCache
from matrio_env.compiler.fingerprint import fingerprint
from matrio_env.compiler.primitives import widened


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("matrio_env").warning(
        "matrio-env is compiling for this machine. It can take half a minute, and is then cached."
    )


class Outer(CPUDispatcher):  # type: ignore[misc]
    """A function that Python calls."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, {"nopython": True, **options})

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba asks for this only while it compiles a caller, so never on a warm cache.
        _announce_compiling()
        # One version serves every integer width and literal, which halves compile time.
        return super().get_call_template(tuple(map(widened, args)), kws)

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, sig: Any) -> Any:
        if sig not in self.overloads:
            function = self.py_func
            code = fingerprint(function, functools.partial(_callees, sig))
            self._cache = SealedCache(function, str(sig), code) if code else caching.NullCache()
            # Numba names symbols by per-process counters, so cached code of two games could clash.
            mark = hashlib.sha256(f"{sig}{code}".encode()).hexdigest()[:16]
            function.__qualname__ = f"{function.__name__}_{mark}"
        return super().compile(sig)


class Inner(Outer):
    """A function that compiled code calls. Called from Python, it runs as Python."""

    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)


def _callees(signature: Any, called: Any) -> list[Any]:
    """A compiled function stands for itself, and a verb for its games' definitions."""
    if hasattr(called, "definitions_for"):
        return [each.py_func for each in called.definitions_for(signature)]
    return [called.py_func] if isinstance(called, CPUDispatcher) else []
