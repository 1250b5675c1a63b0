"""Automatic differentiation of NumPy code, as fused kernels of the adfold library.

    value, gradient = adfold.value_and_grad(f)(x)

The manual is docs/python.md."""

from . import _formulas, _products, _shapes  # noqa: F401 (they enter NumPy's functions)
from ._array import Array, Scalar
from ._core import VERSION as __version__
from ._derivatives import Pullback, grad, hvp, jvp, stop_gradient, value, value_and_grad, vjp
from ._errors import (
    BranchError,
    CheckError,
    Error,
    LostDerivativeError,
    OutOfMemoryError,
    RangeError,
    SingularError,
    StaleError,
    UnsupportedError,
)
from ._matrices import Report, check, hessian, jacobian, sparse_hessian, sparse_jacobian
from ._time_loop import time_loop

__all__ = [
    "Array",
    "BranchError",
    "CheckError",
    "Error",
    "LostDerivativeError",
    "OutOfMemoryError",
    "Pullback",
    "RangeError",
    "Report",
    "Scalar",
    "SingularError",
    "StaleError",
    "UnsupportedError",
    "__version__",
    "check",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "sparse_hessian",
    "sparse_jacobian",
    "stop_gradient",
    "time_loop",
    "value",
    "value_and_grad",
    "vjp",
]
