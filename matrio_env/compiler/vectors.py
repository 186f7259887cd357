"""Short rows of numbers, worked on in vector instructions with no loop or branch.

A block is a field of a record, so the length of its last axis is known when it is compiled.
`Lanes` take +, -, *, / and `maximum` with each other and with numbers. Uncompiled, they are NumPy
arrays.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from matrio_env.compiler.bits import BitSet, has, set_of
from matrio_env.compiler.packing import PackedBlock
from matrio_env.compiler.primitives import INDEX, picked, primitive, repeated

Lanes = Any


def lanes(block: Any, *row: int) -> Lanes:
    """The numbers of a block, or of one of its rows, as float32."""
    return np.asarray(block[row], np.float32)


def flags(block: Any, bits: BitSet) -> Lanes:
    """1 for each member of `bits` and 0 elsewhere, as long as a row of `block`."""
    return np.array([has(bits, number) for number in range(block.shape[-1])], np.float32)


def maximum(first: Lanes, second: Lanes) -> Lanes:
    return np.maximum(first, second, dtype=np.float32)


def largest(values: Lanes) -> float:
    return float(values.max())


def total(values: Lanes) -> float:
    """The order of adding is not fixed, so use it for whole numbers."""
    return float(values.sum())


def places_of(values: Lanes, wanted: float) -> BitSet:
    """The lanes that equal `wanted`."""
    return set_of(np.flatnonzero(values == np.float32(wanted)))


def write(block: np.ndarray, values: Lanes, *row: int) -> None:
    """Fill a block, or one of its rows."""
    block[row] = values


def write_scaled(block: np.ndarray, values: Lanes | int, factor: float, *index: int) -> None:
    """`block[index] = values * factor`, where that is the block's scale: in `compact`, a copy."""
    block[index] = values * factor


def write_flags(block: np.ndarray, bits: BitSet, *row: int) -> None:
    """`write` of `flags(block, bits)`, which in `compact` takes them all at once."""
    block[row] = flags(block, bits)


def write_bytes(array: np.ndarray, first: int, bits: BitSet) -> None:
    """Spread `bits` over the 64 bytes from `first`, which must all lie within `array`."""
    array[first : first + 64] = [has(bits, number) for number in range(64)]


class _Lanes(types.Type):  # type: ignore[misc]
    """Held in pieces of 8, 4, 2 and 1, since LLVM shuffles odd lengths about one at a time."""

    def __init__(self, length: int) -> None:
        widths = [8] * (length // 8) + [width for width in (4, 2, 1) if length & width]
        self.length, self.pieces = length, [(sum(widths[:n]), w) for n, w in enumerate(widths)]
        self.held_as = ir.LiteralStructType([ir.VectorType(ir.FloatType(), w) for w in widths])
        super().__init__(f"lanes({length})")

    def joined(self, builder: Any, pieces: list[Any]) -> Any:
        return cgutils.make_anonymous_struct(builder, pieces, self.held_as)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.held_as)


def _row_start(context: Any, builder: Any, kind: Any, block: Any, row: Any) -> Any:
    is_packed = isinstance(kind, PackedBlock)
    data = block if is_packed else context.make_array(kind)(context, builder, block).data
    return builder.gep(data, [builder.mul(row[0], row[0].type(kind.shape[-1]))]) if row else data


def _places(context: Any, builder: Any, kind: Any, block: Any, row: Any) -> list[Any]:
    """A pointer to each piece of a block's row."""
    data = _row_start(context, builder, kind, block, row)
    element = context.get_data_type(kind.dtype)
    return [
        builder.bitcast(
            builder.gep(data, [INDEX(first)]), ir.VectorType(element, width).as_pointer()
        )
        for first, width in _Lanes(kind.shape[-1]).pieces
    ]


def _have_bits(builder: Any, words: Any, numbers: Iterable[int]) -> Any:
    # Casting a set to a vector of bits is shorter, but aborts LLVM on CPUs without AVX-512.
    probes = words.type([1 << number for number in numbers])
    return builder.icmp_unsigned("==", builder.and_(words, probes), probes)


def _lower_lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.return_type
    places = _places(context, builder, signature.args[0], args[0], args[1:])
    pairs = zip(places, kind.held_as.elements, strict=True)
    return kind.joined(builder, [builder.sitofp(builder.load(at, align=1), to) for at, to in pairs])


def _flags(builder: Any, kind: _Lanes, bits: Any) -> Any:
    pieces = []
    for (first, width), floats in zip(kind.pieces, kind.held_as.elements, strict=True):
        word = builder.trunc(builder.lshr(bits, bits.type(first & ~31)), INDEX)
        numbers = range(first % 32, first % 32 + width)
        found = _have_bits(builder, repeated(builder, word, width), numbers)
        pieces.append(builder.select(found, floats([1.0] * width), floats([0.0] * width)))
    return kind.joined(builder, pieces)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _folded(builder: Any, pieces: list[Any], combine: Any) -> Any:
    """One number from vectors that never get wider, by halving."""

    def halved_to(vector: Any, width: int) -> Any:
        while (count := vector.type.count) > width:
            halves = [*range(count // 2)], [*range(count // 2, count)]
            vector = combine(builder, *(picked(builder, vector, half) for half in halves))
        return vector

    result = pieces[0]
    for piece in pieces[1:]:
        result = combine(builder, halved_to(result, piece.type.count), piece)
    return builder.extract_element(halved_to(result, 1), INDEX(0))


def _define_fold(function: Any, combine: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = cgutils.unpack_tuple(builder, args[0], len(signature.args[0].pieces))
        return builder.fpext(_folded(builder, pieces, combine), ir.DoubleType())

    primitive(function, lambda context, values: types.float64(values), lower)


def _lower_places_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    places = cgutils.intp_t(0)
    for index, (first, width) in enumerate(signature.args[0].pieces):
        wanted = repeated(builder, args[1], width)
        found = builder.fcmp_ordered("==", builder.extract_value(args[0], index), wanted)
        bits = builder.zext(builder.bitcast(found, ir.IntType(width)), places.type)
        places = builder.or_(places, builder.shl(bits, places.type(first)))
    return places


def _store(
    context: Any, builder: Any, kind: Any, block: Any, values: Any, row: Any, factor: Any = None
) -> Any:
    for index, place in enumerate(_places(context, builder, kind, block, row)):
        piece = builder.extract_value(values, index)
        if isinstance(kind, PackedBlock):
            piece = kind.stored(builder, piece, factor)
        elif factor is not None:
            piece = builder.fmul(piece, repeated(builder, factor, piece.type.count))
        builder.store(piece, place, align=1)
    return context.get_dummy_value()


def _store_bytes(context: Any, builder: Any, start: Any, bits: Any, length: int, one: int) -> Any:
    parts = builder.bitcast(bits, ir.VectorType(ir.IntType(8), 8))
    spread = picked(builder, parts, [number // 8 for number in range(64)])
    found = _have_bits(builder, spread, [*range(8)] * 8)
    values = builder.select(found, spread.type([one] * 64), spread.type([0] * 64))
    values = picked(builder, values, [*range(length)])
    builder.store(values, builder.bitcast(start, values.type.as_pointer()), align=1)
    return context.get_dummy_value()


def _lower_write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _store(context, builder, signature.args[0], args[0], args[1], args[2:])


def _lower_write_scaled(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, (block, values, factor, *index) = signature.args[0], args
    short_factor = builder.fptrunc(factor, ir.FloatType())
    if isinstance(signature.args[1], _Lanes):
        return _store(context, builder, kind, block, values, index, short_factor)
    if isinstance(kind, PackedBlock):
        one = repeated(builder, builder.sitofp(values, short_factor.type), 1)
        value = builder.extract_element(kind.stored(builder, one, short_factor), INDEX(0))
    else:
        value = builder.fmul(builder.sitofp(values, factor.type), factor)
        value = builder.fptrunc(value, short_factor.type)
    builder.store(value, builder.gep(_row_start(context, builder, kind, block, []), index))
    return context.get_dummy_value()


def _lower_write_flags(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, (block, bits, *row) = signature.args[0], args
    if not isinstance(kind, PackedBlock):
        values = _flags(builder, _Lanes(kind.shape[-1]), bits)
        return _store(context, builder, kind, block, values, row)
    start, one = _row_start(context, builder, kind, block, row), round(kind.block.steps_per_one)
    return _store_bytes(context, builder, start, bits, kind.shape[-1], one)


def _lower_write_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return _store_bytes(context, builder, builder.gep(data, [args[1]]), args[2], 64, 1)


def _writing(block: Any, row: Any, *given: Any) -> Any:
    """The signature of a write, if it fits the block."""
    fits = isinstance(block, PackedBlock) or block.dtype == types.float32
    fits &= all(each.length == block.shape[-1] for each in given if isinstance(each, _Lanes))
    return types.none(block, *given, *row) if fits and len(row) == block.ndim - 1 else None


def _type_write_scaled(context: Any, block: Any, values: Any, factor: Any, *index: Any) -> Any:
    if isinstance(values, _Lanes):
        return _writing(block, index, values, types.float64)
    fits = values == types.int64 and len(index) == 1 and _writing(block, ())
    return types.none(block, values, types.float64, *index) if fits else None


primitive(lanes, lambda context, block, *row: _Lanes(block.shape[-1])(block, *row), _lower_lanes)
primitive(
    flags,
    lambda context, block, bits: _Lanes(block.shape[-1])(block, bits),
    lambda context, builder, signature, args: _flags(builder, signature.return_type, args[1]),
)
primitive(
    places_of, lambda context, values, _: types.int64(values, types.float32), _lower_places_of
)
_define_fold(largest, _larger)
_define_fold(total, ir.IRBuilder.fadd)
primitive(write, lambda context, block, values, *row: _writing(block, row, values), _lower_write)
primitive(write_scaled, _type_write_scaled, _lower_write_scaled)
primitive(
    write_flags,
    lambda context, block, _, *row: _writing(block, row, types.int64),
    _lower_write_flags,
)
primitive(write_bytes, lambda context, *args: types.none(*args), _lower_write_bytes)


def _define_arithmetic(function: Any, combine: Any) -> None:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: Any, kws: Any) -> Any:
            kinds = {each for each in args if isinstance(each, _Lanes)}
            operands = [each if each in kinds else types.float32 for each in args]
            return kinds.pop()(*operands) if len(kinds) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.return_type

        def piece(operand: Any, index: int) -> Any:
            if operand.type == kind.held_as:
                return builder.extract_value(operand, index)
            return repeated(builder, operand, kind.pieces[index][1])

        indices = range(len(kind.pieces))
        return kind.joined(
            builder, [combine(builder, piece(args[0], n), piece(args[1], n)) for n in indices]
        )

    infer_global(function)(Template)
    for operands in ((_Lanes, _Lanes), (_Lanes, types.float32), (types.float32, _Lanes)):
        lower_builtin(function, *operands)(lower)


_define_arithmetic(operator.add, ir.IRBuilder.fadd)
_define_arithmetic(operator.sub, ir.IRBuilder.fsub)
_define_arithmetic(operator.mul, ir.IRBuilder.fmul)
_define_arithmetic(operator.truediv, ir.IRBuilder.fdiv)
_define_arithmetic(maximum, _larger)
