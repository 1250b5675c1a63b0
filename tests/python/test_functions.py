"""Each of NumPy's functions that adfold takes, against NumPy itself."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from numpy import inf, nan
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_follows_numpy, numbers

import adfold
from adfold import _elementwise, _protocols

PLAIN = numbers(3, 4, seed=7)
SPARSE = scipy.sparse.random(5, 3, 0.6, "csr", random_state=1)
NAMES = {
    "np": np,
    "c": PLAIN,
    "sparse": SPARSE,
    "windows": sliding_window_view,
    "special": scipy.special,
}

# One expression on each line, in an x of shape (3, 4) and a plain c of the same shape.
CASES = Path(__file__).with_name("expressions.txt").read_text().splitlines()


@pytest.mark.parametrize("text", CASES)
def test_an_expression_follows_numpy(text):
    f = eval(f"lambda x: {text.removeprefix('2: ')}", NAMES)
    if text.startswith("2: ") and np.lib.NumpyVersion(np.__version__) < "2.2.0":
        pytest.skip("this NumPy lacks the function")
    assert_follows_numpy(f, numbers(3, 4))


def ufuncs(module, table):
    found = [getattr(module, name, None) for name in dir(module) if not name.startswith("_")]
    return {u.__name__: u for u in found if isinstance(u, np.ufunc) and u.__name__ in table}


UFUNCS = ufuncs(scipy.special, _elementwise.SCIPY) | ufuncs(np, _elementwise.NUMPY)


@pytest.mark.parametrize("name", sorted(UFUNCS.keys() - {"ldexp"}))
def test_a_ufunc_follows_numpy(name):
    ufunc = UFUNCS[name]

    def f(x):
        result = ufunc(*x[: ufunc.nin])
        return np.stack(result) if ufunc.nout > 1 else result * 1.0

    x = numbers(3, 7) + (name == "arccosh")
    assert_follows_numpy(f, x)
    with np.errstate(all="ignore"):
        signed = 3 * x * np.where(numbers(3, 7, seed=3) > 0.55, -1, 1)
        if np.isfinite(f(signed)).all():
            assert_follows_numpy(f, signed)


@pytest.mark.parametrize("name", sorted(ufuncs(np, _elementwise.NUMPY).keys() - {"ldexp"}))
def test_a_ufunc_has_numpys_values_at_the_edges(name):
    ufunc = getattr(np, name)
    edges = [0, 1, -1, 2.5, -2.5, 6, np.inf, -np.inf, np.nan]
    x = np.array(np.meshgrid(*[edges] * ufunc.nin), float)
    with np.errstate(all="ignore"):
        expected = ufunc(*x)
    _, result = adfold.grad(lambda x: (0.0, ufunc(*x)), has_aux=True)(x)
    assert np.asarray(result).dtype == np.asarray(expected).dtype
    np.testing.assert_allclose(result, expected, rtol=1e-13)


def test_every_function_has_a_case_and_is_in_the_manual():
    folder = Path(__file__).parent
    tests = "".join(file.read_text() for file in [*folder.glob("*.py"), folder / "expressions.txt"])
    manual = (folder.parents[1] / "docs" / "python.md").read_text()
    older_or_aliases = {"round_", "trapz", "concat", "amax", "amin", "around"}
    names = {name.rpartition(".")[2] for name in _protocols.FUNCTIONS} - older_or_aliases
    assert not names - set(re.findall(r"\w+", tests))
    assert not names - set(re.findall(r"\w+", manual))


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("np.gradient(x)", [1, 2, nan, 4, 5]),
        ("np.gradient(x, np.arange(5.0), edge_order=2)", [1, 2, nan, 4, 5]),
        ("np.gradient(x, [0, 1, 3, 4, 6])", [1, 2, nan, 4, 5]),
        ("np.gradient(x)", [0, 1e18, 1]),
        ("np.interp([0, 0.5, 2], [0, 1, 2], x)", [1, nan, 3]),
        ("np.interp([0.5, 1.5, 2.5, np.nan], [0, 1, 2, 3], x)", [1, inf, inf, 3]),
        ("np.convolve(x, [1, np.nan])", [1, 2, 3]),
        ("np.median(x)", [inf, inf]),
        ("np.ldexp(x, [1024, 1024, -2000])", [0, 0.5, 1e300]),
        ("np.nanmin(x, initial=0)", [nan]),
        ("np.nanvar(x, ddof=2)", [1, -1, nan]),
        ("np.argmax(x, 1)", [[1, nan, nan], [inf, inf, 2]]),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_formula_has_numpys_values_at_the_edges(text, x):
    f, x = eval(f"lambda x: {text}", NAMES), np.array(x, float)
    _, result = adfold.grad(lambda x: (0.0, f(x)), has_aux=True)(x)
    np.testing.assert_allclose(result, f(x), rtol=1e-14)
