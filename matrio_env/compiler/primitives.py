"""Teaching compiled code a new operation."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

INDEX = ir.IntType(32)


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


def has_feature(context: Any, name: str) -> bool:
    """Whether the processor that is being compiled for has an extension, such as `bmi2`."""
    return f"+{name}" in context.codegen().magic_tuple()[2].split(",")


def picked(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(places))(places))


def repeated(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, INDEX(0))
    return picked(builder, first, [0] * width)
