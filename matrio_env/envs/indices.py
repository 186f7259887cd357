"""A caller's rows, seats and actions, checked and copied before compiled code may see them.

They are copied because the caller, or another thread, could change them after the check.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.compiler.jit import atomic_kernel
from matrio_env.core.errors import IllegalActionError, InputError, brief, whole_number

__all__ = ["Rows"]

Rows = Sequence[int] | np.ndarray | slice | None
"""Row numbers, a boolean for each row, or a slice."""


def action_array(actions: ArrayLike, size: int) -> np.ndarray:
    """`actions` as `size` int64 values, or an error that says what is wrong with them."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise InputError(f"Expected {size} actions, one per env, in a flat array.") from None
    if array.shape != (size,):
        raise InputError(f"Expected actions of shape ({size},), one per env, not {array.shape}.")
    if array.dtype.kind not in "iu":
        raise IllegalActionError(
            f"Actions must be whole numbers in an integer array, not {array.dtype} values."
        )
    return array.astype(np.int64)


def checked_rows(rows: Rows, size: int) -> np.ndarray:
    if isinstance(rows, slice):
        try:
            return np.arange(*rows.indices(size))
        except (TypeError, ValueError):
            raise InputError(f"rows cannot be {rows}.") from None
    array = _flat("rows", rows)
    if array.dtype.kind != "b":
        return _below("rows", array, size)
    if len(array) != size:
        raise InputError(f"As booleans, rows must have {size} entries, not {len(array)}.")
    return np.flatnonzero(array)


def checked_seats(seats: object, size: int, players: int) -> np.ndarray:
    """One seat for all of `size` rows, or one for each."""
    if not isinstance(seats, list | tuple | range) and not getattr(seats, "ndim", 0):
        return np.full(size, whole_number("seat", seats, 0, players - 1))
    array = _flat("seats", seats)
    if len(array) != size:
        raise InputError(f"Expected one seat, or {size}, one per env, not {len(array)}.")
    return _below("seats", array, players)


def _flat(name: str, values: object) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.ndim != 1:
        raise InputError(f"{name} must be a flat list or array, not {brief(values)}.")
    return array


def _below(name: str, array: np.ndarray, limit: int) -> np.ndarray:
    if array.dtype.kind not in "iu" and len(array):
        raise InputError(f"{name} must be whole numbers, not {brief(array.tolist())}.")
    numbers = array.astype(np.int64)
    if (index := _first_outside(numbers, limit)) >= 0:
        raise InputError(f"{name} must be from 0 to {limit - 1}, not {array[index]}.")
    return numbers


@atomic_kernel
def _first_outside(numbers: np.ndarray, limit: int) -> int:
    for index in range(len(numbers)):
        if not 0 <= numbers[index] < limit:
            return index
    return -1
