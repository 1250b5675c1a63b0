"""No derivative is lost in silence, and whatever is refused is named."""

import math
import pickle
import signal
import threading

import numpy as np
import pytest
import scipy.special
from support import numbers

import adfold

X = numbers(4)


def run(body):
    return adfold.grad(lambda x: (body(x), x[0])[1])(X)


@pytest.mark.parametrize(
    "line",
    [
        "float(x[0])",
        "float(x[:1])",
        "complex(x[0])",
        "math.sin(x[0])",
        "np.float64(x[0])",
        "np.asarray(x)",
        "np.array(x, dtype=float)",
        "np.array([x, x])",
        "np.array([x[0], x[1]], dtype=float)",
        "np.array([x[0], x[1]]).astype(float)",
        "np.fromiter(x, float)",
        "np.full(3, x[0], float)",
        "plain[0] = x[0]",
        "plain[:] = x",
        "plain[:2] = [x[0], x[1]]",
        "plain[[0, 1]] = x[:2]",
        "plain.fill(x[0])",
        "plain += x",
        "plain[0] += x[0]",
        "np.exp(x, out=plain)",
        "np.cumsum(x, out=plain)",
        "np.add.at(plain, [0], x[0])",
        "np.copyto(plain, x)",
        "plain.dot(x)",
        "pickle.dumps(x)",
        "y = np.zeros_like(x); y[1] = x[0]; np.asarray(y)",
    ],
)
def test_a_derivative_is_never_dropped(line):
    names = {"np": np, "math": math, "pickle": pickle, "plain": np.zeros(4)}
    with pytest.raises(adfold.LostDerivativeError, match="adfold.value"):
        run(lambda x: exec(line, names | {"x": x}))


def test_a_function_of_scipys_that_converts_is_named():
    with pytest.raises(adfold.LostDerivativeError, match=r"scipy\.special\.softmax"):
        run(scipy.special.softmax)


def test_what_has_no_derivative_becomes_plain():
    def body(x):
        assert float(np.floor(10 * x[0])) == int(10 * x[0]) == math.floor(10 * X[0])
        assert np.array_equal(np.asarray(x > 0.5), X > 0.5)
        assert np.array_equal(np.asarray(adfold.stop_gradient(x)), X)
        assert np.array_equal(adfold.value({"x": x})["x"], X)
        assert f"{x[0]:.3f} {x}" == f"{X[0]:.3f} {X}"

    assert list(run(body)) == [1, 0, 0, 0]
    assert np.array_equal(adfold.grad(lambda x: x @ adfold.stop_gradient(x))(X), X)


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (np.fft.fft, "numpy.fft.fft"),
        (lambda x: np.linalg.eigh(np.diag(x)), "numpy.linalg.eigh"),
        (np.unique, "numpy.unique"),
        (np.frexp, "numpy.frexp"),
        (scipy.special.dawsn, "scipy.special.dawsn"),
        (np.frompyfunc(abs, 1, 1), "abs"),
        (np.subtract.reduce, "numpy.subtract.reduce"),
        (lambda x: np.pad(x, 1, "mean"), "numpy.pad"),
        (lambda x: np.interp(x, [0, 1], [0, 1], period=1), "numpy.interp"),
        (lambda x: x.flat, "numpy.ndarray.flat"),
        (lambda x: x.astype(np.float32), "float32"),
        (lambda x: np.sum(x, dtype=np.float32), "float32"),
        (lambda x: x * 1j, "complex"),
        (lambda x: x * np.ma.masked_less(X, 0.5), "numpy.ma"),
        (lambda x: np.eye(4).view(np.matrix) * x, "numpy.matrix"),
        (lambda x: x + [None] * 4, "real numbers"),
        (lambda x: np.put(np.zeros_like(x), 0, 1), "numpy.put"),
        (lambda x: setattr(x, "shape", (2, 2)), "numpy.ndarray.shape"),
        (lambda x: np.random.default_rng(0).shuffle(np.outer(x, x)), "shuffle"),
        (adfold.grad(np.sum), "do not nest"),
    ],
)
@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_what_is_not_supported_is_named(body, name):
    with pytest.raises(adfold.UnsupportedError, match=name):
        run(body)


@pytest.mark.parametrize(
    "text",
    """x[4]; x[[0, -5]]; x[0, 0]; x[0.5]; x[X]; x[np.ones(3, bool)]; x[..., ...]; x[x[0]]
    x.reshape(2, 2)[[0, 1], [0, 1, 1]]; x + np.ones(3); x.reshape(3); x.sum(1); x.sum((0, 0))
    np.linalg.solve(np.ones((4, 4)), x); np.linalg.solve(np.eye(3), x)
    np.sum(x, out=x); np.gradient(x, np.arange(2.0)); x.__iadd__(x[None]); np.einsum("ii", x[None])
    x[:0].max(); x[:0].argmax(); x @ x[:3]; x @ x[:1]; x.__setitem__(slice(2), x); bool(x)
    np.concatenate([x, x[None]]); np.stack([x, x[1:]]); np.add.at(x, [7], 1); len(x[0])
    x.__iadd__(np.ones((2, 4))); (x > 0).__iadd__(x); x + "a"; x & x; np.einsum("ij", x)""".replace(
        "\n   ", ";"
    ).split("; "),
)
def test_a_mistake_raises_what_numpy_raises(text):
    f = eval(f"lambda x: {text}", {"np": np, "X": X})
    kinds = (np.linalg.LinAlgError, IndexError, ValueError, TypeError)
    with pytest.raises(kinds) as expected:
        f(X.copy())
    kind = next(k for k in kinds if isinstance(expected.value, k))
    with pytest.raises(kind):
        run(f)


def test_bad_arguments_and_results_are_refused():
    with pytest.raises(ValueError, match=r"one number, not an array of shape \(4,\)"):
        adfold.grad(np.sin)(X)
    with pytest.raises(TypeError, match="NoneType"):
        adfold.grad(lambda x: None)(X)
    for x in (X * 1j, "text"):
        with pytest.raises(adfold.UnsupportedError, match="real numbers"):
            adfold.grad(np.sum)(x)
    with pytest.raises(ValueError, match=r"shape \(3,\), not \(4,\)"):
        adfold.hvp(np.sum)(X, X[:3])
    with pytest.raises(TypeError, match="no option 'thread'"):
        adfold.grad(np.sum, thread=2)
    with pytest.raises(adfold.Error, match="abacus") as error:
        adfold.grad(np.sum, executor="abacus")(X)
    assert error.value.status == "AD_ERROR_EXECUTOR"
    with pytest.raises(MemoryError):
        adfold.grad(lambda x: np.cumsum(x)[-1], memory_limit=1 << 20)(np.ones(1 << 18))
    with pytest.raises(adfold.Error, match="at most 6 axes"):
        adfold.grad(np.sum)(np.ones((2,) * 7))


def test_a_traced_array_stays_within_its_call_and_its_thread():
    kept, errors = [], []
    run(kept.append)
    with pytest.raises(adfold.StaleError, match="had returned"):
        run(lambda x: x + kept[0])
    with pytest.raises(adfold.StaleError, match="do not nest"):
        run(lambda x: adfold.grad(lambda y: y @ x)(X))

    def elsewhere(x):
        thread = threading.Thread(
            target=lambda: errors.append(pytest.raises(adfold.StaleError, np.sin, x))
        )
        thread.start()
        thread.join()

    run(elsewhere)
    assert errors[0].match("another thread")


DRIVERS = {
    "grad": lambda f, x, **options: adfold.grad(f, **options)(x),
    "jvp": lambda f, x, **options: adfold.jvp(f, **options)(x, np.ones_like(x)),
    "vjp": lambda f, x, **options: adfold.vjp(f, **options)(x)[1](1),
    "jacobian": lambda f, x, **options: adfold.jacobian(f, **options)(x),
    "hvp": lambda f, x, **options: adfold.hvp(f, **options)(x, np.ones_like(x)),
    "hessian": lambda f, x, **options: adfold.hessian(f, **options)(x),
    "sparse": lambda f, x, **options: adfold.sparse_jacobian(f, **options)(x),
    "check": lambda f, x, **options: adfold.check(f, **options)(x),
}


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
def test_the_functions_own_exception_comes_through(driver):
    calls = []

    def f(x):
        calls.append(x)
        if len(calls) >= first_failure:
            raise ZeroDivisionError("mine")
        return x @ x

    first_failure = math.inf
    driver(f, X)
    first_failure = len(calls)
    calls.clear()
    with pytest.raises(ZeroDivisionError, match="mine"):
        driver(f, X)
    assert len(calls) == first_failure


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
@pytest.mark.parametrize(
    "is_zero",
    [lambda w: w[0] == 0, lambda w: not w[0], lambda w: (w == 0).all(), lambda w: not np.any(w)],
)
def test_a_short_cut_at_an_exact_tie_is_an_error(driver, is_zero):
    def f(w):
        return 1 if is_zero(w) else 1 + 5 * w[0]

    with pytest.raises(adfold.BranchError, match=r"test_errors\.py:\d+"):
        driver(f, np.zeros(2))
    driver(f, np.ones(2))


@pytest.mark.parametrize("size", [3, 100])
@pytest.mark.parametrize("driver", ["grad", "jvp"])
@pytest.mark.parametrize(
    "text",
    [
        "not (land * w).any()",
        "(m := w != 0).sum() < 0 or not m.any()",
        "np.all(~(w != 0)[1:] & (w[1:] < 1))",
        "(np.outer(land, w) == 0).all(axis=1)[1]",
        "not (np.outer(land, w) != 0).ravel().any()",
        "np.array_equal(w, 0 * land)",
        "0 in w",
    ],
)
def test_a_tie_shows_through_masks(text, driver, size):
    f = eval(f"lambda w: 0 if {text} else w.sum()", {"np": np, "land": np.arange(size)})
    with pytest.raises(adfold.BranchError, match="<string>:1"):
        DRIVERS[driver](f, np.zeros(size))
    assert np.sum(DRIVERS[driver](f, np.ones(size))) >= size


def test_a_harmless_tie_passes():
    def f(x):
        if np.floor(x[0]) == 2 and x[0] <= 2.5 and x[1] == x.max() and not (np.floor(x) == 7).any():
            return np.where(x[0] == 2.5, x[0] * x[1], 0)

    assert list(adfold.grad(f)([2.5, 3])) == [3, 2.5]
    assert adfold.grad(lambda w: 1 if w == 0 else w, accept_ties=True)(0) == 0


def smooth(number, u):
    return np.sin(np.roll(u, 1) + u) / 2


def long_loop(x, start):
    start()
    while True:
        x = smooth(0, x)


def long_sweep(x, start):
    for _ in range(30):
        x = x + np.sum((x[:, None] - x) ** 4, axis=1) * 1e-6
    total = float(adfold.value(np.sum(x))) * np.sum(x)
    start()
    return total


def long_replay(x, start):
    total = np.sum(adfold.time_loop(smooth, x, steps=200, budget=500_000))
    start()
    return total


@pytest.mark.parametrize("f", [long_loop, long_sweep, long_replay])
def test_ctrl_c_stops_it(f):
    """A timer's signals stand for the key. A sweep that let no handler run would take only one."""
    signals = []

    def handle(*_):
        signals.append(0)
        if len(signals) == 3:
            raise KeyboardInterrupt
        start()

    def start():
        signal.setitimer(signal.ITIMER_REAL, 0.001)

    gradient = adfold.grad(lambda x, g: g(x, start), threads=1, executor="simd")
    previous = signal.signal(signal.SIGALRM, handle)
    try:
        with pytest.raises(KeyboardInterrupt):
            gradient(numbers(2000), f)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert list(gradient(X, lambda x, _: x @ x)) == list(2 * X)
