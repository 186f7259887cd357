"""Filling a block of an observation in a few vector instructions, with no loop or branch.

A block is a one-dimensional field of a record, so its length is known when it is compiled.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from matrio_env.core.bits import BitSet, has
from matrio_env.core.jit import primitive
from matrio_env.core.record import Array, Ints


def write_members(block: Array, bits: BitSet) -> None:
    """1 for each member of `bits`, and 0 elsewhere."""
    block[:] = [has(bits, number) for number in range(len(block))]


def write_scaled(block: Array, numbers: Ints, scale: float) -> None:
    """The first of `numbers`, each multiplied by `scale`."""
    block[:] = np.asarray(numbers, np.float32)[: len(block)] * np.float32(scale)


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, length: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(data, ir.VectorType(element, length).as_pointer())


def _lower_members(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (length,) = signature.args[0].shape
    bits = builder.bitcast(
        builder.trunc(args[1], ir.IntType(length)), ir.VectorType(ir.IntType(1), length)
    )
    floats = ir.VectorType(ir.FloatType(), length)
    values = builder.select(bits, floats([1.0] * length), floats([0.0] * length))
    builder.store(values, _vector_at(context, builder, signature.args[0], args[0], length), align=4)
    return context.get_dummy_value()


def _lower_scaled(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (length,) = signature.args[0].shape
    floats = ir.VectorType(ir.FloatType(), length)
    numbers = builder.load(
        _vector_at(context, builder, signature.args[1], args[1], length), align=1
    )
    one_scale = builder.insert_element(floats(ir.Undefined), args[2], ir.IntType(32)(0))
    scale = builder.shuffle_vector(
        one_scale, one_scale, ir.VectorType(ir.IntType(32), length)([0] * length)
    )
    values = builder.fmul(builder.sitofp(numbers, floats), scale)
    builder.store(values, _vector_at(context, builder, signature.args[0], args[0], length), align=4)
    return context.get_dummy_value()


primitive(
    write_members, lambda context, block, bits: types.none(block, types.int64), _lower_members
)
primitive(
    write_scaled,
    lambda context, block, numbers, scale: types.none(block, numbers, types.float32),
    _lower_scaled,
)
