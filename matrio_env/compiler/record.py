"""Fixed-size NumPy records, declared as annotated classes so that they can be type-checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, Protocol, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import cgutils, types
from numpy.typing import ArrayLike, DTypeLike

from matrio_env.compiler.jit import COMPILED
from matrio_env.compiler.packing import PackedRow, Packing, PackingType
from matrio_env.compiler.primitives import primitive

Fields = TypeVar("Fields")


class Ints(Protocol):
    """An integer array, as the rules use it."""

    def __getitem__(self, index: int | tuple[int, ...]) -> int: ...
    def __setitem__(self, index: int | tuple[int, ...], value: int) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    def tolist(self) -> Any: ...


def table(values: ArrayLike) -> Ints:
    """A constant look-up table for compiled code."""
    return cast(Ints, np.array(values, dtype=np.int64))


@dataclass(frozen=True)
class _Field:
    dtype: np.dtype[Any]
    lasting: bool


def field(kind: DTypeLike, *shape: int, lasting: bool = False) -> Any:
    """Declare a field. A `lasting` one, such as an option, is spared by `wipe`."""
    # Compiled arithmetic widens small integers and NumPy's does not, so uncompiled ones start wide.
    if not COMPILED and np.dtype(kind).kind == "i":
        kind = np.int64
    return _Field(np.dtype((kind, shape)) if shape else np.dtype(kind), lasting)


_FIRST_WIPED = "wiped_from"


class Record:
    """Subclasses declare fields and get a `dtype`. They have no instances: NumPy's stand in."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        fields = {
            name: value
            for base in reversed(cls.__mro__)
            for name, value in vars(base).items()
            if isinstance(value, _Field)
        }
        if hidden := [name for name in fields if hasattr(np.record, name)]:
            raise TypeError(f"NumPy's records have attributes named {hidden}. Rename those fields.")
        ordered = sorted(fields.items(), key=lambda item: -item[1].dtype.alignment)
        columns = [
            *((name, field.dtype) for name, field in ordered if field.lasting),
            # Its class in a name keeps two games with the same fields apart.
            (f"{cls.__module__}.{cls.__name__}", np.dtype(np.int8)),
            (_FIRST_WIPED, np.dtype(np.int8)),
            *((name, field.dtype) for name, field in ordered if not field.lasting),
        ]
        cls.dtype = np.dtype((np.record, np.dtype(columns, align=True)), align=True)


def empty_records(size: int, dtype: np.dtype[Any]) -> np.ndarray:
    """As `np.empty`, which would spend microseconds on going through the fields."""
    return np.frombuffer(np.empty(size * dtype.itemsize, np.uint8), dtype)


def fields_of(record: Fields) -> Fields:
    """For Python code that reads a record many times: NumPy takes microseconds for each field."""
    given: Any = record
    return cast(Fields, SimpleNamespace(**dict(zip(given.dtype.names, given.item(), strict=True))))


def wipe(record: Any) -> None:
    """Zero every field that is not lasting."""
    for name in record.dtype.names[record.dtype.names.index(_FIRST_WIPED) :]:
        record[name] = 0


def _lower_wipe(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    record = signature.args[0]
    offset = record.offset(_FIRST_WIPED)
    start = cgutils.pointer_add(builder, args[0], offset, cgutils.voidptr_t)
    cgutils.memset(builder, start, cgutils.intp_t(record.size - offset), 0)
    return context.get_dummy_value()


def laid_out(row: np.ndarray, dtype: np.dtype[Any] | Packing, zeroed_from: int = 0) -> Any:
    """The start of a contiguous float32 `row`, zeroed, as a record of a layout's `dtype`.

    Given its `packing` instead, the row may also be int8. A caller that always writes the values
    before `zeroed_from` saves time by saying so.
    """
    dtype = dtype.dtype if isinstance(dtype, Packing) else dtype
    start = row[: dtype.itemsize // row.itemsize]
    start[zeroed_from:] = 0
    return start.view(dtype)[0]


def _record_of(blocks: Any) -> Any:
    return from_dtype(blocks.packing.dtype) if isinstance(blocks, PackingType) else blocks.dtype


def _type_laid_out(context: Any, row: Any, blocks: Any, *first: Any) -> Any:
    if row.dtype == types.int8 and isinstance(blocks, PackingType):
        return PackedRow(blocks.packing)(row, blocks, *first)
    return _record_of(blocks)(row, blocks, *first) if row.dtype == types.float32 else None


def _lower_laid_out(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, args[0])
    first = args[2] if len(args) > 2 else cgutils.intp_t(0)
    length = builder.sub(first.type(_record_of(signature.args[1]).size // 4), first)
    size = builder.mul(length, first.type(signature.args[0].dtype.bitwidth // 8))
    cgutils.memset(builder, builder.gep(row.data, [first]), size, 0)
    return builder.bitcast(row.data, context.get_value_type(signature.return_type))


def blank(dtype: np.dtype[Any]) -> Any:
    """A zeroed record to work in. It is on the stack, so its maker must not return it."""
    return np.zeros(1, dtype)[0]


def _lower_blank(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    record = cgutils.alloca_once(builder, context.get_data_type(signature.return_type))
    record.align = 64
    cgutils.memset(builder, record, cgutils.intp_t(signature.return_type.size), 0)
    return record


def prefetch(array: np.ndarray, offset: int) -> None:
    """Have the processor fetch the memory so many bytes into `array`. It need not exist."""


def _lower_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    number = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    line = cgutils.pointer_add(builder, data, args[1], cgutils.voidptr_t)
    builder.call(fetch, [line, number(0), number(3), number(1)])
    return context.get_dummy_value()


primitive(prefetch, lambda context, *args: types.none(*args), _lower_prefetch)
primitive(wipe, lambda context, record: types.none(record), _lower_wipe)
primitive(blank, lambda context, dtype: dtype.dtype(dtype), _lower_blank)
primitive(laid_out, _type_laid_out, _lower_laid_out)
