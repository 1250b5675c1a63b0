"""Products of matrices and tensors. Each is a sum over a product of broadcast views, which the
library recognises and runs as a blocked matrix product."""

from __future__ import annotations

import operator
import string
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ._array import Array, wrap
from ._elementwise import mul
from ._errors import UnsupportedError
from ._expressions import Expression, moved, stored
from ._kernel import ZERO, Kernel, Point
from ._operands import array_of, expression_of
from ._protocols import FUNCTIONS, implements
from ._reductions import axis_of, reduced
from ._shapes import view
from ._trace import Trace

Labels = Sequence[Hashable]
Factor = tuple[Expression, Labels]


def _aligned(factor: Factor, labels: Labels, extents: dict[Hashable, int]) -> Expression:
    source, own = factor
    shape = tuple(extents[label] for label in labels)
    if list(own) == list(labels) and source.shape == shape:
        return source
    axes = [
        labels.index(label) if n != 1 else None for label, n in zip(own, source.shape, strict=True)
    ]

    def mapping(kernel: Kernel, at: Point) -> Point:
        return tuple([ZERO if axis is None else at[axis] for axis in axes])

    return moved(source, shape, mapping)


def _contract(factors: Sequence[Factor], kept: Labels) -> Expression:
    """Multiplies one or two factors, and sums over the labels that are not kept."""
    extents: dict[Hashable, int] = {}
    for source, labels in factors:
        if len(set(zip(labels, source.shape, strict=True))) > len(set(labels)):
            raise ValueError(f"the shape {source.shape} has no such diagonal")
        for label, n in zip(labels, source.shape, strict=True):
            if n != 1 and extents.get(label, 1) not in (1, n):
                shapes = " and ".join(str(source.shape) for source, _ in factors)
                raise ValueError(f"the shapes {shapes} do not match in a product")
            extents[label] = extents.get(label, 1) if n == 1 else n
    labels = [*kept, *(label for label in extents if label not in kept)]
    terms = [_aligned(factor, labels, extents) for factor in factors]
    term = terms[0] if len(terms) == 1 else mul(*terms)
    return reduced("add", term, tuple(range(len(kept), len(labels))))


def _check_summed(name: str, a: Array, b: Array, pairs: Sequence[tuple[int, int]]) -> None:
    if any(a.shape[i] != b.shape[j] for i, j in pairs):
        raise ValueError(f"numpy.{name}: the shapes {a.shape} and {b.shape} are not aligned")


@implements("matmul linalg.matmul")
def _matmul(trace: Trace, x1: Any, x2: Any) -> Any:
    if hasattr(x1, "tocoo") or hasattr(x2, "tocoo"):
        return _sparse_product(trace, x1, x2)
    a, b = array_of(trace, x1), array_of(trace, x2)
    if not a.ndim or not b.ndim:
        raise ValueError("numpy.matmul does not take scalars; use *")
    _check_summed("matmul", a, b, [(-1, -min(b.ndim, 2))])
    rows, columns = ["row"][: a.ndim - 1], ["column"][: b.ndim - 1]
    left = [*range(2 - a.ndim, 0), *rows, "summed"]
    right = [*range(2 - b.ndim, 0), "summed", *columns]
    kept = [*range(2 - max(a.ndim, b.ndim), 0), *rows, *columns]
    return wrap(_contract([(a.expression(), left), (b.expression(), right)], kept))


def _sparse_product(trace: Trace, a: Any, b: Any) -> Any:
    """With one of SciPy's sparse matrices on either side."""
    if not hasattr(a, "tocoo"):
        return _sparse_product(trace, b.T, a.T).T
    if b.ndim not in (1, 2) or a.shape[1] != b.shape[0]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} are not aligned")
    entries, result = a.tocoo(), np.zeros_like(b, float, shape=(a.shape[0], *b.shape[1:]))
    weights = entries.data.reshape((-1, 1)[: b.ndim])
    np.add.at(result, entries.row, b[entries.col] * weights)
    return result


@implements("tensordot linalg.tensordot")
def _tensordot(trace: Trace, a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    if not np.iterable(axes):
        axes = range(-operator.index(axes), 0), range(axes)
    pairs = [
        (axis_of(i, a.ndim), axis_of(j, b.ndim))
        for i, j in zip(np.atleast_1d(axes[0]), np.atleast_1d(axes[1]), strict=True)
    ]
    _check_summed("tensordot", a, b, pairs)
    partner = {j: i for i, j in pairs}
    left, right = list(range(a.ndim)), [partner.get(j, a.ndim + j) for j in range(b.ndim)]
    kept = [label for label in left + right if label not in partner.values()]
    return wrap(_contract([(a.expression(), left), (b.expression(), right)], kept))


@implements("dot")
def _dot(trace: Trace, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    return _tensordot(trace, a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


@implements("inner")
def _inner(trace: Trace, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    return _tensordot(trace, a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@implements("vdot")
def _vdot(trace: Trace, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    return np.sum(a * b.reshape(a.shape))


@implements("vecdot linalg.vecdot")
def _vecdot(trace: Trace, x1: Any, x2: Any) -> Any:
    a, b = array_of(trace, x1), array_of(trace, x2)
    _check_summed("vecdot", a, b, [(-1, -1)])
    return np.sum(a * b, axis=-1)


@implements("outer linalg.outer")
def _outer(trace: Trace, a: Any, b: Any) -> Any:
    return array_of(trace, a).ravel()[:, None] * array_of(trace, b).ravel()


@implements("kron")
def _kron(trace: Trace, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - part.ndim) + part.shape for part in (a, b))
    product = a.reshape([k for n in left for k in (n, 1)]) * b.reshape(
        [k for n in right for k in (1, n)]
    )
    return product.reshape([n * m for n, m in zip(left, right, strict=True)])


@implements("cross linalg.cross")
def _cross(trace: Trace, a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    u, v = np.moveaxis(a, axis, 0), np.moveaxis(b, axis, 0)
    if len(u) == len(v) == 2:
        return u[0] * v[1] - u[1] * v[0]
    if len(u) != 3 or len(v) != 3:
        raise UnsupportedError("adfold supports numpy.cross of two vectors of length 3, or of 2")
    return np.stack([u[k - 2] * v[k - 1] - u[k - 1] * v[k - 2] for k in range(3)], axis)


def _labels_of(subscripts: str, rank: int | None, dots: int = 0) -> list[Hashable]:
    """The axes under an ellipsis get negative numbers, from its end."""
    before, ellipsis, after = subscripts.partition("...")
    if any(letter not in string.ascii_letters for letter in before + after):
        raise ValueError(f"numpy.einsum: invalid subscripts {subscripts!r}")
    spare = dots if rank is None else rank - len(before + after)
    if spare < 0 or (spare and not ellipsis):
        raise ValueError(f"numpy.einsum: the subscripts {subscripts!r} do not fit their array")
    return [*before, *range(-spare, 0), *after]


@implements("einsum")
def _einsum(trace: Trace, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise UnsupportedError("adfold supports numpy.einsum with its subscripts as a string")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    sources = [expression_of(trace, operand) for operand in operands]
    factors: list[Factor] = [
        (source, _labels_of(part, len(source.shape)))
        for source, part in zip(sources, inputs.split(","), strict=True)
    ]
    used = [label for _, labels in factors for label in labels]
    once = sorted(label for label in used if isinstance(label, str) and used.count(label) == 1)
    dots = len({label for label in used if isinstance(label, int)})
    kept = _labels_of(output if arrow else "..." + "".join(once), None, dots)
    if len(set(kept)) < len(kept) or not set(kept) <= set(used):
        raise ValueError(f"numpy.einsum: the result's subscripts {output!r} are not its operands'")

    if len(factors) == 1 and set(kept) == set(used):  # nothing is summed, and NumPy gives a view
        return view(lambda array: np.einsum(subscripts, array), trace, operands[0])

    # Pairs are contracted one at a time, in the order that NumPy finds cheapest.
    path: Any = [tuple(range(len(factors)))]
    if len(factors) > 2:
        stand_ins = [np.broadcast_to(0.0, source.shape) for source in sources]
        path = np.einsum_path(subscripts, *stand_ins, optimize=("greedy", 1 << 40))[0][1:]
    for group in path:
        waiting = [factors.pop(k) for k in sorted(group, reverse=True)][::-1]
        while True:
            pair, waiting = waiting[:2], waiting[2:]
            needed = {*kept, *(label for _, labels in factors + waiting for label in labels)}
            own = dict.fromkeys(label for _, labels in pair for label in labels if label in needed)
            labels = list(own) if factors or waiting else kept
            waiting.insert(0, (_contract(pair, labels), labels))
            if len(waiting) == 1:
                break
        factors += waiting
    return wrap(factors[0][0])


@implements("trace")
def _trace(trace: Trace, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), axis=-1)


@implements("linalg.multi_dot")
def _multi_dot(trace: Trace, arrays: Any) -> Any:
    result = arrays[-1]
    for factor in reversed(arrays[:-1]):
        result = _dot(trace, factor, result)
    return result


@implements("linalg.solve")
def _solve(trace: Trace, a: Any, b: Any) -> Any:
    a, b = array_of(trace, a), array_of(trace, b)
    if a.ndim > 2 or b.ndim > 2:
        raise UnsupportedError("adfold does not support numpy.linalg.solve on stacks of matrices")
    if not b.ndim or a.shape != (len(b), len(b)):
        raise ValueError(f"a system cannot have the shapes {a.shape} and {b.shape}")
    if b.size == 0:
        return b.copy()
    if b.ndim == 2:
        return np.stack([_solve(trace, a, column) for column in b.T], axis=1)
    matrix, right = a.expression(), b.expression()
    solution = trace.tape.solve(len(b), matrix.array(), right.array())
    return wrap(stored(trace, b.shape, matrix.is_active or right.is_active, solution))


FUNCTIONS.update(
    matvec=lambda trace, x1, x2: _matmul(trace, x1, array_of(trace, x2)[..., None])[..., 0],
    vecmat=lambda trace, x1, x2: _matmul(trace, array_of(trace, x1)[..., None, :], x2)[..., 0, :],
)
