"""A time loop whose gradient takes bounded memory, by the library's checkpoints."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ._array import BOOL, FLOAT, Array, Traced, wrap
from ._core import Handle, Real, Tape
from ._errors import StaleError, UnsupportedError
from ._expressions import Expression, stored
from ._operands import dtype_of, expression_of, traced_in
from ._trace import Shape, Trace
from ._trees import leaves_like, leaves_of, map_leaves, rebuilt

State = TypeVar("State")
_OUTSIDE = (
    "a step used a traced array from outside the time loop; put it in the state or the parameters"
)


class _Variables:
    """Arrays of fixed shapes as the library has them: a list with the single numbers first."""

    def __init__(self, first: Sequence[Expression], are_active: bool) -> None:
        self.shapes: list[Shape] = [value.shape for value in first]
        self.are_active = [are_active or value.is_active for value in first]
        self.order = sorted(range(len(first)), key=lambda k: first[k].size != 1)

    def listed(self, values: Sequence[Expression]) -> list[Real | Handle]:
        for value, shape in zip(values, self.shapes, strict=True):
            if value.shape != shape:
                raise ValueError(
                    f"a step changed a shape in the state from {shape} to {value.shape}"
                )
        return [
            values[k].scalar() if values[k].size == 1 else values[k].array() for k in self.order
        ]

    def traced(self, trace: Trace, listed: Sequence[Real | Handle]) -> list[Any]:
        values: list[Any] = [None] * len(listed)
        for k, value in zip(self.order, listed, strict=True):
            description = trace, self.shapes[k], self.are_active[k]
            values[k] = wrap(
                Expression(*description, value)
                if isinstance(value, Real)
                else stored(*description, value)
            )
        return values


def _run_plainly(step: Callable[..., Any], state: Any, parameters: Any, is_last: Any) -> Any:
    state = map_leaves(lambda leaf: np.array(leaf, float)[()], state)
    number = 0
    while True:
        state = step(number, state, *parameters)
        if any(True for _ in traced_in(leaves_of(state))):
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

    def is_last(number: int, state: Any) -> bool:
        return number + 1 == steps or (until is not None and bool(until(state)))

    first = next(traced_in(leaves_of((state, parameters))), None)
    if first is None:
        return _run_plainly(step, state, parameters, is_last)  # type: ignore[no-any-return]
    outer = first.owner
    start = [expression_of(outer, leaf) for leaf in leaves_of(state)]
    given = leaves_of(parameters)
    places = [k for k, leaf in enumerate(given) if any(True for _ in traced_in(leaf))]
    constants = [expression_of(outer, given[k]) for k in places]
    dtypes = [dtype_of(given[k]) for k in places]
    variables, constant_variables = _Variables(start, True), _Variables(constants, False)

    def run_step(
        tape: Tape,
        number: int,
        is_replay: bool,
        now: list[Real | Handle],
        fixed: list[Real | Handle],
    ) -> tuple[list[Real | Handle], bool]:
        with Trace(outer.workspace, tape) as trace:
            trace.is_replay = is_replay
            leaves = list(given)
            for k, dtype, value in zip(
                places, dtypes, constant_variables.traced(trace, fixed), strict=True
            ):
                leaves[k] = _read_only(value, dtype)
            result = step(
                number, rebuilt(state, variables.traced(trace, now)), *rebuilt(parameters, leaves)
            )
            after = leaves_like(state, result, "the state that a step returns")
            values = [expression_of(trace, leaf) for leaf in after]
            return variables.listed(values), is_last(number, rebuilt(state, map(wrap, values)))

    arguments = variables.listed(start), constant_variables.listed(constants)
    outer.workspace.kept.append(run_step)
    thread, refusal = outer.thread, outer.refusal
    outer.close(_OUTSIDE)
    try:
        last = outer.tape.checkpoint_loop(outer.workspace.tape, run_step, *arguments, budget)
    finally:
        outer.thread, outer.refusal = thread, refusal
    return rebuilt(state, variables.traced(outer, last))  # type: ignore[no-any-return]


def _read_only(value: Traced, dtype: np.dtype[Any]) -> Traced:
    value = wrap(value.expression(), FLOAT if dtype == FLOAT else dtype)
    if isinstance(value, Array):
        value.is_writeable = False
    return value
