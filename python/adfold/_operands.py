"""Turns whatever NumPy would take for an array into an expression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _devices
from ._array import BOOL, FLOAT, Array, Traced, as_array, wrap
from ._errors import StaleError, UnsupportedError
from ._expressions import Expression, Shared, broadcast, number, stored
from ._layout import dense, reshaped
from ._storage import Storage, Write
from ._trace import Trace


def traced_in(value: Any) -> Iterator[Traced]:
    """The traced values in nested lists, tuples and arrays of objects."""
    if isinstance(value, Traced):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from traced_in(part)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from traced_in(list(value.flat))


def holds_traced(value: Any) -> bool:
    return next(traced_in(value), None) is not None


def real_array(value: Any) -> NDArray[Any]:
    """Plain data as an array of some real type."""
    if isinstance(value, np.ma.MaskedArray):
        raise UnsupportedError("adfold does not support numpy.ma; use np.where")
    if isinstance(value, np.matrix):
        raise UnsupportedError("adfold does not support numpy.matrix; use np.asarray of it, and @")
    is_foreign = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array: NDArray[Any] = np.from_dlpack(value) if is_foreign else np.asarray(value)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == object and all(isinstance(x, Real | Decimal) for x in array.flat):
        return array.astype(np.float64)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float64):  # such as bfloat16
        return array.astype(np.float64)
    raise UnsupportedError(
        f"adfold computes with real numbers, and this is a {type(value).__name__} of {array.dtype}"
    )


def without_repeats(array: NDArray[Any]) -> NDArray[Any]:
    """Undoes a broadcast."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def _constant(trace: Trace, array: NDArray[Any]) -> Expression:
    core = without_repeats(array)
    if core.size <= 1:
        return number(trace, float(core.flat[0]) if core.size else 0, array.shape)
    handle = trace.workspace.constants.numbers(trace.tape, core, trace.is_replay)
    return broadcast(stored(trace, core.shape, False, handle, Shared), array.shape)


def expression_of(trace: Trace, value: Any) -> Expression:
    if isinstance(value, Traced):
        expression = value.expression()
        if value.owner is not trace:
            trace.check_open()
            raise StaleError(
                "traced arrays of two different calls met. Derivatives do not nest: for second "
                "ones use adfold.hvp or adfold.hessian"
            )
        return expression
    if isinstance(value, float | int):
        return number(trace, float(value))
    if holds_traced(value):
        if isinstance(value, np.ndarray):
            return reshaped(expression_of(trace, list(value.flat)), value.shape)
        return stacked([expression_of(trace, part) for part in value], 0)
    if not isinstance(value, np.ndarray) and _devices.device_of(value) is not None:
        buffer = _devices.numbers_of(value)
        trace.kept.append(buffer)  # the copy is made in the order of the stream
        return stored(trace, tuple(buffer.shape), False, trace.tape.input(buffer, None, False))
    return _constant(trace, real_array(value))


def dtype_of(value: Any) -> np.dtype[Any]:
    if isinstance(value, Traced):
        return value.dtype
    if isinstance(value, float):
        return FLOAT
    if traced := list(traced_in(value)):
        return BOOL if all(part.dtype is BOOL for part in traced) else FLOAT
    return FLOAT if _devices.device_of(value) is not None else real_array(value).dtype


def array_of(trace: Trace, value: Any) -> Array:
    """A traced array, of rank 0 if need be. It is the value itself if that is one."""
    if isinstance(value, Array) and value.owner is trace:
        return value
    return as_array(wrap(expression_of(trace, value), BOOL if dtype_of(value) == BOOL else FLOAT))


def plain_copy(value: Any, is_writeable: bool = True) -> Any:
    """The numbers of each traced array in nested lists and tuples."""
    if isinstance(value, Traced):
        array = value.plain() if is_writeable else value.plain_alias()
        return array[()] if array.ndim == 0 else array
    if type(value) in (list, tuple):
        return type(value)(plain_copy(part, is_writeable) for part in value)
    if holds_traced(value):
        return np.array(plain_copy(value.tolist()))
    return value


def joined(parts: Sequence[Expression], axis: int) -> Expression:
    """Concatenates parts of one rank."""
    trace, first = parts[0].trace, parts[0].shape
    for k, part in enumerate(parts):
        others = part.shape[:axis] + part.shape[axis + 1 :]
        if len(part.shape) != len(first) or others != first[:axis] + first[axis + 1 :]:
            raise ValueError(
                f"the arrays to join must match except along axis {axis}, but number 0 has the "
                f"shape {first} and number {k} has {part.shape}"
            )
    shape = (*first[:axis], sum(part.shape[axis] for part in parts), *first[axis + 1 :])
    if all(part.size == 1 for part in parts):
        handle = trace.tape.pack(shape, [part.scalar() for part in parts])
        return stored(trace, shape, any(part.is_active for part in parts), handle)
    storage, whole, offset = Storage(number(trace, 0, shape)), dense(shape), 0
    for part in parts:
        view = whole._replace(shape=part.shape, offset=offset)
        storage.write(Write(view, None, part), is_apart=True)
        offset += part.shape[axis] * whole.strides[axis]
    return storage.current()


def stacked(parts: Sequence[Expression], axis: int) -> Expression:
    shape = parts[0].shape
    if any(part.shape != shape for part in parts):
        raise ValueError("all input arrays must have the same shape")
    return joined([reshaped(part, (*shape[:axis], 1, *shape[axis:])) for part in parts], axis)
