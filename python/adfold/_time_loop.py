"""A time loop whose gradient takes bounded memory, by the library's checkpoints."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ._array import BOOL, Array, Traced, wrap
from ._core import Handle, Real, Tape
from ._errors import StaleError, UnsupportedError
from ._expressions import Expression, apply, stored
from ._operands import dtype_of, expression_of, holds_traced, traced_in
from ._storage import Storage
from ._ties import decide, users_line
from ._trace import Shape, Trace
from ._trees import leaves_like, leaves_of, map_leaves, rebuilt, structure_of

State = TypeVar("State")
_Listed = list[Real | Handle]
_OUTSIDE = (
    "a step used a traced array from outside the time loop; put it in the state or the parameters"
)


class _Variables:
    """Arrays of fixed shapes as the library has them: a list with the single numbers first."""

    def __init__(self, first: Sequence[Expression]) -> None:
        self.shapes: list[Shape] = [value.shape for value in first]
        # The step from which each depends on the inputs. Before that it may steer and be printed,
        # as a clock does, though the library would take it for a variable.
        self.active_from = [0 if value.is_active else math.inf for value in first]
        self.order = sorted(range(len(first)), key=lambda k: first[k].size != 1)

    def listed(self, values: Sequence[Expression], number: int = 0) -> _Listed:
        for k, (value, shape) in enumerate(zip(values, self.shapes, strict=True)):
            if value.is_active:
                self.active_from[k] = min(self.active_from[k], number)
            if value.shape != shape:
                raise ValueError(
                    f"a step changed a shape in the state from {shape} to {value.shape}"
                )
        return [
            values[k].scalar() if values[k].size == 1 else values[k].array() for k in self.order
        ]

    def traced(self, trace: Trace, listed: _Listed, number: float) -> list[Expression]:
        values = {}
        for k, value in zip(self.order, listed, strict=True):
            kind = trace, self.shapes[k], True
            made = Expression(*kind, value) if isinstance(value, Real) else stored(*kind, value)
            values[k] = made if number >= self.active_from[k] else apply("stop_derivative", made)
        return [values[k] for k in range(len(listed))]


def _run_plainly(step: Callable[..., Any], state: Any, parameters: Any, is_last: Any) -> Any:
    state = map_leaves(lambda leaf: np.array(leaf, float)[()], state)
    number = 0
    while True:
        state = step(number, state, *parameters)
        if holds_traced(leaves_of(state)):
            raise StaleError(_OUTSIDE)
        if is_last(number, state):
            return state
        number += 1


def time_loop(
    step: Callable[..., State],
    state: State,
    *parameters: Any,
    steps: int | None = None,
    until: Callable[[State], Any] | None = None,
    budget: int = 1 << 28,
) -> State:
    """Repeats `state = step(number, state, *parameters)`, and returns the last state.

    It ends after `steps` steps, or once `until(state)` holds after a step, whichever comes first.
    The gradient takes at most `budget` bytes, since the sweep runs steps again from the states that
    fit. So a step must repeat exactly, and get every traced value as an argument."""
    if steps is None and until is None:
        raise TypeError("adfold.time_loop needs steps or until")
    if (steps is not None and operator.index(steps) < 0) or budget <= 0:
        raise ValueError("adfold.time_loop needs steps from 0 up, and a positive budget")
    if any(dtype_of(leaf) == BOOL for leaf in leaves_of(state)):
        raise UnsupportedError("the state of adfold.time_loop holds numbers, and not booleans")
    if steps == 0:
        return state

    line = users_line()

    def is_last(number: int, state: Any) -> bool:
        if number + 1 == steps or until is None:
            return number + 1 == steps
        is_done = until(state)
        if isinstance(is_done, Traced) and is_done.size == 1:
            return decide(is_done.expression(), *line)
        return bool(is_done)

    first = next(traced_in(leaves_of((state, parameters))), None)
    if first is None:
        return cast(State, _run_plainly(step, state, parameters, is_last))
    outer = first.owner
    start = [expression_of(outer, leaf) for leaf in leaves_of(state)]
    given = leaves_of(parameters)
    dtypes = {k: dtype_of(leaf) for k, leaf in enumerate(given) if holds_traced(leaf)}
    constants = [expression_of(outer, given[k]) for k in dtypes]
    variables, fixed_variables = _Variables(start), _Variables(constants)
    # The caller may change its own containers before the sweep.
    state_form, parameter_form = structure_of(state), structure_of(parameters)

    def run_step(
        tape: Tape, number: int, is_replay: bool, now: _Listed, fixed: _Listed
    ) -> tuple[_Listed, bool]:
        with Trace(outer.workspace, tape) as trace:
            trace.is_replay = is_replay
            leaves = list(given)
            for k, value in zip(dtypes, fixed_variables.traced(trace, fixed, 0), strict=True):
                leaves[k] = _read_only(value, dtypes[k])
            before = rebuilt(state_form, map(wrap, variables.traced(trace, now, number)))
            result = step(number, before, *rebuilt(parameter_form, leaves))
            after = leaves_like(state_form, result, "the state that a step returns")
            values = [expression_of(trace, leaf) for leaf in after]
            listed = variables.listed(values, number + 1)
            return listed, is_last(number, rebuilt(state_form, map(wrap, values)))

    arguments = variables.listed(start), fixed_variables.listed(constants)
    outer.workspace.kept.append(run_step)
    thread, refusal = outer.thread, outer.refusal
    outer.close(_OUTSIDE)
    try:
        last = outer.tape.checkpoint_loop(outer.workspace.tape, run_step, *arguments, budget)
    finally:
        outer.thread, outer.refusal = thread, refusal
    return cast(State, rebuilt(state_form, map(wrap, variables.traced(outer, last, sys.maxsize))))


def _read_only(value: Expression, dtype: np.dtype[Any]) -> Any:
    return Array(Storage(value), dtype, is_writeable=False) if value.shape else wrap(value, dtype)
