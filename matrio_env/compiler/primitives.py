"""Teaching compiled code a new operation."""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def widened(argument: Any) -> Any:
    plain = types.unliteral(argument)
    return types.int64 if isinstance(plain, types.Integer) and plain.bitwidth < 64 else plain


def primitive(function: Callable[..., Any], typer: Any, lower: Any) -> None:
    """Have compiled code emit `lower` for a call that `typer(context, *arguments)` accepts."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: Any, kws: Any) -> Any:
            return typer(self.context, *map(widened, args))

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(lower)
