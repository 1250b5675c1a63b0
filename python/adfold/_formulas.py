"""NumPy's functions that are choices, or short formulas in its other functions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._array import BOOL, Traced, wrap
from ._elementwise import select
from ._errors import UnsupportedError
from ._expressions import apply
from ._operands import array_of, dtype_of, expression_of, plain_copy
from ._protocols import FUNCTIONS, implements
from ._reductions import axis_of
from ._trace import Trace


@implements("where", masks=True)
def _where(trace: Trace, condition: Any, *arms: Any) -> Any:
    kinds = {dtype_of(arm).kind for arm in arms}
    if len(arms) != 2 or ("f" not in kinds and kinds != {"b"}):  # indices or integers
        return np.where(*plain_copy((condition, *arms)))
    result = select(*[expression_of(trace, value) for value in (condition, *arms)])
    return wrap(result, BOOL) if kinds == {"b"} else wrap(result)


@implements("select")
def _select(trace: Trace, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(trace, condition, choice, result)
    return result


@implements("clip")
def _clip(
    trace: Trace, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    low = next(bound for bound in (a_min, min, -np.inf) if bound is not None)
    high = next(bound for bound in (a_max, max, np.inf) if bound is not None)
    return wrap(apply("clamp", *[expression_of(trace, value) for value in (a, low, high)]))


@implements("round around round_")
def _round(trace: Trace, a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


@implements("nan_to_num")
def _nan_to_num(
    trace: Trace, x: Any, copy: bool = True, nan: float = 0, posinf: Any = None, neginf: Any = None
) -> Any:
    most = np.finfo(float).max
    cases = [np.isnan(x), x == np.inf, x == -np.inf]
    numbers = [nan, most if posinf is None else posinf, -most if neginf is None else neginf]
    result = _select(trace, cases, numbers, x)
    if not copy and x.shape:
        x[...] = result
    return result if copy or not x.shape else x


@implements("sinc")
def _sinc(trace: Trace, x: Any) -> Any:
    """Near 0 the quotient's derivatives cancel, so a series stands in for it."""
    y = np.pi * x
    series = np.polyval([1 / 362880, -1 / 5040, 1 / 120, -1 / 6, 1], y * y)
    return np.where(abs(y) < 0.05, series, np.sin(y) / y)


@implements("polyval")
def _polyval(trace: Trace, p: Any, x: Any) -> Any:
    x = array_of(trace, x)
    result = np.zeros_like(x, float)
    for coefficient in p:
        result = result * x + coefficient
    return result


@implements("linspace")
def _linspace(trace: Trace, start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    start, stop = array_of(trace, start), array_of(trace, stop)
    shares = np.linspace(0, 1, num, endpoint).reshape((-1,) + (1,) * max(start.ndim, stop.ndim))
    return np.where(shares == 1, stop, start + shares * (stop - start))


def _part(a: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return a[(slice(None),) * axis + (slice(start, stop),)]


@implements("diff")
def _diff(
    trace: Trace, a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> Any:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    a = array_of(trace, a)
    axis = axis_of(axis, a.ndim)
    if n > 0 and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [array_of(trace, part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if p.ndim else np.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        a = _part(a, axis, 1, None) - _part(a, axis, None, -1)
    return a


def _spacings(trace: Trace, x: Any, axis: int, rank: int) -> Any:
    """The lengths of the intervals, ready to broadcast."""
    x = array_of(trace, x)
    return (
        np.diff(x).reshape((-1,) + (1,) * (rank - 1 - axis)) if x.ndim == 1 else np.diff(x, 1, axis)
    )


@implements("trapezoid trapz")
def _trapezoid(trace: Trace, y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = array_of(trace, y)
    axis = axis_of(axis, y.ndim)
    widths = dx if x is None else _spacings(trace, x, axis, y.ndim)
    return np.sum(widths * (_part(y, axis, 1, None) + _part(y, axis, None, -1)) / 2, axis)


def _differences(trace: Trace, f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    if f.shape[axis] <= edge_order:
        raise ValueError(f"numpy.gradient needs at least {edge_order + 1} elements along an axis")
    f, widths = np.moveaxis(f, axis, 0), spacing
    if np.ndim(spacing):
        if np.shape(spacing) != (len(f),):
            raise ValueError("numpy.gradient needs one coordinate for each element along an axis")
        widths = _spacings(trace, spacing, 0, f.ndim)
    widths = np.broadcast_to(widths, (len(f) - 1, *f.shape[1:]))

    def parabola(at: slice, t: Any) -> Any:
        """The slope at t of the parabola through three neighbours, whose middle one is at 0."""
        p, q = widths[:-1][at], widths[1:][at]
        below, middle, above = f[:-2][at], f[1:-1][at], f[2:][at]
        outer = ((2 * t - q) / p * below + (2 * t + p) / q * above) / (p + q)
        weight = (q - p - 2 * t) / (p * q)
        return outer + weight * np.where((weight == 0) & ~np.isfinite(middle), 0, middle)

    first, last = (f[1:2] - f[:1]) / widths[:1], (f[-1:] - f[-2:-1]) / widths[-1:]
    if edge_order == 2:
        first, last = parabola(slice(1), -widths[:1]), parabola(slice(-1, None), widths[-1:])
    inside = parabola(slice(None), 0) if np.ndim(spacing) else (f[2:] - f[:-2]) / (2 * spacing)
    return np.concatenate([np.moveaxis(part, 0, axis) for part in (first, inside, last)], axis)


@implements("gradient")
def _gradient(trace: Trace, f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = array_of(trace, f)
    axes = [axis_of(k, f.ndim) for k in (range(f.ndim) if axis is None else np.atleast_1d(axis))]
    spacings = varargs if len(varargs) > 1 else (varargs or (1.0,)) * len(axes)
    results = [
        _differences(trace, f, spacing, k, edge_order)
        for k, spacing in zip(axes, spacings, strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results)


@implements("interp")
def _interp(trace: Trace, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = (array_of(trace, value) for value in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError("numpy.interp takes xp and fp as two vectors of one length")
    cell = np.clip(np.searchsorted(xp.plain(), x.plain(), "right") - 1, 0, max(len(xp) - 2, 0))
    inside = fp[cell]
    if len(xp) > 1:
        x0, x1, f0, f1 = xp[cell], xp[cell + 1], fp[cell], fp[cell + 1]
        slope = (f1 - f0) / (x1 - x0)
        line = slope * (x - x0) + f0
        # At a knot, or between equal values, NumPy keeps a bad neighbour out.
        cases = [np.isfinite(line) | np.isnan(x), x == x1, (x == x0) | (f0 == f1), np.isnan(line)]
        inside = _select(trace, cases, [line, f1, f0, slope * (x - x1) + f1], line)
    outside = [fp[0] if left is None else left, fp[-1] if right is None else right]
    return _select(trace, [x < xp[0], x > xp[-1]], outside, inside)


@implements("convolve")
def _convolve(trace: Trace, a: Any, v: Any, mode: str = "full") -> Any:
    long, short = sorted((np.atleast_1d(array_of(trace, part)) for part in (a, v)), key=len)[::-1]
    reach = len(short) - 1
    widths = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in widths or long.ndim != 1 or short.ndim != 1 or reach < 0:
        raise ValueError("numpy.convolve takes two vectors, and the mode full, same or valid")
    windows, is_inside = (
        sliding_window_view(np.pad(part, widths[mode]), len(short))
        for part in (long, np.ones_like(long, float))
    )
    return np.sum(np.where(is_inside, windows * short[::-1], 0), axis=1)


@implements("correlate")
def _correlate(trace: Trace, a: Any, v: Any, mode: str = "valid") -> Any:
    if len(a) < len(v):
        return _correlate(trace, v, a, mode)[::-1]
    return _convolve(trace, a, array_of(trace, v)[::-1], mode)


def _quantile(
    whole: float, trace: Trace, a: Any, q: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    if isinstance(axis, tuple) or isinstance(q, Traced):
        raise UnsupportedError("adfold supports quantiles along one axis, at plain levels")
    ordered = np.sort(a.ravel() if axis is None else np.moveaxis(a, axis, 0), 0)
    place = np.asarray(q) / whole * (len(ordered) - 1)
    if not np.all((0 <= place) & (place <= len(ordered) - 1)):
        raise ValueError(f"quantiles must be in the range [0, {whole:g}], of at least one element")
    low, high = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
    share = (place % 1).reshape(place.shape + (1,) * (ordered.ndim - 1))
    result = np.where(share == 0, low, (1 - share) * low + share * high)
    result = np.where(np.isnan(ordered[-1]), ordered[-1], result)
    if not keepdims:
        return result
    kept = [1 if axis is None or k == axis % a.ndim else n for k, n in enumerate(a.shape)]
    return result.reshape((*place.shape, *kept))


FUNCTIONS.update(
    fix=lambda trace, x: np.trunc(x),
    quantile=partial(_quantile, 1),
    percentile=partial(_quantile, 100),
    median=lambda trace, a, axis=None, *, keepdims=False: _quantile(
        1, trace, a, 0.5, axis, keepdims=keepdims
    ),
)
