"""Lazy array expressions, and the rule for when one is stored.

An expression never changes its value. It is computed inside each kernel that needs it, until
storing it is cheaper. The rule looks only at shapes and operations, never at numbers, the mode or
the time, so the replay of a step runs the same kernels as its first run."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from . import _core
from ._core import OPERATIONS, Buffer, Handle, Real, Reducer
from ._kernel import ZERO, Kernel, Point, indices
from ._trace import Floats, Shape, Trace

Mapping = Callable[[Kernel, Point], Point]

# Costs are in additions. Storing an array and reading it back, forwards and in the adjoint, costs
# about as much as this many for each element.
_COST_OF_STORING = 20
# What a second kernel needs again is likely to be needed by a third, so it is stored sooner.
_COST_OF_REPEATING = 6
# An expression that is far larger than all that it reads, such as the distances of all pairs, is
# recomputed this many times more willingly, since storing it is what makes NumPy slow.
_RELUCTANCE = 8
_MOST_DEPTH = 40
_MOST_DEFERRED = 2
# What has at most one in this many of an array's elements is a small part of it.
SMALL_PART = 8

# These have no derivative.
_STEPS = frozenset(
    """less less_equal greater greater_equal equal not_equal logical_and logical_or logical_not
    floor ceil trunc round rint stop_derivative""".split()
)
_CHEAP = "add sub mul neg square abs fabs max min fmax fmin select clamp copysign replace_value"
_COSTS = {"div": 3, "sqrt": 3} | dict.fromkeys([*_STEPS, *_CHEAP.split()], 1)
_COST_OF_A_FUNCTION = 8


class Ties(NamedTuple):
    """Of a mask: see _ties.py."""

    if_unequal: Expression
    operands: tuple[tuple[Expression, Expression], ...]


class Expression:
    """An array of doubles. If `real` is set, every element is that. Else, if `handle` is set, the
    elements are stored. Else a subclass says how to compute them from `operands`."""

    __slots__ = (
        *("trace", "shape", "size", "is_active", "real", "handle", "operands", "flat"),
        *("cost", "depth", "largest_read", "readers", "parts", "ties", "kernel", "__weakref__"),
    )
    is_shared = False  # others hold its handle, so a store must go into a copy

    def __init__(
        self,
        trace: Trace,
        shape: Shape,
        is_active: bool,
        real: Real | None = None,
        handle: Handle | None = None,
    ) -> None:
        self.trace, self.shape, self.is_active = trace, shape, is_active
        self.size = self.largest_read = math.prod(shape)
        self.real, self.handle = real, handle
        self.operands: tuple[Expression, ...] = ()
        self.flat: Expression | None = None
        self.cost = self.depth = self.kernel = 0
        self.readers: dict[Hashable, float] | None = None
        self.parts: WeakValueDictionary[int, Expression] | None = None  # small ones that read it
        self.ties: Ties | None = None

    def depend_on(self, operands: tuple[Expression, ...], cost: int) -> None:
        self.operands = operands
        depth, largest, previous = 0, 1, None
        for operand in operands:
            if operand.real is not None or operand is previous:
                continue
            if operand.depth >= _MOST_DEPTH:
                operand.store()
            cost += operand.cost
            if operand.depth > depth:
                depth = operand.depth
            if operand.largest_read > largest:
                largest = operand.largest_read
            previous = operand
        self.cost = cost if self.size > 1 else 0
        self.depth, self.largest_read = depth + 1, largest

    def build(self, kernel: Kernel, at: Point) -> Real:
        raise NotImplementedError

    def costs_more_than(self, limit: float) -> bool:
        return self.cost > (limit * _RELUCTANCE if self.size > 4 * self.largest_read else limit)

    def is_better_stored(self, kernel: Kernel) -> bool:
        if self.size == 1:
            return True
        is_again = self.kernel not in (0, kernel.number) and not kernel.repeats
        return is_again and self.costs_more_than(_COST_OF_REPEATING)

    def count_reader(self, key: Hashable, times: float) -> None:
        """Notes that each element will be computed `times` more often, unless it is stored."""
        if self.cost == 0:
            return
        self.readers = self.readers or {}
        self.readers[key] = times
        if self.costs_more_than(_COST_OF_STORING / sum(self.readers.values())):
            self.store()

    def compute(self, kernel: Kernel) -> None:
        at = kernel.box(self.shape)
        self.keep(self.build(kernel, at), indices(at, self.shape))

    def keep(self, node: Real, ranges: list[_core.Index]) -> None:
        if ranges:
            self.handle = self.trace.tape.map(node, ranges)
        else:
            self.real = self.trace.tape.checked(node)

    def store(self) -> None:
        if self.real is not None or self.handle is not None:
            return
        with Kernel(self.trace, repeats=self.kernel != 0) as kernel:
            self.compute(kernel)
        self.operands, self.readers = (), None
        self.cost = self.depth = 0
        self.largest_read = self.size

    def scalar(self) -> Real:
        """The only element."""
        self.store()
        assert self.real is not None
        return self.real

    def array(self) -> Handle:
        self.store()
        if self.handle is None:
            real, tape = self.scalar(), self.trace.tape
            if not self.is_active or self.size == 0:
                self.handle = tape.filled(self.shape, real.value())
            elif self.size == 1:
                self.handle = tape.pack(self.shape, [real])
            else:
                with Kernel(self.trace) as kernel:
                    self.handle = tape.map(real, indices(kernel.box(self.shape), self.shape))
        return self.handle

    def values(self) -> Floats:
        """A plain copy of the numbers."""
        self.store()
        values = self.trace.workspace.empty(self.shape)
        if self.real is not None:
            values.fill(self.real.value())
        else:
            self.trace.tape.values(self.array(), Buffer(values))
        return values


class Shared(Expression):
    __slots__ = ()
    is_shared = True


def number(trace: Trace, value: float, shape: Shape = ()) -> Expression:
    return Expression(trace, shape, False, Real(value))


def stored(
    trace: Trace, shape: Shape, is_active: bool, handle: Handle, kind: type[Expression] = Expression
) -> Expression:
    made = kind(trace, shape, is_active, None, handle)
    if made.size <= 1:
        made.real = trace.tape.checked(_core.read(handle, [ZERO.index])) if made.size else Real(0)
    return made


class Operation(Expression):
    __slots__ = ("name",)
    name: str

    def build(self, kernel: Kernel, at: Point) -> Real:
        operands, value = self.operands, kernel.value
        if len(operands) == 2:  # the usual case, without the time of a comprehension
            return OPERATIONS[self.name](value(operands[0], at), value(operands[1], at))
        return OPERATIONS[self.name](*[value(operand, at) for operand in operands])


def apply(name: str, *given: Expression | float) -> Expression:
    """One of the library's operations, with NumPy's broadcasting. Some operand is no number."""
    for operand in given:
        if isinstance(operand, Expression):
            trace = operand.trace
    return combine(
        name, tuple([x if isinstance(x, Expression) else number(trace, x) for x in given])
    )


def combine(name: str, operands: tuple[Expression, ...]) -> Expression:
    made = _operation(name, operands)
    if name in _STEPS:
        made.ties = _ties_of(name, operands, made)
    return made


def _ties_of(name: str, operands: tuple[Expression, ...], mask: Expression) -> Ties | None:
    if name in ("equal", "not_equal") and mask.size > 1 and any(x.is_active for x in operands):
        return Ties(
            number(mask.trace, float(name == "not_equal"), mask.shape),
            ((operands[0], operands[1]),),
        )
    pairs = [pair for x in operands if x.ties for pair in x.ties.operands]
    if not pairs:
        return None
    unequal = tuple(x.ties.if_unequal if x.ties else x for x in operands)
    return Ties(_operation(name, unequal), tuple(dict.fromkeys(pairs)))


def _operation(name: str, operands: tuple[Expression, ...]) -> Expression:
    trace, shape = operands[0].trace, operands[0].shape
    reals, is_active, broadcasts = [], False, False
    for operand in operands:
        if operand.shape != shape and operand.shape:
            broadcasts = broadcasts or bool(shape)
            shape = np.broadcast_shapes(shape, operand.shape) if shape else operand.shape
        is_active |= operand.is_active
        if operand.real is not None:
            reals.append(operand.real)
    is_active = is_active and name not in _STEPS
    if len(reals) == len(operands):
        return Expression(trace, shape, is_active, OPERATIONS[name](*reals))
    if 0 in shape:
        return number(trace, 0, shape)
    if broadcasts:
        operands = tuple([x if x.size == 1 else broadcast(x, shape) for x in operands])
    made = Operation(trace, shape, is_active)
    made.name = name
    made.depend_on(operands, _COSTS.get(name, _COST_OF_A_FUNCTION))
    return made


class Moved(Expression):
    """Another expression, read at other places: a slice, a broadcast, a roll or a gather."""

    __slots__ = ("mapping",)
    mapping: Mapping

    def build(self, kernel: Kernel, at: Point) -> Real:
        return kernel.value(self.operands[0], self.mapping(kernel, at))


def moved(
    source: Expression, shape: Shape, mapping: Mapping, cost: int = 0, times: float | None = None
) -> Expression:
    """`cost` is that of the mapping itself. Equal mappings count as one reader."""
    made = _moved(source, shape, mapping, cost, times)
    if source.ties:
        unequal = _moved(source.ties.if_unequal, shape, mapping, cost, times)
        made.ties = Ties(unequal, source.ties.operands)
    return made


def _note_part(part: Expression, whole: Expression) -> None:
    """A store into an array may copy its small parts that are still needed, and not all of it."""
    while whole.size >= SMALL_PART * part.size:
        if whole.parts is None:
            whole.parts = WeakValueDictionary()
        whole.parts[id(part)] = part
        if not isinstance(whole, Moved) or not whole.operands:
            return
        whole = whole.operands[0]


def _moved(
    source: Expression, shape: Shape, mapping: Mapping, cost: int, times: float | None
) -> Expression:
    size = math.prod(shape)
    if size == 0:
        return number(source.trace, 0, shape)
    source.count_reader(mapping, times or max(1, size / source.size) * (1 + cost))
    if source.real is not None:
        return Expression(source.trace, shape, source.is_active, source.real)
    made = Moved(source.trace, shape, source.is_active)
    made.mapping = mapping
    made.depend_on((source,), cost)
    if size == 1:
        made.store()
    else:
        _note_part(made, source)
    return made


def broadcast(source: Expression, shape: Shape) -> Expression:
    if source.shape == shape:
        return source
    own = source.shape
    skipped = len(shape) - len(own)
    pairs = list(zip(reversed(own), reversed(shape), strict=False))
    if any(n not in (1, m) for n, m in pairs) or any(n != 1 for n in own[: max(-skipped, 0)]):
        raise ValueError(f"could not broadcast input array from shape {own} into shape {shape}")

    def mapping(kernel: Kernel, at: Point) -> Point:
        return tuple([ZERO if n == 1 else at[skipped + axis] for axis, n in enumerate(own)])

    return moved(source, shape, mapping)


class Fold(Expression):
    """A reduction along some axes. With `locates`, it is the flat place of the first winner."""

    __slots__ = ("reducer", "axes", "locates")
    reducer: Reducer
    axes: tuple[int, ...]
    locates: bool

    def is_better_stored(self, kernel: Kernel) -> bool:
        return True

    def compute(self, kernel: Kernel) -> None:
        source = self.operands[0]
        at = kernel.box(source.shape)
        term = kernel.value(source, at)
        folded = [at[axis].index for axis in self.axes if at[axis] is not ZERO]
        free = [p.index for axis, p in enumerate(at) if axis not in self.axes and p is not ZERO]
        if self.locates:
            extents = [source.shape[axis] for axis in self.axes]
            steps = [(at[axis], math.prod(extents[k + 1 :])) for k, axis in enumerate(self.axes)]
            place, key = kernel.affine(0, steps).index.value(), OPERATIONS["stop_derivative"](term)
            self.keep(kernel.tape.locate(self.reducer, key, place, folded), free)
        else:
            self.keep(kernel.tape.fold(self.reducer, term, folded), free)


def fold(
    reducer: Reducer, source: Expression, axes: tuple[int, ...], shape: Shape, locates: bool = False
) -> Expression:
    """`shape` has the other axes, and any number of length 1. The source is not empty."""
    made = Fold(source.trace, shape, source.is_active and not locates)
    made.reducer, made.axes, made.locates, made.operands = reducer, axes, locates, (source,)
    if source.cost <= _COST_OF_REPEATING:
        made.store()
        return made

    # A time step takes the max of its state, and then shifts that state, which stores it. If the
    # fold waits until then, the state is computed once. Few may wait, since each holds arrays.
    waiting = source.trace.deferred
    waiting.append(made)
    if len(waiting) > _MOST_DEFERRED:
        waiting.pop(0).store()
    return made


def scan(reducer: Reducer, source: Expression, axis: int) -> Expression:
    if source.size == 0 or source.shape[axis] == 1:
        return source
    with Kernel(source.trace) as kernel:
        at = kernel.box(source.shape)
        node = kernel.tape.scan(reducer, kernel.value(source, at), at[axis].index)
        handle = kernel.tape.map(node, indices(at, source.shape))
    return stored(source.trace, source.shape, source.is_active, handle)


def read_element(source: Expression, place: tuple[int, ...]) -> Expression:
    """One element, with a short cut for stored arrays, since loops read many."""

    def mapping(kernel: Kernel, at: Point) -> Point:
        return tuple([kernel.affine(k, ()) for k in place])

    if source.real is not None or source.handle is None or source.ties:
        return moved(source, (), mapping)
    at = [_core.Index(k) for k, n in zip(place, source.shape, strict=True) if n != 1]
    real = source.trace.tape.checked(_core.read(source.handle, at))
    return Expression(source.trace, (), source.is_active, real)
