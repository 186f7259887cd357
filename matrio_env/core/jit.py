"""The decorators that compile the package.

`jit` marks a function that compiled code calls, `kernel` one that Python calls, and `Verb` one
that each game defines for itself. Compiled code cannot allocate: callers pass the arrays in.
"""

import functools
import logging
from collections.abc import Callable
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from matrio_env.core.cache import digest, fingerprint, open_cache

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., Any])

COMPILED = not numba.config.DISABLE_JIT

_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Without reference counts, code compiles faster and passes arrays for free.
    "_nrt": False,
}


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("matrio_env").warning(
        "matrio-env is compiling for this machine. It can take half a minute, and is then cached."
    )


def _widened(argument: Any) -> Any:
    plain = types.unliteral(argument)
    return types.int64 if isinstance(plain, types.Integer) and plain.bitwidth < 64 else plain


class _Compiled(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, {**_OPTIONS, **options})
        # Read the sources as they are imported: an upgrade may replace them before first use.
        fingerprint(frozenset({function.__module__}))

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba asks for this only while it compiles a caller, so never on a warm cache.
        _announce_compiling()
        # One version serves every integer width and literal, which halves compile time.
        return super().get_call_template(tuple(map(_widened, args)), kws)

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, sig: Any) -> Any:
        if sig not in self.overloads:
            function = self.py_func
            sources = fingerprint(frozenset({function.__module__, *Verb.modules_serving(sig)}))
            self._cache = open_cache(function, str(sig), sources)
            # Numba names symbols by per-process counters, so cached code of two games could clash.
            function.__qualname__ = f"{function.__name__}_{digest(str(sig), sources)}"
        return super().compile(sig)


class _Inner(_Compiled):
    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)


def jit(function: Function) -> Function:
    """Compile `function` into its compiled callers. Called from Python, it runs as Python."""
    if not COMPILED:
        return function
    return cast(Function, _Inner(function, {"no_cpython_wrapper": True, "forceinline": True}))


def kernel(function: Function) -> Function:
    """Compile `function` to be called from Python, on any thread."""
    if not COMPILED:
        return function
    return cast(Function, _Compiled(function, {"nogil": True}))


def primitive(function: Callable[..., Any], typer: Any, lower: Any) -> None:
    """Have compiled code emit `lower` for a call that `typer(context, *arguments)` accepts."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: Any, kws: Any) -> Any:
            return typer(self.context, *map(_widened, args))

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(lower)


class Verb(Generic[P, R]):
    """A function that each game defines for itself, chosen by the type of its first argument.

    The decorated function gives the signature. With `optional=True` its body also serves the games
    that define nothing.
    """

    _all: ClassVar[list["Verb[..., Any]"]] = []

    def __init__(self, declaration: Callable[P, R], *, optional: bool = False) -> None:
        self._definitions: dict[np.dtype[Any], Callable[P, R]] = {}
        self._default = jit(declaration) if optional else None
        self._declaration = declaration
        self._all.append(self)
        primitive(self, self._type_call, self._lower_call)

    @classmethod
    def optional(cls, declaration: Callable[P, R]) -> "Verb[P, R]":
        return cls(declaration, optional=True)

    def define(self, state_class: Any) -> Callable[[Function], Function]:
        """Decorator: compile the function, and make it this verb for one game's state."""

        def register(function: Function) -> Function:
            self._definitions[state_class.dtype] = compiled = jit(function)
            return compiled

        return register

    def is_defined(self, dtype: np.dtype[Any]) -> bool:
        return dtype in self._definitions

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        state: Any = args[0]
        return self._for(state.dtype)(*args, **kwargs)

    def _for(self, dtype: np.dtype[Any] | None) -> Callable[P, R]:
        definition = self._default if dtype is None else self._definitions.get(dtype, self._default)
        if definition is None:
            raise NotImplementedError(f"This game does not define {self._declaration.__name__}().")
        return definition

    def _dtype_of(self, record: Any) -> np.dtype[Any] | None:
        return next((dtype for dtype in self._definitions if _record(dtype) == record), None)

    def _type_call(self, context: Any, *args: Any) -> Any:
        callee = numba.typeof(self._for(self._dtype_of(args[0])))
        return context.resolve_function_type(callee, args, {})

    def _lower_call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = numba.typeof(self._for(self._dtype_of(signature.args[0])))
        return context.get_function(callee, signature)(builder, args)

    @classmethod
    def modules_serving(cls, signature: Any) -> set[str]:
        """The modules that define verbs for the games in `signature`.

        The package's baselines are left out: they load later than the game, and the code that calls
        them imports them, so its fingerprint covers them already.
        """
        records = [getattr(argument, "dtype", argument) for argument in signature]
        return {
            definition.__module__
            for verb in cls._all
            for dtype, definition in verb._definitions.items()
            if _record(dtype) in records
            and not definition.__module__.startswith("matrio_env.baselines")
        }


@functools.cache
def _record(dtype: np.dtype[Any]) -> Any:
    return numba.from_dtype(dtype)
