"""Each kind of derivative, against formulas and SciPy's own for Rosenbrock's function."""

import collections
import sys
import threading

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod
from support import numbers

import adfold

X, V = numbers(6), numbers(6, seed=1)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize("executor", ["auto", "simd", "jit", "reference"])
def test_rosenbrock_has_scipys_derivatives(executor):
    value, gradient = adfold.value_and_grad(rosenbrock, executor=executor)(X)
    assert isinstance(value, float) and type(gradient) is np.ndarray
    assert_allclose(value, rosen(X))
    assert_allclose(gradient, rosen_der(X))
    assert_allclose(adfold.hvp(rosenbrock, executor=executor)(X, V), rosen_hess_prod(X, V))


def test_matrices_have_the_results_axes_and_then_the_arguments():
    a = numbers(5, 2)
    for rows in (5, 1):
        jacobian = adfold.jacobian(lambda x, a: a @ x)(X.reshape(2, 3), a[:rows])
        assert_allclose(jacobian, np.einsum("ik,jl->ijkl", a[:rows], np.eye(3)))
    hessian = adfold.hessian(lambda x: rosenbrock(x.ravel()))(X.reshape(2, 3))
    assert_allclose(hessian, rosen_hess(X).reshape(2, 3, 2, 3), atol=1e-12)
    assert_array_equal(adfold.jacobian(lambda x: [x, 2 * x])(X), [np.eye(6), 2 * np.eye(6)])
    for build in (list, np.array, np.stack):
        jacobian = adfold.jacobian(lambda x, build: build([x[0] * x[1], 2.0, x[1]]))([3, 4], build)
        assert_array_equal(jacobian, [[4, 3], [0, 0], [0, 1]])


def test_a_pullback_can_be_called_again_after_its_argument_has_changed():
    x, record = X.copy(), adfold.vjp(lambda x: {"y": np.sin(x), "s": x @ x})
    result, pullback = record(x)
    other = record(2 * x)[1]
    x[:] = 0
    first = pullback({"s": 0, "y": V})
    assert_allclose(pullback({"y": V, "s": 2}), V * np.cos(X) + 4 * X)
    assert_allclose(first, V * np.cos(X))
    assert_allclose(other({"y": V, "s": 0}), V * np.cos(2 * X))
    assert_allclose(result["y"], np.sin(X))


def test_arguments_may_be_trees_and_several():
    Pair = collections.namedtuple("Pair", "scale unused")

    def f(tree, plain, y, *, shift):
        assert type(plain) is np.ndarray
        return tree["pair"].scale * (tree["x"][0] @ plain) * y + shift, {"mask": tree["x"][0] > 0.5}

    tree = {"x": [X], "pair": Pair(2, np.ones((0, 2)))}
    (value, more), (by_tree, by_y) = adfold.value_and_grad(f, (0, -1), has_aux=True)(
        tree, V, 3, shift=1
    )
    assert_allclose([value, by_y, by_tree["pair"].scale], np.array([6, 2, 3]) * (X @ V) + [1, 0, 0])
    assert_allclose(by_tree["x"][0], 6 * V)
    assert by_tree["pair"].unused.shape == (0, 2)
    assert_array_equal(more["mask"], X > 0.5)
    ragged = adfold.grad(lambda p: p["a"][0].sum() * p["a"][1])(
        collections.OrderedDict(a=[[1, 2], 4])
    )
    assert type(ragged) is collections.OrderedDict and ragged["a"][1] == 3
    product = adfold.hvp(lambda p: p[0] * np.sum(p[1] ** 2))((2.0, X), (1.0, V))
    assert_allclose(np.append(*product), np.append(2 * X @ V, 2 * X + 4 * V))


def test_a_constant_result_has_no_derivative():
    assert_array_equal(adfold.grad(lambda x: 3)(X), np.zeros(6))
    assert_array_equal(adfold.hvp(np.sum)(X, V), np.zeros(6))
    assert_array_equal(adfold.jvp(lambda x: np.ones(2))(X, V), [[1, 1], [0, 0]])
    assert adfold.value_and_grad(np.sum)([])[0] == 0


WHOLE = np.arange(1, 13).reshape(3, 4)
UNALIGNED = np.ndarray((3, 4), float, bytearray(b"\0" + WHOLE.astype(float).tobytes()), 1)


@pytest.mark.parametrize(
    "x",
    [WHOLE.astype(t) for t in ("f2", "f4", ">f8", "g", "i1", "u8", bool, object)]
    + [np.asfortranarray(WHOLE / 7), (WHOLE / 7)[::-1, ::2], np.broadcast_to(X, (2, 6)), UNALIGNED]
    + [WHOLE.tolist(), np.ones((1,) * 9), np.float32(0.1), np.array(2)],
)
def test_any_layout_and_type_gives_the_result_of_its_float64_copy(x):
    both = adfold.value_and_grad(lambda x, c: np.sum(np.sin(x) * c) * np.max(x))
    copy = np.array(x, np.float64, order="C")
    for result, expected in zip(both(x, x), both(copy, copy), strict=True):
        assert_array_equal(result, expected, strict=True)


def test_a_large_argument_is_borrowed_and_never_written():
    def f(x):
        x[0] = x[0]
        x[1:] *= 1
        return rosenbrock(x)

    x, v = numbers(20_000), numbers(20_000, seed=1)
    x.flags.writeable = False
    assert_allclose(adfold.grad(f)(x), rosen_der(x), atol=1e-11)
    assert_allclose(adfold.hvp(f)(x, v), rosen_hess_prod(x, v), atol=1e-11)
    assert adfold.grad(lambda x: (x[:5].fill(0), x.sum())[1])(x).sum() == 19_995
    assert_array_equal(x, numbers(20_000))


def test_an_array_on_the_host_may_come_through_dlpack():
    class Producer:
        def __dlpack__(self, **options):
            return X.__dlpack__(**options)

        def __dlpack_device__(self):
            return X.__dlpack_device__()

    assert_allclose(adfold.grad(lambda x: np.sum(x * x * Producer()))(Producer()), 2 * X * X)


def test_python_decides_on_results():
    def root(a):
        x = a
        while np.max(abs(x * x - a)) > 1e-14:
            x = (x + a / x) / 2
        return np.sum(x) if x[0] < 1 else None

    assert_allclose(adfold.grad(root)(X), 0.5 / np.sqrt(X))


def test_the_rules_at_edges_are_the_librarys():
    assert list(adfold.grad(np.max)([3, 1, 3, 3])) == [1 / 3, 0, 1 / 3, 1 / 3]
    assert list(adfold.grad(np.linalg.norm)([0, 0])) == [0, 0]
    assert list(adfold.grad(lambda x: np.where(x > 0, np.sqrt(x), 0).sum())([-1, 4])) == [0, 0.25]
    assert_allclose(adfold.value_and_grad(np.linalg.norm)([3e200, 4e200])[1], [0.6, 0.8])

    def lengths(x):
        return np.linalg.norm(x, axis=1)

    assert_allclose(adfold.grad(lambda x: lengths(x).sum())(np.full((2, 4), 1e-200)), 0.5)
    hessian = adfold.hessian(lambda x: np.sum(lengths(x) ** 2))(np.zeros((2, 3)))
    assert_allclose(hessian.reshape(6, 6), 2 * np.eye(6), atol=1e-9)

    def softplus(x):
        return np.sum(np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))) + abs(x[0] - x[1]) ** 2

    assert_allclose(adfold.hvp(softplus)([0, 0], [1, 1]), [0.25, 0.25], atol=1e-9)


def test_sparse_matrices_are_scipys():
    hessian = adfold.sparse_hessian(rosenbrock)
    for x in (X, V, numbers(50)):
        assert scipy.sparse.issparse(hessian(x)) and hessian(x).nnz == 3 * len(x) - 2
        assert_allclose(hessian(x).toarray(), rosen_hess(x))
    weighted = adfold.sparse_hessian(lambda x: x**3)(X, weights=V)
    assert_allclose(weighted.toarray(), np.diag(6 * X * V))

    jacobian = adfold.sparse_jacobian(lambda x: x * np.roll(x, 1 if x[0] > 0 else 2))
    for x, shift in ((X, 1), (-X, 2)):
        expected = np.diag(np.roll(x, shift)) + np.roll(np.diag(x), -shift, 1)
        assert jacobian(x).nnz == 12
        assert_allclose(jacobian(x).toarray(), expected)


def test_the_check_tells_right_from_wrong():
    assert adfold.check(rosenbrock)(X).verdict == "passed"
    assert adfold.check(np.cumprod)(X)
    assert adfold.check(rosenbrock, direction=V)(X)
    assert adfold.check(lambda x: abs(x).sum())([0, 1]).verdict == "kink"
    with pytest.raises(adfold.CheckError, match="2"):
        adfold.check(lambda x: x @ x + adfold.value(x[2]))(X)


def test_a_large_gradient_is_not_overwritten_while_a_view_of_it_lives():
    gradient = adfold.grad(lambda x: x @ x)
    views = [gradient(np.full(1 << 16, k))[5:] for k in range(3)]
    assert [view.max() for view in views] == [0, 2, 4]


def test_all_pairs_are_never_stored():
    def f(x):
        distances = np.sqrt(np.sum((x[:, None] - x) ** 2, axis=-1) + 1)
        return np.sum(np.exp(np.min(distances, axis=1) - distances))

    x = numbers(1000, 3)
    assert_allclose(adfold.value_and_grad(f, memory_limit=4 << 20)(x)[0], f(x))


def test_a_long_chain_needs_no_deep_stack():
    def f(x):
        for _ in range(3 * sys.getrecursionlimit()):
            x = x * 1.0001
        return x.sum()

    assert_allclose(adfold.grad(f)(X), 1.0001 ** (3 * sys.getrecursionlimit()))


def test_threads_share_a_derivative_and_run_while_a_kernel_does():
    """With no forced switches, another thread runs only where the lock is released."""
    ticks, results, done = [], {}, threading.Event()

    def f(x):
        terms, before = np.sin(x[:, None] * x), len(ticks)
        total = np.sum(terms)
        return total, bool(total > 0) and len(ticks) > before

    def tick():
        while not done.wait(0.0005):
            ticks.append(0)

    both = adfold.value_and_grad(f, has_aux=True, threads=1)
    points = [numbers(2500, seed=k) for k in range(2)]
    workers = [
        threading.Thread(target=lambda k=k: results.update({k: both(points[k])})) for k in (0, 1)
    ]
    ticker, interval = threading.Thread(target=tick), sys.getswitchinterval()
    sys.setswitchinterval(100)
    for thread in (ticker, *workers):
        thread.start()
    for thread in workers:
        thread.join()
    done.set()
    ticker.join()
    sys.setswitchinterval(interval)
    for k, x in enumerate(points):
        assert_allclose(results[k][1][:5], 2 * np.cos(np.outer(x[:5], x)) @ x)
    assert results[0][0][1] or results[1][0][1]
