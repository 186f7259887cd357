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

_LANES = 16


def write_members(block: Array, bits: BitSet) -> None:
    """1 for each member of `bits`, and 0 elsewhere."""
    block[:] = [has(bits, number) for number in range(len(block))]


def write_scaled(block: Array, numbers: Ints, scale: float) -> None:
    """The first of `numbers`, each multiplied by `scale`."""
    # In float32, 13 × 0.1 is just over 1.3, and so out of its block's bounds. 13 / 10 is not.
    block[:] = np.asarray(numbers, np.float32)[: len(block)] / np.float32(1 / scale)


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, length: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(data, ir.VectorType(element, length).as_pointer())


def _repeated(builder: Any, value: Any, length: int) -> Any:
    lanes, index = ir.VectorType(value.type, length), ir.IntType(32)
    first = builder.insert_element(lanes(ir.Undefined), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, length)([0] * length))


def _lower_members(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    # Casting the set to a vector of bits is shorter, but aborts LLVM on CPUs without AVX-512.
    (length,) = signature.args[0].shape
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    for first in range(0, length, _LANES):
        size = min(_LANES, length - first)
        words, floats = ir.VectorType(ir.IntType(32), size), ir.VectorType(ir.FloatType(), size)
        word = builder.trunc(builder.lshr(args[1], args[1].type(first & ~31)), words.element)
        probes = words([1 << (number & 31) for number in range(first, first + size)])
        found = builder.and_(_repeated(builder, word, size), probes)
        values = builder.select(
            builder.icmp_unsigned("==", found, probes), floats([1.0] * size), floats([0.0] * size)
        )
        place = builder.gep(data, [ir.IntType(32)(first)])
        builder.store(values, builder.bitcast(place, floats.as_pointer()), align=4)
    return context.get_dummy_value()


def _lower_scaled(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (length,) = signature.args[0].shape
    floats = ir.VectorType(ir.FloatType(), length)
    numbers = builder.load(
        _vector_at(context, builder, signature.args[1], args[1], length), align=1
    )
    divisor = builder.fptrunc(builder.fdiv(args[2].type(1.0), args[2]), floats.element)
    values = builder.fdiv(builder.sitofp(numbers, floats), _repeated(builder, divisor, length))
    builder.store(values, _vector_at(context, builder, signature.args[0], args[0], length), align=4)
    return context.get_dummy_value()


primitive(
    write_members, lambda context, block, bits: types.none(block, types.int64), _lower_members
)
primitive(
    write_scaled,
    lambda context, block, numbers, scale: types.none(block, numbers, types.float64),
    _lower_scaled,
)
