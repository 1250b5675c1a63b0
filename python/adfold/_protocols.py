"""NumPy's two protocols, __array_ufunc__ and __array_function__: finds what implements a call,
and refuses by name what nothing does."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from . import _elementwise
from ._array import BOOL, FLOAT, PROTOCOLS, Array, Traced, wrap
from ._errors import UnsupportedError
from ._expressions import apply
from ._indexing import assign
from ._operands import dtype_of, expression_of, plain_copy, traced_in
from ._trace import Trace

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

# Each takes the trace, and then NumPy's arguments. The keys are names within numpy.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
# These also take arguments that are all masks. Any other leaves those to NumPy.
TAKE_MASKS: set[str] = set()
# A ufunc's methods but its call, which take the ufunc after the trace.
METHODS: dict[str, Callable[..., Any]] = {}

# The results of these are indices, counts or booleans, so NumPy computes them from the numbers.
_WITHOUT_DERIVATIVE = frozenset(
    """allclose argpartition argsort argwhere array2string array_equiv array_repr
    array_str count_nonzero digitize flatnonzero isclose iscomplex isin isneginf isposinf isreal
    lexsort linalg.matrix_rank nanargmax nanargmin nonzero searchsorted""".split()
)


def implements(names: str, masks: bool = False) -> Callable[[Implementation], Implementation]:
    def enter(implementation: Implementation) -> Implementation:
        FUNCTIONS.update(dict.fromkeys(names.split(), implementation))
        TAKE_MASKS.update(names.split() if masks else ())
        return implementation

    return enter


def check_dtype(name: str, dtype: Any) -> None:
    if dtype is not None and np.dtype(dtype) != FLOAT:
        raise UnsupportedError(
            f"adfold computes in float64, so {name} cannot give {np.dtype(dtype)}"
        )


def _deliver(trace: Trace, name: str, result: Any, out: Any, where: Any = None) -> Any:
    """Writes a result into the argument `out`. Only a ufunc's call has `where`, and broadcasts."""
    broadcasts = where is not None or name == "numpy.clip"
    where = True if where is None else where
    if isinstance(out, Array):
        if out.dtype is BOOL and dtype_of(result) != BOOL:
            raise TypeError(f"cannot cast the result of {name} from float64 to bool")
        value = expression_of(out.owner, result)
        if out.shape != (
            np.broadcast_shapes(value.shape, out.shape) if broadcasts else value.shape
        ):
            raise ValueError(f"{name} gives the shape {value.shape}, and out has {out.shape}")
        if where is not True:
            value = apply("select", expression_of(trace, where), value, out.expression())
        assign(out, value)
    elif not isinstance(out, np.ndarray):
        raise TypeError(f"the argument out of {name} must be an array")
    elif out.dtype == object:
        np.copyto(out, np.asarray(result, object), where=plain_copy(where))
    else:
        if isinstance(result, Traced):
            result = result.constant(f"{name} into a plain array, as in `plain += x`,")
        np.copyto(out, result, where=plain_copy(where))
    return out


def _call_plainly(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy gets copies. They are read-only, since a write would not reach the traced array."""
    options = {name: plain_copy(value, False) for name, value in kwargs.items()}
    try:
        return function(*plain_copy(tuple(args), False), **options)
    except ValueError as error:
        if not str(error).endswith(("read-only", "writeable")):
            raise
        raise UnsupportedError(f"adfold does not support numpy.{function.__name__}") from None


def _run(name: str, implementation: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return implementation(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(implementation).bind(*args, **kwargs)
        except TypeError as error:
            raise UnsupportedError(
                f"adfold does not support this call of {name}: {error}"
            ) from None
        raise


@cache
def _name_of(function: Any) -> str:
    """A function's name within numpy, such as "sum" or "linalg.norm"."""
    name: str = function.__name__
    if getattr(np, name, None) is function:
        return name
    return f"{function.__module__.removeprefix('numpy.')}.{name}"


@cache
def _parameters_of(function: Any) -> tuple[list[str], dict[str, Any]]:
    """The names that may be given by position, and the defaults."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # older NumPy's functions in C
        return [], {}
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names, {p.name: p.default for p in parameters}


def _essential(function: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments, with those from `out` on by name, and without those at their default."""
    names, defaults = _parameters_of(function)
    if "out" in names and len(args) > (first := names.index("out")):
        args, kwargs = args[:first], kwargs | dict(zip(names[first:], args[first:], strict=False))
    return args, {
        k: value for k, value in kwargs.items() if k not in defaults or value is not defaults[k]
    }


def call_function(trace: Trace, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name = _name_of(function)
    args, kwargs = _essential(function, args, kwargs)
    out = kwargs.pop("out", None)
    traced = list(traced_in([args, list(kwargs.values())]))
    has_numbers = any(value.dtype is FLOAT for value in traced)
    if name in FUNCTIONS and (has_numbers or name in TAKE_MASKS):
        if "dtype" in kwargs and name not in TAKE_MASKS:
            check_dtype(f"numpy.{name}", kwargs.pop("dtype"))
        result = _run(f"numpy.{name}", FUNCTIONS[name], (trace, *args), kwargs)
    elif name in _WITHOUT_DERIVATIVE or not any(value.expression().is_active for value in traced):
        result = _call_plainly(function, args, kwargs)
    else:
        raise UnsupportedError(f"adfold does not support numpy.{name}")
    return result if out is None else _deliver(trace, f"numpy.{name}", result, out)


@cache
def _rule_of(ufunc: np.ufunc) -> tuple[str, Callable[..., Any] | None, np.dtype[Any]]:
    """A ufunc's full name, its rule, and its result's type on doubles."""
    name = ufunc.__name__
    dtype = BOOL if {"d->?", "dd->?"} & set(ufunc.types) else FLOAT
    if getattr(np, name, None) is ufunc:
        return f"numpy.{name}", _elementwise.NUMPY.get(name), dtype
    if getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return f"scipy.special.{name}", _elementwise.SCIPY.get(name), dtype
    return f"the ufunc {name}", None, dtype


def _apply_ufunc(trace: Trace, ufunc: np.ufunc, inputs: Any, dtype: Any) -> Any:
    name, rule, result_type = _rule_of(ufunc)
    for value in inputs:
        if isinstance(value, Traced) and value.dtype is FLOAT:
            break
    else:
        kinds = {dtype_of(value).kind for value in inputs}
        if kinds == {"b"} and ufunc.__name__ in _elementwise.BITWISE:
            rule, result_type = _elementwise.BITWISE[ufunc.__name__], BOOL
        elif "f" not in kinds and result_type is FLOAT:  # integers, which have no derivative
            return _call_plainly(ufunc, inputs, {"dtype": dtype} if dtype else {})
    if result_type is FLOAT:
        check_dtype(name, dtype)
    if ufunc.signature and ufunc.__name__ in FUNCTIONS:
        return FUNCTIONS[ufunc.__name__](trace, *inputs)
    operands = [expression_of(trace, value) for value in inputs]
    if rule is None:
        if any(operand.is_active for operand in operands):
            raise UnsupportedError(f"adfold does not support {name}")
        return _call_plainly(ufunc, inputs, {})
    result = rule(*operands)
    return wrap(result, result_type) if ufunc.nout == 1 else tuple(map(wrap, result))


def call_ufunc(trace: Trace, ufunc: np.ufunc, method: str, inputs: Any, options: Any) -> Any:
    if method == "__call__" and not options:
        return _apply_ufunc(trace, ufunc, inputs, None)
    name = _rule_of(ufunc)[0]
    outs = options.pop("out", None)
    where = None
    if method == "__call__":
        where, dtype = options.pop("where", True), options.pop("dtype", None)
        for option in options.keys() - {"casting", "order", "subok"}:
            raise UnsupportedError(f"adfold does not support the argument {option} of {name}")
        result = _apply_ufunc(trace, ufunc, inputs, dtype)
    elif method == "at" or any(value.dtype is FLOAT for value in traced_in(inputs)):
        name = f"{name}.{method}"
        result = _run(name, METHODS[method], (trace, ufunc, *inputs), options)
    else:
        result = _call_plainly(getattr(ufunc, method), inputs, options)
    if outs is None:
        return result
    if len(outs) == 1:
        return _deliver(trace, name, result, outs[0], where)
    pairs = zip(result, outs, strict=True)
    return tuple(
        part if out is None else _deliver(trace, name, part, out, where) for part, out in pairs
    )


PROTOCOLS["ufunc"], PROTOCOLS["function"] = call_ufunc, call_function
