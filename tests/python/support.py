"""References that share nothing with adfold: NumPy's own values, and differences of those."""

import numpy as np
from numpy.testing import assert_allclose

import adfold


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 0.9, shape)


def slope(f, x, v, step=1e-4):
    """The derivative of f along v, from differences of the fourth order."""

    def rise(h):
        return np.asarray(f(x + h * v), float) - np.asarray(f(x - h * v), float)

    return (8 * rise(step) - rise(2 * step)) / (12 * step)


def assert_follows_numpy(f, x, step=1e-5, **options):
    """The values are NumPy's, and both modes give the derivatives of those."""
    v = numbers(*x.shape, seed=1) - 0.5
    expected, expected_slope = np.asarray(f(x.copy()), float), slope(f, x, v, step)
    w = numbers(*expected.shape, seed=2)
    before = x.copy()

    value, tangent = adfold.jvp(f, **options)(x, v)
    assert np.shape(value) == expected.shape
    assert_allclose(value, expected, rtol=1e-12, atol=1e-13)
    assert_allclose(tangent, expected_slope, rtol=1e-6, atol=1e-8)

    total, gradient = adfold.value_and_grad(lambda x: np.sum(w * f(x)), **options)(x)
    assert_allclose(total, np.sum(w * expected), rtol=1e-12, atol=1e-13)
    assert gradient.shape == x.shape
    assert_allclose(np.sum(gradient * v), np.sum(w * tangent), rtol=1e-11, atol=1e-12)
    assert np.array_equal(x, before, equal_nan=True)
