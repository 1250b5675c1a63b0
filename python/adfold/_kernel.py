"""Builds one kernel of the C library from lazy expressions."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from . import _core
from ._core import Handle, Index, Real
from ._trace import Shape, Trace

if TYPE_CHECKING:
    from ._expressions import Expression


class Position:
    """A kernel's index: an offset plus multiples of ranges, wraps and lookups, which themselves
    have no `terms`. A kernel makes each position once, so that an expression which is read twice at
    one place is built once, however the two reads came there."""

    __slots__ = ("index", "offset", "terms", "wraps")

    def __init__(self, index: Index, offset: int = 0, terms: Terms | None = None) -> None:
        self.index, self.offset, self.terms = index, offset, terms
        self.wraps: tuple[Position, int, int] | None = None  # a position, a shift and a period


Terms = tuple[tuple[Position, int], ...]
Point = tuple[Position, ...]
ZERO = Position(Index(0), 0, ())


def indices(at: Sequence[Position], shape: Shape) -> list[Index]:
    """The library's arrays and kernels have no axes of length 1."""
    return [position.index for position, n in zip(at, shape, strict=True) if n != 1]


def element(at: Point, shape: Shape) -> list[Index]:
    return indices(at, shape) or [ZERO.index]


class Kernel:
    __slots__ = ("trace", "tape", "number", "repeats", "nodes", "positions", "ranges", "points")

    def __init__(self, trace: Trace, repeats: bool = False) -> None:
        self.trace, self.tape = trace, trace.tape
        trace.kernels += 1
        self.number = trace.kernels
        self.repeats = repeats  # it computes anew what an earlier kernel has, in order to store it
        self.nodes: dict[tuple[Expression, Point], Real] = {}
        self.positions: dict[Hashable, Position] = {}
        self.ranges: dict[tuple[int, int], Position] = {}
        self.points = 0

    def __enter__(self) -> Kernel:
        # An outer kernel may still read an array that has been dropped since it began.
        if self.trace.open_kernels == 0:
            self.tape.release_dropped()
        self.trace.open_kernels += 1
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.trace.open_kernels -= 1
        for position in self.ranges.values():
            position.index.release()
        if kind:
            self.trace.close("a traced array was used after a kernel of its function had failed")
        else:
            self.trace.count_points(self.points)

    def box(self, shape: Shape) -> Point:
        """Ranges over a shape. Stores over one shape share them, and so run in one pass."""
        self.points += math.prod(shape)
        return tuple([self._range(axis, n) for axis, n in enumerate(shape)])

    def _range(self, axis: int, extent: int) -> Position:
        if extent == 1:
            return ZERO
        if (axis, extent) not in self.ranges:
            self.ranges[axis, extent] = Position(self.tape.range(extent))
        return self.ranges[axis, extent]

    def affine(self, offset: int, parts: Sequence[tuple[Position, int]]) -> Position:
        weights: dict[Position, int] = {}
        for position, factor in parts:
            offset += factor * position.offset
            for atom, weight in ((position, 1),) if position.terms is None else position.terms:
                weights[atom] = weights.get(atom, 0) + factor * weight
        terms = tuple([term for term in weights.items() if term[1]])
        if offset == 0 and len(terms) == 1 and terms[0][1] == 1:
            return terms[0][0]
        if offset == 0 and not terms:
            return ZERO
        found = self.positions.get((offset, terms))
        if found is None:
            index = None
            for atom, weight in terms:
                scaled = atom.index if weight == 1 else atom.index.mul(Index(weight))
                index = scaled if index is None else index.add(scaled)
            index = (index or ZERO.index).shift(offset)
            found = self.positions[offset, terms] = Position(index, offset, terms)
        return found

    def wrap(self, position: Position, shift: int, period: int) -> Position:
        """A periodic neighbour. Two wraps become one, which the library can run as a stencil."""
        if position.wraps and position.wraps[2] == period:
            position, earlier, _ = position.wraps
            shift += earlier
        shift = (shift + period // 2) % period - period // 2
        if shift == 0:
            return position
        key = (position, shift, period)
        found = self.positions.get(key)
        if found is None:
            found = self.positions[key] = Position(position.index.shift(shift).wrap(period))
            found.wraps = key
        return found

    def digit(self, position: Position, unit: int, base: int) -> Position:
        """position // unit % base."""
        if base == 1:
            return ZERO
        key = ("digit", position, unit, base)
        if key not in self.positions:
            self.positions[key] = Position(position.index.div(unit).wrap(base))
        return self.positions[key]

    def lookup(self, index_map: Handle, shape: Shape, at: Point) -> Position:
        found = self.positions.get((index_map, at))
        if found is None:
            found = Position(_core.lookup(index_map, element(at, shape)))
            self.positions[index_map, at] = found
        return found

    def value(self, expression: Expression, at: Point) -> Real:
        """An expression's element at a point."""
        if expression.real is not None:
            return expression.real
        node = self.nodes.get((expression, at))
        if node is None:
            if expression.handle is not None:
                node = _core.read(expression.handle, element(at, expression.shape))
            elif expression.is_better_stored(self):
                expression.store()
                return self.value(expression, at)
            else:
                expression.kernel = self.number
                node = expression.build(self, at)
            self.nodes[expression, at] = node
        return node
