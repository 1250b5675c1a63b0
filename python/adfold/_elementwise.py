"""NumPy's and SciPy's ufuncs, as operations of the library.

The operations come from the library's list of intrinsics, and a ufunc of the same name is that
operation. This file has only the other names, and the ufuncs that are short formulas. It has no
derivative."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ._core import OPERATIONS
from ._expressions import Expression, apply

Rule = Callable[..., Any]
Operand = Expression | float

_NAMES = """subtract:sub multiply:mul divide:div true_divide:div negative:neg absolute:abs
    maximum:max minimum:min arcsin:asin arccos:acos arctan:atan arctan2:atan2 arcsinh:asinh
    arccosh:acosh arctanh:atanh clip:clamp"""
_SCIPY_NAMES = """gamma:tgamma gammaln:lgamma psi:digamma expit:logistic ndtr:normal_cdf
    log_ndtr:normal_log_cdf ndtri:normal_quantile gammainc:gamma_p gammaincc:gamma_q
    betainc:ibeta yv:cyl_neumann kv:cyl_bessel_k round:rint"""

add, sub, mul, div = (partial(apply, name) for name in ("add", "sub", "mul", "div"))
select, equal, less = (partial(apply, name) for name in ("select", "equal", "less"))
_both = partial(apply, "logical_and")


def _whole_power(x: Expression, n: int) -> Expression:
    if n == 1:
        return x
    square = apply("square", _whole_power(x, n // 2))
    return mul(square, x) if n % 2 else square


def power(x: Expression, y: Expression) -> Expression:
    """A small whole exponent becomes products, which are many times as fast as pow."""
    if y.real is not None and not y.is_active and not y.shape:
        n = y.real.value()
        if n == 0.5:
            return apply("sqrt", x)
        if n.is_integer() and 1 <= abs(n) <= 16:
            return _whole_power(x if n > 0 else div(1, x), int(abs(n)))
    return apply("pow", x, y)


def _divmod(x: Expression, y: Expression) -> tuple[Expression, Expression]:
    """Python's, whose remainder has the divisor's sign."""
    rest = apply("fmod", x, y)
    is_opposite = less(mul(rest, apply("copysign", 1, y)), 0)
    whole = sub(apply("rint", div(sub(x, rest), y)), is_opposite)
    quotient = apply("stop_derivative", select(equal(y, 0), div(x, y), whole))
    return quotient, select(is_opposite, add(rest, y), rest)


def is_nan(x: Expression) -> Expression:
    x = apply("stop_derivative", x)
    return apply("not_equal", x, x)


def _step(x: Expression, below: Operand, at: Operand) -> Expression:
    x = apply("stop_derivative", x)
    return select(less(x, 0), below, select(less(0, x), 1, select(is_nan(x), x, at)))


def _logical_xor(x: Expression, y: Expression) -> Expression:
    return apply("logical_and", apply("logical_or", x, y), apply("logical_not", _both(x, y)))


def _ldexp(x: Expression, n: Expression) -> Expression:
    """In three factors, none of which overflows."""
    n = apply("clamp", n, -2200, 2200)
    third = apply("trunc", div(n, 3))
    factor = apply("exp2", third)
    return mul(mul(mul(x, factor), factor), apply("exp2", sub(n, mul(2, third))))


def _modf(x: Expression) -> tuple[Expression, Expression]:
    whole = apply("trunc", x)
    return select(equal(apply("abs", whole), math.inf), 0, sub(x, whole)), whole


def _log_beta(a: Expression, b: Expression) -> Expression:
    """The library's takes positive numbers."""
    gammas = sub(add(apply("lgamma", a), apply("lgamma", b)), apply("lgamma", add(a, b)))
    return select(less(0, apply("min", a, b)), apply("lbeta", a, b), gammas)


def _bessel(name: str, order: Expression, x: Expression) -> Expression:
    """Below 0, a whole order is even or odd, and any other has no real value."""
    sign = select(less(x, 0), -1, 1)
    return mul(
        apply("stop_derivative", apply("pow", sign, order)), apply(name, order, mul(sign, x))
    )


def _table(names: str, formulas: dict[str, Rule]) -> dict[str, Rule]:
    pairs = [(name, name) for name in OPERATIONS] + [name.split(":") for name in names.split()]
    return {name: partial(apply, operation) for name, operation in pairs} | formulas


_LOG_2 = math.log(2)
NUMPY = _table(
    _NAMES,
    {
        "positive": lambda x: x,
        "conjugate": lambda x: x,
        "reciprocal": lambda x: div(1, x),
        "power": power,
        "float_power": power,
        "remainder": lambda x, y: _divmod(x, y)[1],
        "floor_divide": lambda x, y: _divmod(x, y)[0],
        "divmod": _divmod,
        "modf": _modf,
        "sign": lambda x: _step(x, -1, 0),
        "heaviside": lambda x, at: _step(x, 0, at),
        "signbit": lambda x: less(apply("copysign", 1, x), 0),
        "isnan": is_nan,
        "isinf": lambda x: equal(apply("abs", x), math.inf),
        "isfinite": lambda x: less(apply("abs", x), math.inf),
        "logical_xor": _logical_xor,
        "ldexp": _ldexp,
        "logaddexp2": lambda x, y: div(apply("logaddexp", mul(x, _LOG_2), mul(y, _LOG_2)), _LOG_2),
        **dict.fromkeys(["deg2rad", "radians"], lambda x: mul(x, math.pi / 180)),
        **dict.fromkeys(["rad2deg", "degrees"], lambda x: mul(x, 180 / math.pi)),
    },
)
SCIPY = _table(
    _SCIPY_NAMES,
    {
        "betaln": _log_beta,
        "jv": partial(_bessel, "cyl_bessel_j"),
        "iv": partial(_bessel, "cyl_bessel_i"),
        "logit": lambda p: apply("log", div(p, sub(1, p))),
        "log_expit": lambda x: apply("neg", apply("softplus", apply("neg", x))),
        "i0": lambda x: apply("cyl_bessel_i", 0, apply("abs", x)),
        "k0": lambda x: apply("cyl_bessel_k", 0, x),
        "k1": lambda x: apply("cyl_bessel_k", 1, x),
    },
)
# On booleans alone.
BITWISE: dict[str, Rule] = {
    "bitwise_and": _both,
    "bitwise_or": NUMPY["logical_or"],
    "bitwise_xor": _logical_xor,
    "invert": NUMPY["logical_not"],
}
