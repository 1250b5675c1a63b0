"""NumPy's functions that make arrays, view them, and move their elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._array import BOOL, FLOAT, Array, Traced, as_array, wrap
from ._errors import UnsupportedError, lost_derivative
from ._expressions import broadcast, moved, number
from ._kernel import Kernel, Point
from ._layout import Layout, address_of, dense, reshaped
from ._operands import (
    array_of,
    dtype_of,
    expression_of,
    holds_traced,
    joined,
    plain_copy,
    stacked,
    traced_in,
)
from ._protocols import FUNCTIONS, check_dtype, implements
from ._reductions import axis_of
from ._storage import Storage
from ._trace import Shape, Trace


def view(function: Callable[..., Any], trace: Trace, a: Any, *args: Any, **kwargs: Any) -> Any:
    """NumPy applies its own function to a stand-in, and so decides what is a view of what."""
    array = array_of(trace, a)
    size = array.storage.value.size
    stand_in, base = array.layout.stand_in(size)

    def same_view(result: Any) -> Any:
        if not result.shape and not (isinstance(result, np.ndarray) and isinstance(a, Array)):
            return array.item()
        offset = address_of(result) - base
        if 0 <= offset < size or result.size == 0:
            layout = Layout(result.shape, result.strides, offset if result.size else 0)
            return array.viewed_as(layout, result.flags.writeable)
        copy = Array(Storage(array.expression()), array.dtype)
        return copy.viewed_as(dense(result.shape))  # a reshape that had to copy

    made = function(stand_in, *args, **kwargs)
    return type(made)(map(same_view, made)) if isinstance(made, list | tuple) else same_view(made)


for _name in """transpose swapaxes moveaxis rollaxis squeeze expand_dims flip fliplr flipud rot90
    diagonal broadcast_to split array_split hsplit vsplit dsplit matrix_transpose
    unstack""".split():
    if hasattr(np, _name):
        implements(_name, masks=True)(partial(view, getattr(np, _name)))
implements("lib.stride_tricks.sliding_window_view", True)(partial(view, sliding_window_view))


def _check_order(order: str) -> None:
    if order not in ("C", "F"):
        raise UnsupportedError(f"adfold supports the orders 'C' and 'F', and not {order!r}")


@implements("reshape", masks=True)
def _reshape(
    trace: Trace,
    a: Any,
    shape: Any = None,
    order: str = "C",
    *,
    newshape: Any = None,
    copy: bool | None = None,
) -> Any:
    _check_order(order)
    shape = newshape if shape is None else shape
    if order == "F":
        return _reshape(trace, a.T, np.atleast_1d(shape)[::-1], copy=copy).T
    result = view(np.reshape, trace, a, shape)
    return result.copy() if copy else result


@implements("ravel", masks=True)
def _ravel(trace: Trace, a: Any, order: str = "C") -> Any:
    _check_order(order)
    return view(np.ravel, trace, a.T if order == "F" else a)


def _at_least(function: Callable[..., Any], trace: Trace, *arrays: Any) -> Any:
    results = [view(function, trace, array) for array in arrays]
    return results[0] if len(results) == 1 else tuple(results)


for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    implements(_name, masks=True)(partial(_at_least, getattr(np, _name)))


@implements("broadcast_arrays", masks=True)
def _broadcast_arrays(trace: Trace, *arrays: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(np.broadcast_to(array, shape) for array in arrays)


@implements("meshgrid")
def _meshgrid(trace: Trace, *axes: Any, indexing: str = "xy", sparse: bool = False) -> Any:
    sizes = [np.empty(np.size(axis), bool) for axis in axes]
    shapes = [part.shape for part in np.meshgrid(*sizes, indexing=indexing, sparse=True)]  # type: ignore[call-overload]
    parts = [np.reshape(axis, shape) for axis, shape in zip(axes, shapes, strict=True)]
    return tuple(part.copy() for part in (parts if sparse else np.broadcast_arrays(*parts)))


def _describe(function: Callable[..., Any], trace: Trace, *args: Any, **kwargs: Any) -> Any:
    """What depends on shapes and types alone."""

    def stand_in(value: Any) -> Any:
        if not holds_traced(value):
            return value
        array = array_of(trace, value)
        return np.broadcast_to(np.zeros((), array.dtype), array.shape)

    return function(*map(stand_in, args), **kwargs)


for _name in """shape ndim size result_type iscomplexobj isrealobj can_cast common_type
    diag_indices_from tril_indices_from triu_indices_from""".split():
    implements(_name, masks=True)(partial(_describe, getattr(np, _name)))


def _filled(trace: Trace, shape: Any, value: Any, dtype: Any, order: Any = "C") -> Any:
    """An array of doubles is traced, so that derivatives can be written into it."""
    shape = np.broadcast_shapes(shape)
    source = expression_of(trace, value)
    if np.dtype(dtype).kind in "biu":
        return np.full(shape, plain_copy(value), dtype, "F" if order == "F" else "C")
    check_dtype("a new array", dtype)
    array = as_array(wrap(broadcast(source, shape)))
    return array.copy("F") if order == "F" else array


def _like(
    value: Any,
    trace: Trace,
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    dtype = dtype_of(a) if dtype is None else dtype
    return _filled(trace, np.shape(a) if shape is None else shape, value, dtype, order)


def _new(value: Any, trace: Trace, shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _filled(trace, shape, value, dtype, order)


for _name, _value in {"zeros": 0, "empty": 0, "ones": 1}.items():
    implements(f"{_name}_like", masks=True)(partial(_like, _value))
    implements(_name, masks=True)(partial(_new, _value))


@implements("full_like", masks=True)
def _full_like(trace: Trace, a: Any, fill_value: Any, *args: Any, **options: Any) -> Any:
    return _like(fill_value, trace, a, *args, **options)


@implements("full", masks=True)
def _full(trace: Trace, shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    return _filled(
        trace, shape, fill_value, dtype_of(fill_value) if dtype is None else dtype, order
    )


@implements("asarray asanyarray", masks=True)
def _asarray(trace: Trace, a: Any, dtype: Any = None) -> Any:
    if dtype is None and dtype_of(a).kind in "iu":
        return np.asarray(a)
    array = array_of(trace, a)
    return (array if dtype is None else array.astype(dtype, copy=False))[...]


@implements("ascontiguousarray", masks=True)
def _ascontiguousarray(trace: Trace, a: Any, dtype: Any = None) -> Any:
    array = np.atleast_1d(_asarray(trace, a, dtype))
    return array.ravel().reshape(array.shape)


@implements("array", masks=True)
def _array(trace: Trace, object: Any, dtype: Any = None, *, copy: bool | None = True) -> Any:
    array = _asarray(trace, object, dtype)
    return array.copy() if copy else array


def _made_plainly(function: Callable[..., Any], trace: Trace, *args: Any, **kwargs: Any) -> Any:
    return _asarray(trace, function(*args, **kwargs))


for _name in ("eye", "identity", "arange", "tri"):
    implements(_name, masks=True)(partial(_made_plainly, getattr(np, _name)))

implements("copy", masks=True)(lambda trace, a, order="K": as_array(a).copy(order))
implements("astype", masks=True)(lambda trace, x, dtype, copy=True: x.astype(dtype, copy=copy))
FUNCTIONS.update(real=lambda trace, val: val.real, imag=lambda trace, val: val.imag)


@implements("concatenate concat")
def _concatenate(trace: Trace, arrays: Any, axis: Any = 0) -> Any:
    parts = [expression_of(trace, part) for part in arrays]
    if axis is None:
        parts, axis = [reshaped(part, (part.size,)) for part in parts], 0
    if any(not part.shape for part in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return wrap(joined(parts, axis_of(axis, len(parts[0].shape))))


@implements("stack")
def _stack(trace: Trace, arrays: Any, axis: int = 0) -> Any:
    parts = [expression_of(trace, part) for part in arrays]
    return wrap(stacked(parts, axis_of(axis, len(parts[0].shape) + 1)))


def _stack_along(axis: int, widen: Callable[[Any], Any], trace: Trace, tup: Any) -> Any:
    parts = [widen(array_of(trace, part)) for part in tup]
    return _concatenate(trace, parts, min(axis, parts[0].ndim - 1))


FUNCTIONS.update(
    hstack=partial(_stack_along, 1, np.atleast_1d),
    vstack=partial(_stack_along, 0, np.atleast_2d),
    dstack=partial(_stack_along, 2, np.atleast_3d),
    column_stack=partial(_stack_along, 1, lambda a: a if a.ndim > 1 else a.reshape(-1, 1)),
    append=lambda trace, arr, values, axis=None: _concatenate(trace, [arr, values], axis),
)


@implements("block")
def _block(trace: Trace, arrays: Any) -> Any:
    def depth_of(part: Any) -> int:
        return 1 + depth_of(part[0]) if isinstance(part, list) else 0

    def rank_of(part: Any) -> int:
        return max(map(rank_of, part)) if isinstance(part, list) else np.ndim(part)

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return _concatenate(trace, [build(inner) for inner in part], -depth_of(part))
        return array_of(trace, part)[(None,) * (rank - np.ndim(part))]

    rank = max(depth_of(arrays), rank_of(arrays))
    return build(arrays).copy()


@implements("roll", masks=True)
def _roll(trace: Trace, a: Any, shift: Any, axis: Any = None) -> Any:
    source = expression_of(trace, a)
    shape = source.shape
    if axis is None and len(shape) != 1:
        return _roll(trace, a.ravel(), shift, 0).reshape(shape)
    is_simple = type(shift) is int and (axis is None or type(axis) is int)
    pairs = [(shift, axis or 0)] if is_simple else np.broadcast(shift, 0 if axis is None else axis)
    shifts = [0] * len(shape)
    for distance, along in pairs:
        shifts[axis_of(along, len(shape))] -= int(distance)

    def mapping(kernel: Kernel, at: Point) -> Point:
        return tuple(map(kernel.wrap, at, shifts, shape))

    return wrap(moved(source, shape, mapping), a.dtype)


def _along(a: Any, axis: Any) -> tuple[Any, int]:
    return (a.ravel(), 0) if axis is None else (a, axis_of(axis, a.ndim))


@implements("take")
def _take(trace: Trace, a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = _along(array_of(trace, a), axis)
    if mode != "raise":
        indices = np.take(np.arange(a.shape[axis]), indices, mode=mode)  # type: ignore[call-overload]
    indices = np.asarray(indices, np.intp) if dtype_of(indices) == BOOL else indices
    return a[(slice(None),) * axis + (indices,)].copy()


def _places_along(shape: Shape, indices: Any, axis: int) -> tuple[Any, ...]:
    if np.ndim(indices) != len(shape):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    grid = np.indices((*shape[:axis], 1, *shape[axis + 1 :]), sparse=True)
    return (*grid[:axis], indices, *grid[axis + 1 :])


@implements("take_along_axis")
def _take_along_axis(trace: Trace, arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = _along(arr, axis)
    return arr[_places_along(arr.shape, indices, axis)]


def _gather_like(function: Any, trace: Trace, a: Any, how: Any, axis: Any) -> Any:
    """NumPy's function, applied to the places along an axis, says which to take."""
    a, axis = _along(array_of(trace, a), axis)
    return _take(trace, a, function(np.arange(a.shape[axis]), plain_copy(how)), axis)


FUNCTIONS.update(
    repeat=lambda trace, a, repeats, axis=None: _gather_like(np.repeat, trace, a, repeats, axis),
    delete=lambda trace, arr, obj, axis=None: _gather_like(np.delete, trace, arr, obj, axis),
    compress=lambda trace, condition, a, axis=None: _take(
        trace, a, np.flatnonzero(condition), axis
    ),
    extract=lambda trace, condition, arr: _take(trace, arr, np.flatnonzero(condition)),
)


@implements("insert")
def _insert(trace: Trace, arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, values = array_of(trace, arr), array_of(trace, values)
    new = arr.size + np.arange(values.size).reshape(values.shape)
    places = np.insert(np.arange(arr.size).reshape(arr.shape), obj, new, axis)
    return _concatenate(trace, [arr, values], None)[places]


@implements("tile")
def _tile(trace: Trace, A: Any, reps: Any) -> Any:
    counts = np.atleast_1d(reps).tolist()
    tiled = array_of(trace, A)[(None,) * (len(counts) - A.ndim)]
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count != 1:
            tiled = _gather_like(np.tile, trace, tiled, count, axis)
    return tiled.copy()


@implements("sort")
def _sort(trace: Trace, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = _along(a, axis)
    return _take_along_axis(trace, a, np.argsort(a.plain(), axis, kind="stable"), axis)


@implements("pad")
def _pad(
    trace: Trace, array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Any:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise UnsupportedError(f"adfold does not support numpy.pad with the mode {mode!r}")
    padded = array_of(trace, array)
    widths = np.broadcast_to(pad_width, (padded.ndim, 2)).tolist()
    values = np.broadcast_to(array_of(trace, constant_values), (padded.ndim, 2))
    for axis, (before, after) in enumerate(widths):
        if mode != "constant":
            places = np.pad(np.arange(padded.shape[axis]), (before, after), mode)  # type: ignore[call-overload]
            padded = _take(trace, padded, places, axis) if before or after else padded
        elif before or after:
            sides = [
                _filled(trace, (*padded.shape[:axis], n, *padded.shape[axis + 1 :]), value, FLOAT)
                for n, value in zip((before, after), values[axis], strict=True)
            ]
            padded = _concatenate(trace, [sides[0], padded, sides[1]], axis)
    return padded.copy()


@implements("diag")
def _diag(trace: Trace, v: Any, k: int = 0) -> Any:
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return np.diagonal(v, k)
    matrix, places = wrap(number(trace, 0, (len(v) + abs(k),) * 2)), np.arange(len(v))
    matrix[places + max(-k, 0), places + max(k, 0)] = v
    return matrix


def _triangle(is_lower: bool, trace: Trace, m: Any, k: int = 0) -> Any:
    rows, columns = (array_of(trace, np.arange(n)) for n in (m.shape[-2:] * 2)[:2])
    return np.where(
        columns <= rows[:, None] + k if is_lower else columns >= rows[:, None] + k, m, 0.0
    )


FUNCTIONS.update(tril=partial(_triangle, True), triu=partial(_triangle, False))


def _target(name: str, a: Any, value: Any) -> Any:
    """The value that a function in place writes, which must be plain if its target is."""
    if isinstance(a, Traced):
        return value
    if any(part.expression().is_active for part in traced_in(value)):
        raise lost_derivative(f"numpy.{name} into a plain array")
    return plain_copy(value)


@implements("copyto", masks=True)
def _copyto(
    trace: Trace, dst: Any, src: Any, casting: str = "same_kind", where: Any = True
) -> None:
    src = _target("copyto", dst, src)
    dst[...] = src if where is True else _target("copyto", dst, np.where(where, src, dst))


@implements("put_along_axis")
def _put_along_axis(trace: Trace, arr: Any, indices: Any, values: Any, axis: int) -> None:
    places = _places_along(arr.shape, indices, axis_of(axis, arr.ndim))
    arr[places] = _target("put_along_axis", arr, values)


@implements("fill_diagonal", masks=True)
def _fill_diagonal(trace: Trace, a: Any, val: Any) -> None:
    val, places = _target("fill_diagonal", a, val), np.arange(min(a.shape))
    a[(places,) * a.ndim] = np.ravel(val)[places % math.prod(np.shape(val))]
