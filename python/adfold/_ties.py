"""Branches on masks that rest on exact ties, as in `if not w.any()`.

The library checks a branch on a comparison of scalars, and knows nothing of a kernel's masks. So a
mask that comes from an equality of active arrays carries what it would be if no pair were equal.
Where a branch would then go the other way, the equal pairs are put before the library."""

from __future__ import annotations

import math
import sys
from types import FrameType

import numpy as np

from ._core import OPERATIONS, SUM, Buffer, Real
from ._expressions import Expression, apply, broadcast, fold, read_element, stored

# More pairs than this are judged together, as one result of a kernel. That is quicker, but the
# library then refuses harmless ties too.
_MOST_PAIRS_SINGLY = 32


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def users_line() -> tuple[str, int]:
    """Where the user's code called into this package or NumPy."""
    frame = sys._getframe(1)
    while frame.f_back and module_of(frame).partition(".")[0] in ("adfold", "numpy"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _equalities(a: Expression, b: Expression) -> list[Real]:
    """Comparisons of scalars that stand for all the equal pairs of two arrays."""
    trace, shape = a.trace, np.broadcast_shapes(a.shape, b.shape)
    a, b = broadcast(a, shape), broadcast(b, shape)
    is_tied = apply("logical_and", apply("equal", a, b), apply("less", apply("abs", a), math.inf))
    tied = is_tied.values() != 0
    if np.count_nonzero(tied) <= _MOST_PAIRS_SINGLY:
        places = [tuple(place) for place in np.argwhere(tied).tolist()]
        pairs = [(read_element(a, at).scalar(), read_element(b, at).scalar()) for at in places]
    else:
        numbers = np.random.default_rng(0).uniform(1, 2, shape)  # so that no slopes cancel
        weights = stored(trace, shape, False, trace.tape.input(Buffer(numbers), None, False))
        terms = apply("select", is_tied, apply("mul", weights, apply("sub", a, b)), 0)
        pairs = [(fold(SUM, terms, tuple(range(len(shape))), ()).scalar(), Real(0))]
    return [OPERATIONS["equal"](*pair) for pair in pairs]


def decide(condition: Expression, file: str, line: int) -> bool:
    """Branches on the only element."""
    outcome = condition.scalar().branch(file, line)
    ties = condition.ties
    if ties and (ties.if_unequal.scalar().value() != 0) != outcome:
        for a, b in ties.operands:
            for equality in _equalities(a, b):
                equality.branch(file, line)
    return outcome
