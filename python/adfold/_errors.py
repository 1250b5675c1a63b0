"""The package's exceptions."""

from numpy.linalg import LinAlgError


class Error(Exception):
    """A failure of adfold. `status` names the C library's status, as in "AD_ERROR_BRANCH"."""

    status = "AD_ERROR_ARGUMENT"


class UnsupportedError(Error, TypeError):
    """A function, an argument or a type that adfold cannot differentiate."""

    status = "AD_ERROR_UNSUPPORTED"


class UnsupportedAttributeError(UnsupportedError, AttributeError):
    """An attribute of NumPy's arrays that traced arrays lack."""


class LostDerivativeError(Error, TypeError):
    """A value with a derivative was about to become a plain number."""

    status = "AD_ERROR_NODE"


class BranchError(Error):
    """A branch was taken because two numbers were exactly equal, and would lose a derivative."""

    status = "AD_ERROR_BRANCH"


class CheckError(Error):
    """The finite-difference check found a wrong derivative."""

    status = "AD_ERROR_CHECK"


class StaleError(Error):
    """A traced array was used outside the call, the step or the thread that it belongs to."""

    status = "AD_ERROR_STALE"


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, or a limit or a budget was reached."""

    status = "AD_ERROR_MEMORY"


class RangeError(Error, IndexError):
    """An index that lies on a GPU is out of range."""

    status = "AD_ERROR_RANGE"


class SingularError(Error, LinAlgError):
    """The matrix of a linear solve is singular."""

    status = "AD_ERROR_SINGULAR"


_KINDS = (UnsupportedError, BranchError, StaleError, OutOfMemoryError, RangeError, SingularError)
_BY_STATUS = {kind.status: kind for kind in _KINDS}


def from_status(status: str, message: str) -> Error:
    """The exception for a failed call of the C library."""
    if status == "AD_ERROR_CHANGED" and "ad_array_input" in message:  # advice for C
        message = "an argument changed during the call; pass a copy of one that f writes to"
    error = _BY_STATUS.get(status, Error)(message)
    error.status = status
    return error


def lost_derivative(what: str) -> LostDerivativeError:
    return LostDerivativeError(
        f"{what} would drop a derivative. Keep the value traced: use NumPy's functions and not "
        "math's, leave out np.asarray, multiply with @, build arrays with np.stack, and make "
        "those that you fill with np.zeros_like(x, shape=...). "
        "If you want only the number, call adfold.value."
    )
