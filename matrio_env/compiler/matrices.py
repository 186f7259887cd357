"""The product of small float32 matrices, with a bias before it and a ReLU after it, in one pass.

At a network's sizes, BLAS spends much of its time on rearranging its operands, and the bias and
the ReLU would each be another pass. Here a row's result also never depends on the other rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from matrio_env.compiler.jit import atomic_kernel, kernel
from matrio_env.compiler.primitives import has_feature, primitive, repeated

LANES = 16
"""The columns of a product come in multiples of this."""
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def padded_width(columns: int) -> int:
    width = -(-columns // LANES) * LANES
    # Rows that lie a large power of two apart push each other out of the cache.
    return width if width % 512 else width + LANES


def empty_matrix(rows: int, columns: int) -> np.ndarray:
    """One that starts at a cache line, since a vector that straddles two takes twice as long."""
    room = np.empty(rows * columns + LANES, np.float32)
    start = _first_aligned(room)
    return room[start : start + rows * columns].reshape(rows, columns)


@atomic_kernel
def _first_aligned(room: np.ndarray) -> int:
    return int(-np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize)


def zeros_matrix(rows: int, columns: int) -> np.ndarray:
    matrix = empty_matrix(rows, columns)
    matrix.fill(0)
    return matrix


@kernel
def affine(
    out: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    terms: np.ndarray,
    owners: np.ndarray,
    low: float,
) -> None:
    """Set `out` to `maximum(terms[owners] + left @ right, low)`.

    `terms` may be `out` itself, or have columns to spare.
    """
    rows, columns = out.shape
    fits = left.shape == (rows, len(right)) and len(owners) == rows
    fits &= right.shape[1] == columns <= terms.shape[1] and columns % LANES == 0
    for owner in owners:
        fits &= 0 <= owner < len(terms)
    if not fits:
        raise ValueError("The network's tensors, or the decisions, have been changed in place.")
    column = 0
    while column < columns:
        row = 0
        while row < rows:
            row, end = _tile(out, left, right, terms, owners, low, row, column)
        column = end if rows else columns


def _tile(
    out: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    terms: np.ndarray,
    owners: np.ndarray,
    low: float,
    row: int,
    column: int,
) -> tuple[int, int]:
    """Do as much from this row and column on as the registers hold. Returns where that ends."""
    out[:] = np.maximum(terms[owners, : out.shape[1]] + left @ right, low)
    return len(out), out.shape[1]


def _lower_tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    out, left, right, terms, owners = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:5], args, strict=False)
    )
    low = repeated(builder, builder.fptrunc(args[5], _VECTOR.element), LANES)
    (first_row, first_column), number = args[6:], cgutils.intp_t
    rows, columns = cgutils.unpack_tuple(builder, out.shape)
    row_stride, depth_stride = cgutils.unpack_tuple(builder, left.strides)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )

    def vectors(matrix: Any, row: Any, width: int) -> list[Any]:
        before = builder.mul(row, builder.extract_value(matrix.shape, 1))
        start = builder.gep(matrix.data, [builder.add(before, first_column)])
        start = builder.bitcast(start, _VECTOR.as_pointer())
        return [builder.gep(start, [number(index)]) for index in range(width)]

    def emit(height: int, width: int) -> None:
        # Rows past the end repeat the last one, so the edge needs no code of its own.
        last = builder.sub(rows, number(1))
        wanted = [builder.add(first_row, number(index)) for index in range(height)]
        lines = [builder.select(builder.icmp_signed("<", at, last), at, last) for at in wanted]
        starts = [
            cgutils.pointer_add(builder, left.data, builder.mul(line, row_stride)) for line in lines
        ]
        sums = [
            [
                cgutils.alloca_once_value(builder, builder.load(place, align=4))
                for place in vectors(terms, builder.load(builder.gep(owners.data, [line])), width)
            ]
            for line in lines
        ]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
            factors = [builder.load(place, align=4) for place in vectors(right, loop.index, width)]
            offset = builder.mul(loop.index, depth_stride)
            for start, totals in zip(starts, sums, strict=True):
                place = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [offset])
                value = repeated(builder, builder.load(builder.bitcast(place, start.type)), LANES)
                for factor, total in zip(factors, totals, strict=True):
                    sum_ = builder.call(multiply_add, [value, factor, builder.load(total)])
                    builder.store(sum_, total)
        for line, totals in zip(lines, sums, strict=True):
            for place, total in zip(vectors(out, line, width), totals, strict=True):
                # This way round, a NaN stays one.
                value = builder.load(total)
                is_below = builder.fcmp_ordered(">", low, value)
                builder.store(builder.select(is_below, low, value), place, align=4)
        ends = (
            builder.add(first_row, number(height)),
            builder.add(first_column, number(width * LANES)),
        )
        builder.store(context.make_tuple(builder, signature.return_type, ends), result)

    def emit_widest(shapes: list[tuple[int, int]]) -> None:
        if len(shapes) == 1:
            emit(*shapes[0])
            return
        room = builder.sub(columns, first_column)
        fits = builder.icmp_signed(">=", room, number(shapes[0][1] * LANES))
        with builder.if_else(fits) as (then, otherwise):
            with then:
                emit(*shapes[0])
            with otherwise:
                emit_widest(shapes[1:])

    result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
    # (rows, vectors): their sums fill three quarters of the registers at most.
    emit_widest([(6, 4), (8, 3), (8, 2), (8, 1)] if has_feature(context, "avx512f") else [(6, 1)])
    return builder.load(result)


def _type_tile(context: Any, *args: Any) -> Any:
    out, left, right, terms, owners, low = args[:6]
    is_float32 = all(each.dtype == types.float32 for each in (out, left, right, terms))
    is_in_order = all(each.layout == "C" for each in (out, right, terms, owners))
    fits = is_float32 and is_in_order and (owners.dtype, low) == (types.int64, types.float64)
    return types.UniTuple(types.int64, 2)(*args) if fits else None


primitive(_tile, _type_tile, _lower_tile)
