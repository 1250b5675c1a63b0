"""Gradients, and products with the Jacobian and the Hessian, on whole arrays with no copy."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _devices
from ._array import Traced, wrap
from ._call import Call, Input, delivered, empty, scalar_of
from ._core import Buffer, Handle, Tape
from ._elementwise import add, mul
from ._expressions import Shared, apply, number, stored
from ._layout import reshaped
from ._matrices import Flat, in_one_array
from ._operands import expression_of, plain_copy, traced_in
from ._reductions import reduced
from ._trace import Options, Trace, Workspace, Workspaces
from ._trees import leaves_like, leaves_of, map_leaves, rebuilt, structure_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = Callable[..., Any]


def value_and_grad(
    f: Function,
    argnums: int | Sequence[int] = 0,
    *,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Callable[..., tuple[Any, Any]]:
    """A function with f's arguments that returns `(value, gradient)`.

    The gradient is by the argument `argnums`, and has its structure. With `has_aux`, f returns
    `(value, more)`, and that pair stands in place of the value."""
    workspaces = Workspaces(options)
    places = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Call(f, args, kwargs, places)
        with workspaces.lend(call.device) as workspace, Trace(workspace) as trace:
            inputs, gradients = call.taped(trace)
            result = call.run(trace, inputs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError("with has_aux, the function must return a pair")
            output = scalar_of(trace, result[0] if has_aux else result)
            value = (
                (call.values(output), call.plain(trace, result[1]))
                if has_aux
                else call.values(output)
            )
            trace.tape.backward(output.scalar())
            call.wait(trace)
        gradient = rebuilt(call.varying, map(delivered, gradients))
        return value, gradient if isinstance(argnums, Sequence) else gradient[0]

    return value_and_gradient


def grad(
    f: Function,
    argnums: int | Sequence[int] = 0,
    *,
    has_aux: bool = False,
    **options: Unpack[Options],
) -> Function:
    """As `value_and_grad`, without the value. With `has_aux` it returns `(gradient, more)`."""
    both = value_and_grad(f, argnums, has_aux=has_aux, **options)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = both(*args, **kwargs)
        return (result, value[1]) if has_aux else result

    return gradient


def jvp(f: Function, **options: Unpack[Options]) -> Callable[..., tuple[Any, Any]]:
    """A function of `(x, v, *args)` that returns `f(x, *args)` and its derivative along v."""
    workspaces = Workspaces(options)

    def product(x: Any, v: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Call(f, (x, *args), kwargs)
        directions = call.directions(v)
        results: list[Any] = []

        def forward(tape: Tape, dual: Handle) -> None:
            with Trace(workspace, tape) as trace:
                step = reshaped(stored(trace, (1,), True, dual), ())
                inputs = [
                    apply(
                        "replace_value", mul(step, direction.constant(trace)), part.constant(trace)
                    )
                    for part, direction in zip(call.inputs, directions, strict=True)
                ]
                for value in inputs:
                    value.store()
                result = call.run(trace, inputs)
                outputs = [expression_of(trace, leaf) for leaf in leaves_of(result)]
                for are_tangents in (False, True):
                    results.append(rebuilt(result, [call.values(y, are_tangents) for y in outputs]))
                call.wait(trace)

        with workspaces.lend(call.device) as workspace:
            workspace.tape.forward(forward)
        return results[0], results[1]

    return product


class Pullback:
    """Multiplies vectors by the Jacobian of one recorded call, any number of times."""

    def __init__(self, call: Call, trace: Trace, result: Any, gradients: list[Any]) -> None:
        self._call, self._trace, self._gradients = call, trace, gradients
        self._argument = structure_of(call.varying[0])
        self._structure = structure_of(result)
        self._outputs = [expression_of(trace, leaf) for leaf in leaves_of(result)]
        self._lock = threading.Lock()
        if call.device is None:
            whole = in_one_array(trace, self._outputs)
            self._scalars = trace.tape.unpack(whole.array(), whole.size)

    def __call__(self, w: Any) -> Any:
        call, trace = self._call, self._trace
        seeds = [Input(leaf) for leaf in leaves_like(self._structure, w, "the cotangent")]
        for seed, output in zip(seeds, self._outputs, strict=True):
            if seed.shape != output.shape:
                raise ValueError(f"a cotangent has the shape {seed.shape}, not {output.shape}")
        with self._lock:
            if call.device is None:
                if any(seed.on_device is not None for seed in seeds):
                    raise ValueError("a cotangent lies on a GPU, but the arguments did not")
                numbers = np.concatenate([np.empty(0), *(seed.on_host for seed in seeds)], None)
                trace.tape.backward_seeded(self._scalars, Buffer(numbers))
                copies = [gradient.copy() for gradient in self._gradients]
            else:
                copies = self._sweep_on_device(seeds)
        return rebuilt(self._argument, map(delivered, copies))

    def _sweep_on_device(self, seeds: list[Input]) -> list[Any]:
        trace = self._trace
        terms = [
            reduced("add", mul(seed.constant(trace, False), output), None)
            for seed, output in zip(seeds, self._outputs, strict=True)
        ]
        trace.tape.backward(reduce(add, terms, number(trace, 0)).scalar())
        self._call.wait(trace)
        return [
            gradient.copy() if _devices.device_of(gradient) is None else _devices.copy_of(gradient)
            for gradient in self._gradients
        ]


def vjp(f: Function, **options: Unpack[Options]) -> Callable[..., tuple[Any, Pullback]]:
    """A function of `(x, *args)` that returns `f(x, *args)` and a pullback. That takes a w of the
    result's shape, and returns w times the Jacobian. It holds the recording until it is dropped."""
    workspaces = Workspaces(options)

    def record(x: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        call = Call(f, (x, *args), kwargs)
        with Trace(workspaces.take(call.device)) as trace:
            inputs, gradients = call.taped(trace, borrows=False)
            result = call.run(trace, inputs, borrows=False)
            value = map_leaves(lambda leaf: call.values(expression_of(trace, leaf)), result)
            pullback = Pullback(call, trace, result, gradients)
            call.wait(trace)
        weakref.finalize(pullback, workspaces.give_back, trace.workspace)
        return value, pullback

    return record


def _directed_sweep(call: Call, directions: list[Input], workspace: Workspace) -> list[Any] | None:
    """The Hessian's product by a sweep from the result's slope, or None if it has a NaN."""
    with Trace(workspace) as trace:
        trace.is_swept = True
        inputs, products = [], []
        for part, direction in zip(call.inputs, directions, strict=True):
            part.make_dense()
            product, buffer = empty(workspace, part.shape, part.on_device)
            handle = part.handle(trace, buffer)
            trace.tape.direct(handle, direction.handle(trace))
            inputs.append(stored(trace, part.shape, True, handle, Shared))
            products.append(product)
        trace.tape.backward(scalar_of(trace, call.run(trace, inputs)).scalar().slope())
    workspace.tape.reset()
    return None if any(_may_have_nan(workspace, product) for product in products) else products


def _may_have_nan(workspace: Workspace, array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return bool(np.isnan(array).any())
    with Trace(workspace) as trace:
        return math.isnan(reduced("add", Input(array).constant(trace), None).scalar().value())


def hvp(f: Function, **options: Unpack[Options]) -> Function:
    """A function of `(x, v, *args)` that returns the Hessian of f at x times v."""
    workspaces = Workspaces(options)

    def product(x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = Call(f, (x, *args), kwargs)
        directions = call.directions(v)
        with workspaces.lend(call.device) as workspace:
            products = _directed_sweep(call, directions, workspace)
            if products is None:
                # A direction along a kink leaves NaNs, and the library's driver turns it off that.
                workspace.tape.reset()
                flat = Flat(call, workspace)
                whole = np.empty(flat.size)
                along = Buffer(call.on_host(workspace, directions))
                workspace.tape.hessian_vector(flat.scalar, flat.point, along, Buffer(whole))
                products = flat.like_inputs(whole)
        return rebuilt(x, map(delivered, products))

    return product


def value(x: Any) -> Any:
    """The numbers of x as plain NumPy, with no derivative. Plain data comes back as it is."""
    return map_leaves(plain_copy, x)


def stop_gradient(x: Any) -> Any:
    """The same numbers, still traced and lazy, with no derivative."""

    def stopped(leaf: Any) -> Any:
        first = next(traced_in(leaf), None)
        if first is None or (isinstance(leaf, Traced) and leaf.dtype == bool):
            return leaf
        return wrap(apply("stop_derivative", expression_of(first.owner, leaf)))

    return map_leaves(stopped, x)
