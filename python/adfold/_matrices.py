"""Jacobians, Hessians and the check, by the library's drivers, which run a function many times."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._call import Call, Input, empty, scalar_of
from ._core import Buffer, Handle, Pattern, Real, Tape
from ._errors import CheckError, Error
from ._expressions import Expression, Shared, number, stored
from ._layout import dense, reshaped, viewed
from ._operands import expression_of, joined, real_array, stacked
from ._trace import Floats, Options, Shape, Trace, Workspace, Workspaces
from ._trees import leaves_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = Callable[..., Any]


def in_one_array(trace: Trace, parts: Sequence[Expression]) -> Expression:
    if len(parts) == 1:
        return parts[0]
    return joined([number(trace, 0, (0,)), *(reshaped(y, (y.size,)) for y in parts)], 0)


class Flat:
    """A call as the drivers see it: a function from one vector to another. Several arrays in an
    argument or a result count as their elements, one after the other."""

    def __init__(self, call: Call, workspace: Workspace) -> None:
        self.call, self.workspace = call, workspace
        self.numbers = call.on_host(workspace, call.inputs)
        self.point, self.size = Buffer(self.numbers), self.numbers.size
        self.shape: Shape = call.inputs[0].shape if len(call.inputs) == 1 else (self.size,)
        self.starts = np.cumsum([0, *(math.prod(part.shape) for part in call.inputs)]).tolist()
        self.result_shape: Shape | None = None

    def _run(self, trace: Trace, inputs: Handle) -> Any:
        whole = stored(trace, (self.size,), True, inputs, Shared)
        parts = [
            viewed(whole, dense(part.shape)._replace(offset=start))
            for part, start in zip(self.call.inputs, self.starts, strict=False)
        ]
        return self.call.run(trace, parts)

    def scalar(self, tape: Tape, inputs: Handle) -> Real:
        with Trace(self.workspace, tape) as trace:
            return scalar_of(trace, self._run(trace, inputs)).scalar()

    def vector(self, tape: Tape, inputs: Handle) -> Real | Handle:
        with Trace(self.workspace, tape) as trace:
            result = self._run(trace, inputs)
            if result is None:
                raise TypeError("the function must return an array, not None")
            parts = [expression_of(trace, leaf) for leaf in leaves_of(result)]
            is_stack = len(parts) > 1 and len({part.shape for part in parts}) == 1
            whole = stacked(parts, 0) if is_stack else in_one_array(trace, parts)
            if self.result_shape not in (None, whole.shape):
                raise ValueError(
                    f"the result's shape changed from {self.result_shape} to {whole.shape}"
                )
            self.result_shape = whole.shape
            return whole.scalar() if whole.size == 1 else whole.array()

    def measure(self) -> Shape:
        """The result's shape, from a run without derivatives."""
        tape = self.workspace.tape
        self.vector(tape, tape.input(self.point, None, False))
        tape.reset()
        assert self.result_shape is not None
        return self.result_shape

    def like_inputs(self, whole: Floats) -> list[Any]:
        """A vector of derivatives, as arrays that lie where the inputs do."""
        arrays, tape = [], self.workspace.tape
        for part, start, end in zip(self.call.inputs, self.starts, self.starts[1:], strict=False):
            array, buffer = empty(self.workspace, part.shape, part.on_device)
            tape.values(tape.input(Buffer(whole[start:end]), None, False), buffer)
            arrays.append(array)
        self.call.wait(Trace(self.workspace))
        return arrays


def jacobian(f: Function, **options: Unpack[Options]) -> Callable[..., Floats]:
    """A function of `(x, *args)` that returns the Jacobian, of shape `f(x).shape + x.shape`."""
    workspaces = Workspaces(options)

    def matrix(x: Any, /, *args: Any, **kwargs: Any) -> Floats:
        call = Call(f, (x, *args), kwargs)
        with workspaces.lend(call.device) as workspace:
            flat = Flat(call, workspace)
            shape = flat.measure()
            entries = np.empty(shape + flat.shape)
            workspace.tape.jacobian(flat.vector, flat.point, math.prod(shape), Buffer(entries))
        return entries

    return matrix


def hessian(f: Function, **options: Unpack[Options]) -> Callable[..., Floats]:
    """A function of `(x, *args)` that returns the Hessian, of shape `x.shape + x.shape`."""
    workspaces = Workspaces(options)

    def matrix(x: Any, /, *args: Any, **kwargs: Any) -> Floats:
        call = Call(f, (x, *args), kwargs)
        with workspaces.lend(call.device) as workspace:
            flat = Flat(call, workspace)
            entries = np.empty(flat.shape * 2)
            workspace.tape.hessian(flat.scalar, flat.point, Buffer(entries))
        return entries

    return matrix


class _Sparse:
    """Keeps the pattern of non-zeros, for as long as the shapes and the branches stay."""

    def __init__(self, f: Function, is_hessian: bool, options: Options) -> None:
        self.f, self.is_hessian, self.workspaces = f, is_hessian, Workspaces(options)
        self.known: tuple[Shape, Shape, Pattern] | None = None

    def matrix(self, args: Any, kwargs: Any, weights: Any = None) -> Any:
        from scipy.sparse import csr_matrix

        call = Call(self.f, args, kwargs)
        with self.workspaces.lend(call.device) as workspace:
            flat = Flat(call, workspace)
            shapes = flat.shape, flat.measure()
            m = math.prod(shapes[1])
            if weights is not None:
                weights = Buffer(
                    np.array(np.broadcast_to(real_array(weights), shapes[1]), float, order="C")
                )
            known = self.known
            pattern = known[2] if known and known[:2] == shapes else None
            entries = pattern and self._entries(flat, pattern, weights, may_change=True)
            if pattern is None or entries is None:
                pattern = workspace.tape.find_pattern(flat.vector, flat.point, m, self.is_hessian)
                self.known = (*shapes, pattern)
                entries = self._entries(flat, pattern, weights, may_change=False)
        rows = flat.size if self.is_hessian else m
        offsets, columns = np.empty(rows + 1, np.int64), np.empty(pattern.entry_count(), np.int64)
        pattern.copy_indices(Buffer(offsets), Buffer(columns))
        return csr_matrix((entries, columns, offsets), shape=(rows, flat.size))

    @staticmethod
    def _entries(flat: Flat, pattern: Pattern, weights: Buffer | None, may_change: bool) -> Any:
        entries = np.empty(pattern.entry_count())
        try:
            flat.workspace.tape.sparse_entries(
                flat.vector, flat.point, pattern, weights, Buffer(entries)
            )
        except Error as error:
            if may_change and error.status == "AD_ERROR_CHANGED":
                return None
            raise
        return entries


def sparse_jacobian(f: Function, **options: Unpack[Options]) -> Function:
    """A function of `(x, *args)` that returns the Jacobian as a `scipy.sparse.csr_matrix`."""
    sparse = _Sparse(f, False, options)

    def matrix(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return sparse.matrix((x, *args), kwargs)

    return matrix


def sparse_hessian(f: Function, **options: Unpack[Options]) -> Function:
    """A function of `(x, *args, weights=None)` that returns a Hessian as a
    `scipy.sparse.csr_matrix`: that of the sum of f's results, each times its weight."""
    sparse = _Sparse(f, True, options)

    def matrix(x: Any, /, *args: Any, weights: Any = None, **kwargs: Any) -> Any:
        return sparse.matrix((x, *args), kwargs, weights)

    return matrix


Verdict = Literal["passed", "kink", "undecided"]
_VERDICTS: tuple[Verdict, ...] = ("passed", "kink", "undecided")


@dataclass(frozen=True)
class Report:
    """The worst that the check found. It is true if the verdict is "passed"."""

    verdict: Verdict
    index: int  # into the flattened argument, or -1 for a random direction
    derivative: float
    difference: float
    error: float
    message: str

    def __bool__(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        return self.message


def check(
    f: Function,
    *,
    direction: Any = None,
    tolerance: float = 0,
    entries: int = 0,
    directions: int = 0,
    seed: int = 0,
    **options: Unpack[Options],
) -> Callable[..., Report]:
    """A function of `(x, *args)` that compares f's gradient or Jacobian with finite differences,
    or else its Hessian's product with `direction`. A wrong derivative raises `CheckError`."""
    workspaces = Workspaces(options)

    def report(x: Any, /, *args: Any, **kwargs: Any) -> Report:
        call = Call(f, (x, *args), kwargs)
        parts: list[Input] | None = None if direction is None else call.directions(direction)
        with workspaces.lend(call.device) as workspace:
            flat = Flat(call, workspace)
            along = None if parts is None else Buffer(call.on_host(workspace, parts))
            function, m = (flat.scalar, 1) if along else (flat.vector, math.prod(flat.measure()))
            found = workspace.tape.check(
                function, flat.point, m, along, tolerance, entries, directions, seed
            )
        if found[0] >= len(_VERDICTS):
            raise CheckError(found[-1])
        return Report(_VERDICTS[found[0]], *found[1:])

    return report
