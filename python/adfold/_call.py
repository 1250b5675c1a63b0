"""One call of a derivative: how plain arguments become traced, and results plain again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _devices
from ._array import BOOL, FLOAT, Traced, as_array, wrap
from ._core import Buffer, Handle
from ._errors import UnsupportedError
from ._expressions import Expression, Shared, stored
from ._layout import dense
from ._loans import ADVICE, Loan
from ._operands import expression_of, holds_traced, plain_copy, real_array
from ._trace import Floats, Shape, Trace, Workspace
from ._trees import leaves_like, leaves_of, map_leaves, rebuilt

# A smaller array is copied in less time than the library would take to verify a loan.
_LEAST_BORROWED = 1 << 14


class Input:
    """An array of doubles by which derivatives are taken, or a direction, in the user's memory."""

    def __init__(self, value: Any) -> None:
        if holds_traced(value):
            raise UnsupportedError(
                "derivatives do not nest: for second ones use adfold.hvp or adfold.hessian"
            )
        self.is_array = isinstance(value, np.ndarray)
        self.on_device = value if _devices.device_of(value) is not None else None
        if self.on_device is None:
            given = real_array(value)
            self.on_host: Floats = np.require(given, np.float64, ["C", "A"])
            self.is_users = self.on_host is given
            self.buffer = Buffer(self.on_host)
        else:
            self.buffer = _devices.numbers_of(value)
        self.shape: Shape = tuple(self.buffer.shape)

    def handle(self, trace: Trace, gradient: Buffer | None = None, borrows: bool = True) -> Handle:
        trace.kept.append((self.buffer, gradient))
        if self.on_device is None:
            # A view cannot be guarded, since its base is not ours to make read-only.
            can_be_guarded = not self.is_users or self.on_host.flags.owndata
            borrows = borrows and can_be_guarded and self.on_host.size >= _LEAST_BORROWED
            if borrows and self.is_users:
                trace.workspace.loans.append(Loan(self.on_host, trace.workspace))
        return trace.tape.input(self.buffer, gradient, borrows)

    def constant(self, trace: Trace, borrows: bool = True) -> Expression:
        return stored(trace, self.shape, False, self.handle(trace, None, borrows), Shared)

    def make_dense(self) -> None:
        """A gradient has its input's strides, and we make dense ones."""
        pairs = zip(self.buffer.strides, dense(self.shape).strides, self.shape, strict=True)
        if self.on_device is not None and any(own != step and n > 1 for own, step, n in pairs):
            self.buffer = _devices.dense_numbers_of(self.on_device)


def empty(workspace: Workspace, shape: Shape, like: Any) -> tuple[Any, Buffer]:
    """A result and its memory, on the GPU of `like` or else on the host."""
    if like is not None:
        return _devices.empty_like(like, shape)
    array = workspace.empty(shape)
    return array, Buffer(array)


def delivered(array: Any) -> Any:
    """NumPy's arrays of rank 0 become its scalars."""
    return array[()] if isinstance(array, np.ndarray) and not array.shape else array


class Call:
    """A function with its arguments, of which those at `places` vary."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        places: Sequence[int] = (0,),
    ) -> None:
        if any(not -len(args) <= place < len(args) for place in places):
            raise TypeError(f"the call has {len(args)} positional arguments, too few for argnums")
        self.function, self.args, self.kwargs = function, args, kwargs
        self.places = [place % len(args) for place in places]
        if len(set(self.places)) < len(self.places):
            raise ValueError("argnums names an argument twice")
        self.varying = tuple(args[place] for place in self.places)
        self.inputs = [Input(leaf) for leaf in leaves_of(self.varying)]
        self.sample: Any = None  # any of the arrays on a GPU
        self.device: int | None = None
        for value in [*(part.on_device for part in self.inputs), *args, *kwargs.values()]:
            self.note_device(value)

    def note_device(self, value: Any) -> None:
        device = _devices.device_of(value)
        if device is not None and self.device not in (None, device):
            raise ValueError(f"the arguments lie on two GPUs, {self.device} and {device}")
        if device is not None:
            self.sample, self.device = value, device

    def directions(self, given: Any) -> list[Input]:
        directions = [Input(leaf) for leaf in leaves_like(self.varying[0], given, "the direction")]
        for direction, part in zip(directions, self.inputs, strict=True):
            self.note_device(direction.on_device)
            if direction.shape != part.shape:
                raise ValueError(f"a direction has the shape {direction.shape}, not {part.shape}")
        return directions

    def run(self, trace: Trace, values: Sequence[Expression], borrows: bool = True) -> Any:
        """Calls the function. NumPy cannot compute with a GPU's numbers, so those that come as
        further arguments are traced too, as constants."""

        def lifted(value: Any) -> Any:
            if _devices.device_of(value) is None or _devices.is_integer(value):
                return value
            return wrap(
                Input(value).constant(trace, borrows), BOOL if _devices.is_boolean(value) else FLOAT
            )

        traced = (
            as_array(wrap(value)) if part.is_array else wrap(value)
            for part, value in zip(self.inputs, values, strict=True)
        )
        varying = dict(zip(self.places, rebuilt(self.varying, traced), strict=True))
        args = [varying[k] if k in varying else lifted(arg) for k, arg in enumerate(self.args)]
        del varying
        try:
            return self.function(*args, **{name: lifted(arg) for name, arg in self.kwargs.items()})
        except ValueError as error:
            if trace.workspace.loans and str(error).endswith("read-only"):
                error.args = (f"{error}; {ADVICE}",)
            raise
        finally:
            for loan in trace.workspace.loans:
                loan.verify()

    def taped(self, trace: Trace, borrows: bool = True) -> tuple[list[Expression], list[Any]]:
        """The inputs on the tape, and the arrays that each sweep writes their gradients to."""
        trace.is_swept = True
        values, gradients = [], []
        for part in self.inputs:
            part.make_dense()
            gradient, buffer = empty(trace.workspace, part.shape, part.on_device)
            values.append(
                stored(trace, part.shape, True, part.handle(trace, buffer, borrows), Shared)
            )
            gradients.append(gradient)
        return values, gradients

    def values(self, value: Expression, are_tangents: bool = False) -> Any:
        """A result's numbers or tangents. An array stays on the GPU if the arguments are there."""
        if not value.shape:
            real = value.trace.tape.checked(value.scalar())
            return np.float64(real.tangent() if are_tangents else real.value())
        tape, handle = value.trace.tape, value.array()
        array, buffer = empty(value.trace.workspace, value.shape, self.sample)
        (tape.tangents if are_tangents else tape.values)(handle, buffer)
        return array

    def plain(self, trace: Trace, tree: Any) -> Any:
        """Whatever else a function returns, without its derivatives."""

        def convert(leaf: Any) -> Any:
            is_numbers = isinstance(leaf, Traced) and leaf.dtype is not BOOL
            return self.values(expression_of(trace, leaf)) if is_numbers else plain_copy(leaf)

        return map_leaves(convert, tree)

    def wait(self, trace: Trace) -> None:
        """The arrays' own library may use other streams than the tape's, so results on a GPU are
        complete before they are returned. Reading any element waits for the whole stream."""
        if self.device is not None:
            stored(trace, (1,), False, trace.tape.filled((1,), 0))

    def on_host(self, workspace: Workspace, parts: Sequence[Input]) -> Floats:
        """The numbers of some inputs in one vector, as the library's drivers take them."""
        with Trace(workspace) as trace:
            arrays = [
                part.on_host if part.on_device is None else part.constant(trace).values()
                for part in parts
            ]
        workspace.tape.reset()
        return np.concatenate([np.empty(0), *arrays], None)


def scalar_of(trace: Trace, result: Any) -> Expression:
    if result is None or isinstance(result, tuple | dict):
        hint = "; to return more, set has_aux" if result is not None else ""
        raise TypeError(f"the function must return one number, not {type(result).__name__}{hint}")
    value = expression_of(trace, result)
    if value.size != 1:
        raise ValueError(
            f"the function must return one number, not an array of shape {value.shape}; "
            "use adfold.jacobian or adfold.vjp"
        )
    return Expression(trace, (), value.is_active, value.scalar())
