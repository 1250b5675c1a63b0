"""NumPy's reductions, locations and scans, on the library's reducers."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from . import _core
from ._array import BOOL, Array, wrap
from ._core import Reducer
from ._elementwise import NUMPY, is_nan, select
from ._errors import UnsupportedError, lost_derivative
from ._expressions import Expression, Ties, apply, broadcast, fold, moved, number, scan
from ._indexing import join_at
from ._kernel import Kernel, Point
from ._layout import coordinates, reshaped
from ._operands import array_of, expression_of, plain_copy
from ._protocols import FUNCTIONS, METHODS, check_dtype, implements
from ._trace import Shape, Trace

# By the name of the ufunc that joins two elements.
_REDUCERS = {
    "add": (_core.SUM, 0.0),
    "multiply": (_core.PROD, 1.0),
    "maximum": (_core.MAX, -math.inf),
    "minimum": (_core.MIN, math.inf),
    "logaddexp": (_core.LOGSUMEXP, -math.inf),
    "hypot": (_core.NORM2, 0.0),
}
_MOST_TERMS_UNROLLED = 4


def axis_of(axis: Any, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise getattr(np, "exceptions", np).AxisError(axis, rank)
    return operator.index(axis) % rank


def _axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    if axis is None or (rank == 0 and axis in (0, -1)):
        return tuple(range(rank))
    axes = [axis_of(k, rank) for k in (axis if isinstance(axis, tuple) else (axis,))]
    if len(set(axes)) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return tuple(sorted(axes))


def _shape_after(shape: Shape, axes: tuple[int, ...], keeps: bool) -> Shape:
    return tuple(1 if k in axes else n for k, n in enumerate(shape) if keeps or k not in axes)


def _unrolled(join: str, source: Expression, axes: tuple[int, ...], count: int) -> Expression:
    """A sum or a norm over a few coordinates, as an expression that fuses with what uses it."""
    extents = tuple(source.shape[axis] for axis in axes)

    def term(place: dict[int, int]) -> Expression:
        def mapping(kernel: Kernel, at: Point) -> Point:
            return tuple(
                [kernel.affine(place[k], ()) if k in place else p for k, p in enumerate(at)]
            )

        return moved(source, _shape_after(source.shape, axes, True), mapping, times=1 / count)

    places = (dict(zip(axes, coordinates(k, extents), strict=True)) for k in range(count))
    return reduce(NUMPY[join], map(term, places))


def reduced(join: str, source: Expression, axis: Any, keeps: bool = False) -> Expression:
    reducer, identity = _REDUCERS[join]
    axes = _axes_of(axis, len(source.shape))
    shape = _shape_after(source.shape, axes, keeps)
    count = math.prod(source.shape[k] for k in axes)
    if source.size == 0:
        return number(source.trace, identity, shape)
    if count == 1:
        return reshaped(apply("abs", source) if join == "hypot" else source, shape)
    if join in ("add", "hypot") and count <= _MOST_TERMS_UNROLLED:
        return reshaped(_unrolled(join, source, axes, count), shape)
    return fold(reducer, source, axes, shape)


def _reduce(
    join: str,
    trace: Trace,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    check_dtype(f"a reduction by {join}", dtype)
    source = expression_of(trace, a)
    if join in ("maximum", "minimum") and initial is None:
        if where is not True or any(
            source.shape[k] == 0 for k in _axes_of(axis, len(source.shape))
        ):
            raise ValueError(f"the reduction by {join} has no identity, so it needs `initial` here")
    if where is not True:
        mask = broadcast(expression_of(trace, where), source.shape)
        source = select(mask, source, _REDUCERS[join][1])
    result = reduced(join, source, axis, keepdims)
    return wrap(result if initial is None else NUMPY[join](expression_of(trace, initial), result))


def _accumulate(join: str, trace: Trace, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    check_dtype(f"a scan by {join}", dtype)
    source = expression_of(trace, a)
    if axis is None or not source.shape:
        source, axis = reshaped(source, (source.size,)), axis or 0
    return wrap(scan(_REDUCERS[join][0], source, axis_of(axis, len(source.shape))))


def _without_nan(join: str, function: Any, trace: Trace, a: Any, *args: Any, **kwargs: Any) -> Any:
    source = expression_of(trace, a)
    terms = wrap(select(is_nan(source), _REDUCERS[join][1], source))
    result = function(join, trace, terms, *args, **kwargs)
    if join in ("add", "multiply") or "initial" in kwargs:
        return result
    axis = args[0] if args else kwargs.get("axis")
    return np.where(
        np.all(np.isnan(a), axis, keepdims=kwargs.get("keepdims", False)), np.nan, result
    )


for _name, _join in {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}.items():
    FUNCTIONS[_name] = partial(_reduce, _join)
    FUNCTIONS[f"nan{_name}"] = partial(_without_nan, _join, _reduce)
FUNCTIONS["amax"], FUNCTIONS["amin"] = FUNCTIONS["max"], FUNCTIONS["min"]
for _name, _join in {"cumsum": "add", "cumprod": "multiply"}.items():
    FUNCTIONS[_name] = partial(_accumulate, _join)
    FUNCTIONS[f"nan{_name}"] = partial(_without_nan, _join, _accumulate)


def _locate(
    reducer: Reducer, trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    source = expression_of(trace, a)
    axes = _axes_of(None if axis is None else operator.index(axis), len(source.shape))
    shape = _shape_after(source.shape, axes, keepdims)
    count = math.prod(source.shape[k] for k in axes)
    if count == 0:
        raise ValueError("attempt to get argmax or argmin of an empty sequence")
    if count == 1 or source.size == 0 or source.real is not None:
        return np.zeros(shape, np.intp)[()]
    return fold(reducer, source, axes, shape, locates=True).values().astype(np.intp)[()]


FUNCTIONS["argmax"], FUNCTIONS["argmin"] = partial(_locate, _core.MAX), partial(_locate, _core.MIN)


def _any_or_all(
    is_any: bool, trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    mask = expression_of(trace, a if a.dtype == BOOL else a != 0)

    def join(mask: Expression) -> Expression:
        count = reduced("add", mask if is_any else apply("logical_not", mask), axis, keepdims)
        return apply("greater" if is_any else "less_equal", count, 0)

    if mask.size == 1:  # which keeps the library's own note of a tie
        return wrap(reshaped(mask, reduced("add", mask, axis, keepdims).shape), BOOL)
    result = join(mask)
    result.ties = mask.ties and Ties(join(mask.ties.if_unequal), mask.ties.operands)
    return wrap(result, BOOL)


implements("any", masks=True)(partial(_any_or_all, True))
implements("all", masks=True)(partial(_any_or_all, False))


@implements("array_equal")
def _array_equal(trace: Trace, a1: Any, a2: Any) -> bool:
    a, b = array_of(trace, a1), array_of(trace, a2)
    return a.shape == b.shape and bool(np.all(a == b))


def _count(a: Array, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return math.prod(a.shape[k] for k in _axes_of(axis, a.ndim))
    return np.sum(np.broadcast_to(plain_copy(where), a.shape), axis, keepdims=keepdims)


@implements("mean")
def _mean(
    trace: Trace,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    a = array_of(trace, a)
    total = _reduce("add", trace, a, axis, dtype, keepdims=keepdims, where=where)
    return total / _count(a, axis, keepdims, where)


@implements("var")
def _variance(
    trace: Trace,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    a = array_of(trace, a)
    squares = np.square(a - _mean(trace, a, axis, dtype, keepdims=True, where=where))
    total = _reduce("add", trace, squares, axis, keepdims=keepdims, where=where)
    return total / np.maximum(_count(a, axis, keepdims, where) - ddof, 0)


@implements("std")
def _deviation(trace: Trace, a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return np.sqrt(np.var(a, axis, dtype, **options))


def _skipping_nan(
    function: Any, trace: Trace, a: Any, axis: Any = None, *args: Any, **options: Any
) -> Any:
    where = ~np.isnan(a) & options.pop("where", True)
    result = function(trace, a, axis, *args, where=where, **options)
    count = _count(array_of(trace, a), axis, options.get("keepdims", False), where)
    return np.where(count > options.get("ddof", 0), result, np.nan)


for _name in ("mean", "var", "std"):
    FUNCTIONS[f"nan{_name}"] = partial(_skipping_nan, FUNCTIONS[_name])


@implements("average")
def _average(
    trace: Trace, a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False
) -> Any:
    a = array_of(trace, a)
    if weights is None:
        return _mean(trace, a, axis, keepdims=keepdims)
    weights = array_of(trace, weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise ValueError("the weights must have the array's shape, or the length of one axis")
        weights = weights.reshape(
            _shape_after(a.shape, tuple(set(range(a.ndim)) - {axis % a.ndim}), True)
        )
    total = np.sum(np.broadcast_to(weights * 1.0, a.shape), axis, keepdims=keepdims)
    return np.sum(a * weights, axis, keepdims=keepdims) / total


@implements("ptp")
def _peak_to_peak(trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@implements("linalg.norm")
def _norm(trace: Trace, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = array_of(trace, x)
    axes = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return wrap(reduced("hypot", x.expression(), axes, keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        if math.isinf(ord):
            return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
        if ord == 0:
            return np.sum((x != 0) * 1.0, axes, keepdims=keepdims)
        return np.sum(abs(x) ** ord, axes, keepdims=keepdims) ** (1 / ord)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = np.sum(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
        return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)
    raise UnsupportedError(f"adfold does not support numpy.linalg.norm with ord={ord!r} here")


@implements("linalg.vector_norm")
def _vector_norm(
    trace: Trace, x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2
) -> Any:
    if ord != 2 and axis is None:
        return _norm(trace, x.ravel(), ord).reshape((1,) * x.ndim if keepdims else ())
    return _norm(trace, x, None if ord == 2 else ord, axis, keepdims)


@implements("bincount")
def _bincount(trace: Trace, x: Any, weights: Any = None, minlength: int = 0) -> Any:
    x = np.asarray(plain_copy(x))
    if (
        x.ndim != 1
        or x.dtype.kind not in "iu"
        or x.min(initial=0) < 0
        or x.shape != np.shape(weights)
    ):
        raise ValueError("numpy.bincount takes a vector of integers from 0, with a weight for each")
    bins = wrap(number(trace, 0, (max(minlength, int(x.max()) + 1 if x.size else 0),)))
    join_at(bins, x, expression_of(trace, weights), _core.SUM)
    return bins


def _join_of(ufunc: np.ufunc, method: str) -> str:
    # NumPy's scans start from their first element, and a norm from its magnitude.
    is_other = ufunc is np.hypot and method in ("accumulate", "reduceat")
    if is_other or ufunc.__name__ not in _REDUCERS or getattr(np, ufunc.__name__) is not ufunc:
        raise UnsupportedError(f"adfold does not support numpy.{ufunc.__name__}.{method}")
    return str(ufunc.__name__)


def _ufunc_reduce(trace: Trace, ufunc: np.ufunc, a: Any, axis: Any = 0, **options: Any) -> Any:
    return _reduce(_join_of(ufunc, "reduce"), trace, a, axis, **options)


def _ufunc_accumulate(
    trace: Trace, ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None
) -> Any:
    return _accumulate(_join_of(ufunc, "accumulate"), trace, a, axis, dtype)


def _ufunc_outer(trace: Trace, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


def _ufunc_at(trace: Trace, ufunc: np.ufunc, a: Any, key: Any, *values: Any) -> None:
    if isinstance(a, np.ndarray):
        if any(expression_of(trace, value).is_active for value in values):
            raise lost_derivative(f"numpy.{ufunc.__name__}.at into a plain array")
        ufunc.at(a, plain_copy(key), *plain_copy(values))
        return
    join = "add" if ufunc is np.subtract else _join_of(ufunc, "at")
    if not isinstance(a, Array) or a.dtype is BOOL:
        raise UnsupportedError(f"numpy.{ufunc.__name__}.at needs a traced array of numbers")
    value = expression_of(a.owner, *values)
    join_at(a, key, apply("neg", value) if ufunc is np.subtract else value, _REDUCERS[join][0])


def _ufunc_reduceat(trace: Trace, ufunc: np.ufunc, a: Any, starts: Any, axis: int = 0) -> Any:
    """A segment that does not end after its start has the element there."""
    reducer, identity = _REDUCERS[_join_of(ufunc, "reduceat")]
    rows, starts = np.moveaxis(a, axis, 0), np.asarray(starts, np.intp)
    if starts.size and not 0 <= starts.min() <= starts.max() < len(rows):
        raise IndexError(f"an index of reduceat is out of bounds for an axis with size {len(rows)}")
    lengths = np.maximum(np.diff(starts, append=len(rows)), 1)
    segments = np.repeat(np.arange(starts.size), lengths)
    places = np.arange(segments.size) + (starts - np.cumsum(lengths) + lengths)[segments]
    result = wrap(number(trace, identity, (starts.size, *rows.shape[1:])))
    join_at(result, segments, expression_of(trace, rows[places]), reducer)
    return np.moveaxis(result, 0, axis).copy()


METHODS.update(
    reduce=_ufunc_reduce,
    accumulate=_ufunc_accumulate,
    outer=_ufunc_outer,
    at=_ufunc_at,
    reduceat=_ufunc_reduceat,
)
