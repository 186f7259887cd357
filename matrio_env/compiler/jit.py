"""The decorators that compile the package.

`jit` marks a function that compiled code calls, `kernel` one that Python calls, and `Verb` one
that each game defines for itself. Compiled code cannot allocate: callers pass the arrays in.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np

from matrio_env.compiler.dispatchers import Inner, Outer
from matrio_env.compiler.primitives import primitive

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., Any])

COMPILED = not numba.config.DISABLE_JIT
# Without reference counts, code compiles faster and passes arrays for free.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def jit(function: Function) -> Function:
    """Compile `function` into its compiled callers. Called from Python, it runs as Python."""
    if not COMPILED:
        return function
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, Inner(function, options))


def kernel(function: Function, *, nogil: bool = True) -> Function:
    """Compile `function` to be called from Python, on any thread."""
    if not COMPILED:
        return function
    return cast(Function, Outer(function, {**_OPTIONS, "nogil": nogil}))


def atomic_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, so that no other Python thread runs until it has finished."""
    return kernel(function, nogil=False)


def is_kernel(function: object) -> bool:
    return hasattr(function, "py_func") if COMPILED else callable(function)


class Verb(Generic[P, R]):
    """A function that each game defines for itself, chosen by the type of its first argument.

    The decorated function gives the signature. With `optional=True` its body also serves the games
    that define nothing.
    """

    def __init__(self, declaration: Callable[P, R], *, optional: bool = False) -> None:
        self._definitions: dict[np.dtype[Any], Callable[P, R]] = {}
        self._default = jit(declaration) if optional else None
        self.__name__ = declaration.__name__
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

    def definitions_for(self, signature: Any) -> list[Callable[P, R]]:
        """Those that a function with these argument types could call."""
        dtypes = [self._dtype_of(getattr(argument, "dtype", argument)) for argument in signature]
        found = [self._definitions[dtype] for dtype in dtypes if dtype is not None]
        return found or ([self._default] if self._default else [])

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        state: Any = args[0]
        return self._for(state.dtype)(*args, **kwargs)

    def _for(self, dtype: np.dtype[Any] | None) -> Callable[P, R]:
        definition = self._default if dtype is None else self._definitions.get(dtype, self._default)
        if definition is None:
            raise NotImplementedError(f"This game does not define {self.__name__}().")
        return definition

    def _dtype_of(self, record: Any) -> np.dtype[Any] | None:
        return next((dtype for dtype in self._definitions if _record(dtype) == record), None)

    def _type_call(self, context: Any, *args: Any) -> Any:
        callee = context.resolve_value_type(self._for(self._dtype_of(args[0])))
        return context.resolve_function_type(callee, args, {})

    def _lower_call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        definition = self._for(self._dtype_of(signature.args[0]))
        callee = context.typing_context.resolve_value_type(definition)
        return context.get_function(callee, signature)(builder, args)


@functools.cache
def _record(dtype: np.dtype[Any]) -> Any:
    return numba.from_dtype(dtype)
