"""Sets of up to 64 small numbers (cards, trays, squares, seats), each held in one integer."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from matrio_env.compiler.jit import Function
from matrio_env.compiler.primitives import has_feature, primitive

BitSet = int
_ALL_BITS = 2**64 - 1


def _instruction(result: Any, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """In compiled code, replace the function by the instructions that `emit` builds."""

    def replace(function: Function) -> Function:
        primitive(
            function,
            lambda context, *args: result(*[types.int64] * len(args)),
            lambda context, builder, signature, args: emit(builder, *args),
        )
        return function

    return replace


def _shifted_one(builder: Any, number: Any) -> Any:
    return builder.shl(number.type(1), builder.and_(number, number.type(63)))


@_instruction(types.int64, _shifted_one)
def only(number: int) -> BitSet:
    """The set of just `number`. Like an int64, it is negative for 63."""
    return -(2**63) if number == 63 else 1 << int(number)


@_instruction(
    types.boolean,
    lambda builder, bits, number: cgutils.is_true(
        builder, builder.and_(bits, _shifted_one(builder, number))
    ),
)
def has(bits: BitSet, number: int) -> bool:
    return bool(int(bits) >> int(number) & 1)


@_instruction(types.int64, lambda builder, bits: builder.ctpop(bits))
def count(bits: BitSet) -> int:
    return (int(bits) & _ALL_BITS).bit_count()


@_instruction(types.int64, lambda builder, bits: builder.cttz(bits, cgutils.false_bit))
def lowest(bits: BitSet) -> int:
    """The smallest member, or 64 for the empty set."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


def members(bits: BitSet) -> Iterator[int]:
    """The members, in rising order."""
    rest = int(bits) & _ALL_BITS
    while rest:
        yield (rest & -rest).bit_length() - 1
        rest &= rest - 1


class _Members(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("members", types.int64)


@register_model(_Members)
class _MembersModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, members_type: Any) -> None:
        super().__init__(manager, members_type, ir.IntType(64).as_pointer())


def _next_member(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    rest = builder.load(args[0])
    result.set_valid(cgutils.is_true(builder, rest))
    result.yield_(builder.cttz(rest, cgutils.false_bit))
    builder.store(builder.and_(rest, builder.sub(rest, rest.type(1))), args[0])


_instruction(_Members(), cgutils.alloca_once_value)(members)
lower_builtin("iternext", _Members)(iternext_impl(RefType.UNTRACKED)(_next_member))


def nth(bits: BitSet, index: int) -> int:
    """The member with `index` smaller members."""
    return next(itertools.islice(members(bits), index, None))


def _lower_nth(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (bits, index), word = args, ir.IntType(64)
    if has_feature(context, "bmi2"):
        kind = ir.FunctionType(word, [word, word])
        deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
        return builder.cttz(
            builder.call(deposit, [_shifted_one(builder, index), bits]), cgutils.false_bit
        )
    # Without that instruction, halve the set six times, so that no branch is guessed.
    position = word(0)
    for width in (32, 16, 8, 4, 2, 1):
        below = builder.ctpop(builder.and_(builder.lshr(bits, position), word(2**width - 1)))
        beyond = builder.icmp_signed(">=", index, below)
        position = builder.add(position, builder.select(beyond, word(width), word(0)))
        index = builder.sub(index, builder.select(beyond, below, word(0)))
    return position


primitive(nth, lambda context, bits, index: types.int64(types.int64, types.int64), _lower_nth)


def set_of(numbers: Iterable[int]) -> BitSet:
    """For Python code: the set of `numbers`."""
    return int(np.bitwise_or.reduce([0, *map(only, numbers)]))
