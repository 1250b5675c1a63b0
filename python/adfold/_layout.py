"""Views, as NumPy has them: a shape, strides and an offset into a row-major array."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._expressions import SMALL_PART, Expression, moved, number, read_element, stored
from ._kernel import Kernel, Point, element
from ._trace import Shape

_COST_OF_DIVISIONS = 6


class Layout(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int

    def stand_in(self, size: int) -> tuple[NDArray[Any], int]:
        """An array of bytes with this layout, and the address of its base. NumPy's own functions
        make views of it, which never touches the memory."""
        base = np.empty(max(size, 1), np.uint8)
        offset = 0 if 0 in self.shape else self.offset
        return np.ndarray(self.shape, np.uint8, base, offset, self.strides), address_of(base)


def address_of(array: NDArray[Any]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


@lru_cache(1024)
def dense(shape: Shape) -> Layout:
    return Layout(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))), 0)


def coordinates(place: int, shape: Shape) -> Shape:
    return tuple([place // step % n for step, n in zip(dense(shape).strides, shape, strict=True)])


@dataclass(frozen=True)
class Affine:
    """For each axis of a base: an offset, and the factors of the view's axes."""

    rows: tuple[tuple[int, tuple[tuple[int, int], ...]], ...]

    def __call__(self, kernel: Kernel, at: Point) -> Point:
        return tuple(
            [
                kernel.affine(offset, [(at[axis], factor) for axis, factor in factors])
                for offset, factors in self.rows
            ]
        )


@lru_cache(1024)
def affine(layout: Layout, base: Shape) -> Affine | None:
    """The view's elements as indices of the base, unless that takes a division, as it does where
    a reshape has merged axes. The view is not empty."""
    origin = coordinates(layout.offset, base)
    steps = [
        (axis, coordinates(layout.offset + stride, base))
        for axis, stride in enumerate(layout.strides)
        if layout.shape[axis] > 1
    ]
    rows = []
    for k, (start, extent) in enumerate(zip(origin, base, strict=True)):
        factors = tuple((axis, step[k] - start) for axis, step in steps if step[k] != start)
        reach = [factor * (layout.shape[axis] - 1) for axis, factor in factors]
        low, high = sum(min(r, 0) for r in reach), sum(max(r, 0) for r in reach)
        if start + low < 0 or start + high >= extent:
            return None
        rows.append((start, factors))
    return Affine(tuple(rows))


def flattened(source: Expression) -> Expression:
    """The elements along one axis, on which every view is affine."""
    if source.flat is not None:
        return source.flat
    trace, shape = source.trace, (source.size,)
    if source.real is not None:
        return Expression(trace, shape, source.is_active, source.real)
    with Kernel(trace) as kernel:
        at = kernel.box(source.shape)
        value = kernel.value(source, at)
        place = kernel.affine(0, list(zip(at, dense(source.shape).strides, strict=True)))
        handle, stores = trace.tape.filled(shape, 0), trace.tape.begin()
        stores.add(None, None, value, handle, element((place,), shape))
        trace.tape.run(stores)
    source.flat = stored(trace, shape, source.is_active, handle)
    return source.flat


def viewed(source: Expression, layout: Layout) -> Expression:
    if layout == dense(source.shape):
        return source
    if 0 in layout.shape:
        return number(source.trace, 0, layout.shape)
    if not layout.shape:
        return read_element(source, coordinates(layout.offset, source.shape))
    mapping = affine(layout, source.shape)
    if mapping is not None:
        return moved(source, layout.shape, mapping)
    is_small = SMALL_PART * math.prod(layout.shape) <= source.size
    if source.flat or not (is_small or source.ties or source.real):
        return viewed(flattened(source), layout)
    units, extents = dense(source.shape).strides, source.shape

    def by_division(kernel: Kernel, at: Point) -> Point:
        place = kernel.affine(layout.offset, list(zip(at, layout.strides, strict=True)))
        return tuple(kernel.digit(place, *digit) for digit in zip(units, extents, strict=True))

    return moved(source, layout.shape, by_division, _COST_OF_DIVISIONS)


def reshaped(source: Expression, shape: Shape) -> Expression:
    return viewed(source, dense(shape))
