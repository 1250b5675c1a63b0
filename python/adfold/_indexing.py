"""NumPy's indexing: slices, which give views, and arrays of integers or booleans, which gather and
scatter."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _devices
from ._array import BOOL, PROTOCOLS, Array, Traced, wrap
from ._core import Handle, Reducer
from ._errors import UnsupportedError
from ._expressions import Expression, Mapping, apply, broadcast, moved
from ._kernel import ZERO, Kernel, Point
from ._layout import Layout, reshaped, viewed
from ._operands import expression_of, plain_copy, without_repeats
from ._storage import Write
from ._trace import Shape, Trace

_COST_OF_A_GATHER = 2
_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


class Selection(NamedTuple):
    """A view, and the arrays that index some of its axes. Their broadcast shape takes the place of
    those axes, from `first` on."""

    view: Layout
    arrays: dict[int, Any]
    first: int

    def common_shape(self) -> Shape:
        try:
            return np.broadcast_shapes(*(tuple(array.shape) for array in self.arrays.values()))
        except ValueError as error:
            raise IndexError(f"indexing arrays could not be broadcast together: {error}") from None

    def mapping(self, trace: Trace) -> tuple[Shape, Mapping]:
        """The shape of what is selected, and where each of its elements lies in the view."""
        common, first = self.common_shape(), self.first
        end = first + len(common)
        others = [n for axis, n in enumerate(self.view.shape) if axis not in self.arrays]
        maps = {
            axis: _index_map(trace, array, self.view.shape[axis])
            for axis, array in self.arrays.items()
            if 0 not in common
        }
        rank = len(self.view.shape)

        def mapping(kernel: Kernel, at: Point) -> Point:
            rest, place = iter(at[:first] + at[end:]), []
            for axis in range(rank):
                if axis in maps:
                    handle, shape = maps[axis]
                    own = zip(at[end - len(shape) : end], shape, strict=True)
                    point = tuple([ZERO if n == 1 else position for position, n in own])
                    place.append(kernel.lookup(handle, shape, point))
                else:
                    place.append(next(rest))
            return tuple(place)

        return (*others[:first], *common, *others[first:]), mapping

    def last_of_repeats(self, trace: Trace, rank: int) -> Expression | None:
        """NumPy assigns the last of the values for one element. This is a mask of those, if any
        element repeats. Indices on a GPU are left to the library, which refuses repeats."""
        if not all(isinstance(array, np.ndarray) for array in self.arrays.values()):
            return None
        extents = [self.view.shape[axis] for axis in self.arrays]
        places = np.ravel_multi_index(
            [array.astype(np.intp, copy=False) for array in self.arrays.values()], extents, "wrap"
        )
        if np.all(np.diff(places.ravel()) > 0):
            return None
        order = np.arange(places.size).reshape(places.shape)
        latest = np.empty(np.prod(extents), np.intp)
        latest[places] = order
        is_last = latest[places] == order
        trailing = (1,) * (rank - self.first - places.ndim)
        return (
            None
            if is_last.all()
            else expression_of(trace, is_last.reshape(places.shape + trailing))
        )


def _index_map(trace: Trace, array: Any, extent: int) -> tuple[Handle, Shape]:
    if not isinstance(array, np.ndarray):
        return trace.tape.index_map(_devices.indices_of(array)), tuple(array.shape)
    array = without_repeats(array)
    return trace.workspace.constants.indices(
        trace.tape, array, extent, trace.is_replay
    ), array.shape


def _index_of(part: Any) -> Any:
    """One part of a key: None, an ellipsis, a slice, an int, or an array."""
    if part is None or part is Ellipsis or type(part) in (int, slice):
        return part
    if not isinstance(part, np.ndarray | Traced) and _devices.device_of(part) is not None:
        return part
    array: NDArray[Any] = np.asarray(plain_copy(part))
    if array.size == 0 and isinstance(part, list | tuple):
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(_BAD_INDEX)
    if array.ndim == 0 and array.dtype == BOOL:
        raise UnsupportedError("adfold does not support a single boolean as an index")
    return operator.index(array) if array.ndim == 0 else array


def _axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return part.ndim if isinstance(part, np.ndarray) and part.dtype == BOOL else 1


def select(layout: Layout, key: Any) -> Selection:
    parts = [_index_of(part) for part in (key if isinstance(key, tuple) else (key,))]
    spare = len(layout.shape) - sum(map(_axes_taken, parts))
    if spare < 0:
        raise IndexError(
            f"too many indices for array: array is {len(layout.shape)}-dimensional, but "
            f"{len(layout.shape) - spare} were indexed"
        )
    if sum(part is Ellipsis for part in parts) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")

    shape: list[int] = []
    strides: list[int] = []
    arrays: dict[int, Any] = {}
    advanced: list[int] = []  # the parts that are arrays or integers
    offset, axis, first = layout.offset, 0, 0
    for k, part in enumerate(parts):
        count = spare if part is Ellipsis else _axes_taken(part)
        extents, steps = layout.shape[axis : axis + count], layout.strides[axis : axis + count]
        if part is None:
            extents, steps = (1,), (0,)
        elif isinstance(part, slice):
            taken = range(*part.indices(extents[0]))
            offset += taken.start * steps[0]
            extents, steps = (len(taken),), (steps[0] * taken.step if len(taken) > 1 else 1,)
        elif part is not Ellipsis:
            first = first if advanced else len(shape)
            advanced.append(k)
            if isinstance(part, int):
                if not -extents[0] <= part < extents[0]:
                    raise IndexError(
                        f"index {part} is out of bounds for axis {axis} with size {extents[0]}"
                    )
                offset += part % extents[0] * steps[0]
                extents = steps = ()
            elif isinstance(part, np.ndarray) and part.dtype == BOOL:
                if part.shape != extents:
                    raise IndexError(
                        f"a boolean index of shape {part.shape} does not match the indexed axes, "
                        f"of shape {extents}"
                    )
                arrays.update(enumerate(part.nonzero(), len(shape)))
            else:
                arrays[len(shape)] = part
        shape += extents
        strides += steps
        axis += count
    view = Layout((*shape, *layout.shape[axis:]), (*strides, *layout.strides[axis:]), offset)
    are_adjacent = not advanced or advanced[-1] - advanced[0] < len(advanced)
    return Selection(view, arrays, first if are_adjacent else 0)


def get_item(array: Array, key: Any) -> Any:
    shape, strides, offset = array.layout
    if type(key) is int and shape and -shape[0] <= key < shape[0]:
        return array.item_at(Layout(shape[1:], strides[1:], offset + key % shape[0] * strides[0]))
    selection = select(array.layout, key)
    if not selection.arrays:
        has_dots = any(part is Ellipsis for part in (key if isinstance(key, tuple) else (key,)))
        return (array.viewed_as if has_dots else array.item_at)(selection.view)
    array.owner.check_open()
    shape, mapping = selection.mapping(array.owner)
    source = viewed(array.storage.current(), selection.view)
    return wrap(moved(source, shape, mapping, _COST_OF_A_GATHER), array.dtype)


def _check_writeable(array: Array) -> None:
    array.owner.check_open()
    if not array.is_writeable:
        raise ValueError("assignment destination is read-only")


def _cast(array: Array, value: Any) -> Expression:
    source = expression_of(array.owner, value)
    return apply("not_equal", source, 0) if array.dtype is BOOL else source


def assign(array: Array, value: Expression) -> None:
    """Replaces all of a view's elements."""
    _check_writeable(array)
    array.storage.write(Write(array.layout, None, broadcast(value, array.shape)))


def _leading_mask(array: Array, key: Any) -> Expression | None:
    """A key that is one array of booleans, as a mask with the array's rank."""
    if not isinstance(key, Array | np.ndarray) or key.dtype != BOOL or not key.shape:
        return None
    if key.shape != array.shape[: key.ndim]:
        return None
    return reshaped(expression_of(array.owner, key), key.shape + (1,) * (array.ndim - key.ndim))


def set_item(array: Array, key: Any, value: Any) -> None:
    _check_writeable(array)
    is_one_number = isinstance(value, float | int | Traced) and not getattr(value, "shape", ())
    if is_one_number and (mask := _leading_mask(array, key)):
        assign(array, apply("select", mask, _cast(array, value), array.expression()))
        return
    selection = select(array.layout, key)
    if selection.arrays:
        _scatter(array, selection, _cast(array, value), None)
        return
    # `a[1:] += b` updates the view, and then assigns that view to itself.
    if isinstance(value, Array) and (value.storage, value.layout) == (
        array.storage,
        selection.view,
    ):
        return
    source = broadcast(_cast(array, value), selection.view.shape)
    array.storage.write(Write(selection.view, None, source))


def _scatter(
    array: Array, selection: Selection, value: Expression, reducer: Reducer | None
) -> None:
    shape, mapping = selection.mapping(array.owner)
    value = broadcast(value, shape)
    mask = None if reducer or 0 in shape else selection.last_of_repeats(array.owner, len(shape))
    write = Write(selection.view, mapping, value, mask and broadcast(mask, shape))
    array.storage.write(write, reducer)


def join_at(array: Array, key: Any, value: Expression, reducer: Reducer) -> None:
    """As np.add.at: every value is joined into its element, even where indices repeat."""
    _check_writeable(array)
    selection = select(array.layout, key)
    if selection.arrays:
        _scatter(array, selection, value, reducer)
    else:
        value = broadcast(value, selection.view.shape)
        array.storage.write(Write(selection.view, None, value), reducer)


PROTOCOLS["getitem"], PROTOCOLS["setitem"] = get_item, set_item
