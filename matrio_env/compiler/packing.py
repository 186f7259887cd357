"""Named blocks that are written as floats, and stored as int8 multiples of each block's scale.

`laid_out` gives them for an int8 row, so one function writes both `flat` and `compact`. They take
`block[index]`, assignment, and the writes of `vectors`. They exist only in compiled code.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
)

from matrio_env.compiler.primitives import repeated

MOST_STEPS = 127
_BYTE, _FLOAT = ir.IntType(8), ir.FloatType()


class Packed(NamedTuple):
    name: str
    start: int
    shape: tuple[int, ...]
    steps_per_one: float
    is_clipped: bool


class Packing(NamedTuple):
    """A layout, as a constant for compiled code."""

    dtype: np.dtype[Any]  # as float32
    blocks: tuple[Packed, ...]


class PackingType(types.Dummy):  # type: ignore[misc]
    def __init__(self, packing: Packing) -> None:
        self.packing = packing
        super().__init__(f"packing{packing.blocks}")


class PackedRow(types.Type):  # type: ignore[misc]
    def __init__(self, packing: Packing) -> None:
        self.blocks = {block.name: block for block in packing.blocks}
        super().__init__(f"packed{packing.blocks}")


class PackedBlock(types.Type):  # type: ignore[misc]
    dtype = types.int8

    def __init__(self, block: Packed) -> None:
        self.block, self.shape, self.ndim = block, block.shape, len(block.shape)
        super().__init__(str(block))

    def stored(self, builder: Any, values: Any, factor: Any = None) -> Any:
        """A vector of floats, times any `factor`, as bytes."""
        width, steps = values.type.count, _FLOAT(self.block.steps_per_one)
        # The two factors are multiplied first, so that the compiler sees when they cancel.
        steps = steps if factor is None else builder.fmul(factor, steps)
        values = builder.fmul(values, repeated(builder, steps, width))
        kind = ir.FunctionType(values.type, [values.type])
        rint = cgutils.get_or_insert_function(builder.module, kind, f"llvm.rint.v{width}f32")
        whole = builder.fptosi(builder.call(rint, [values]), ir.VectorType(ir.IntType(32), width))
        for beyond, limit in ((">", MOST_STEPS), ("<", -MOST_STEPS)) * self.block.is_clipped:
            limits = whole.type([limit] * width)
            whole = builder.select(builder.icmp_signed(beyond, whole, limits), limits, whole)
        return builder.trunc(whole, ir.VectorType(_BYTE, width))


for _kind in (PackingType, PackedRow, PackedBlock):
    register_model(_kind)(models.OpaqueModel)
typeof_impl.register(Packing)(lambda packing, context: PackingType(packing))
lower_constant(PackingType)(lambda context, builder, kind, value: context.get_dummy_value())


@infer_getattr
class _Names(AttributeTemplate):  # type: ignore[misc]
    key = PackedRow

    def generic_resolve(self, row: PackedRow, name: str) -> PackedBlock | None:
        return PackedBlock(row.blocks[name]) if name in row.blocks else None


@lower_getattr_generic(PackedRow)  # type: ignore[untyped-decorator]
def _block(context: Any, builder: Any, kind: PackedRow, row: Any, name: str) -> Any:
    return builder.gep(row, [cgutils.intp_t(kind.blocks[name].start)])


def _index_type(block: Any) -> Any:
    if not isinstance(block, PackedBlock):
        return None
    return types.intp if block.ndim == 1 else types.UniTuple(types.intp, block.ndim)


@infer_global(operator.getitem)
class _Reading(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, kws: Any) -> Any:
        return (index := _index_type(args[0])) and types.float32(args[0], index)


@infer_global(operator.setitem)
class _Writing(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, kws: Any) -> Any:
        return (index := _index_type(args[0])) and types.none(args[0], index, types.float32)


def _place(builder: Any, kind: PackedBlock, block: Any, index: Any) -> Any:
    offset = cgutils.intp_t(0)
    indices = [index] if kind.ndim == 1 else cgutils.unpack_tuple(builder, index)
    for length, each in zip(kind.shape, indices, strict=True):
        offset = builder.add(builder.mul(offset, offset.type(length)), each)
    return builder.gep(block, [offset])


@lower_builtin(operator.getitem, PackedBlock, types.Any)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    steps = builder.sitofp(builder.load(_place(builder, kind, *args)), _FLOAT)
    return builder.fmul(steps, _FLOAT(1 / kind.block.steps_per_one))


@lower_builtin(operator.setitem, PackedBlock, types.Any, types.float32)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    byte = builder.bitcast(kind.stored(builder, repeated(builder, args[2], 1)), _BYTE)
    builder.store(byte, _place(builder, kind, *args[:2]))
    return context.get_dummy_value()
