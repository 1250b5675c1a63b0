"""Random programs: their values against NumPy's, and their derivatives against JAX's.

ADFOLD_TEST_FIRST and ADFOLD_TEST_COUNT choose the seeds. JAX compiles slowly, so it gets one seed
in thirteen, and differences of NumPy's values check the others."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from programs import Program
from support import numbers, slope

import adfold

FIRST = int(os.environ.get("ADFOLD_TEST_FIRST", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("ADFOLD_TEST_COUNT", 200)))


def program_for(seed):
    """Some are long enough for the rule that stores, and large enough for the kept constants."""
    return Program(
        seed, *[((3, 4), 16), ((7,), 40), ((2, 3, 4), 16), ((20, 15), 24), ((5, 5), 16)][seed % 5]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_follows_numpy(seed):
    program = program_for(seed)
    print(program.text)
    x, v = program.x, numbers(*program.x.shape) - 0.5
    value, gradient = adfold.value_and_grad(program)(x)
    same_value, tangent = adfold.jvp(program)(x, v)
    assert_allclose([value, same_value], program(x), rtol=1e-11, atol=1e-11)
    assert_allclose(tangent, np.sum(gradient * v), rtol=1e-10, atol=1e-10)
    # A long step may cross a kink, and a short one is noisy.
    slopes = [slope(program, x, v, step) for step in (1e-5, 1e-7)]
    assert np.isclose(tangent, slopes, rtol=1e-5, atol=1e-5).any(), slopes


@pytest.mark.parametrize("seed", SEEDS[::11])
def test_the_drivers_agree_on_a_program(seed):
    program = Program(seed, (2, 3), 12)
    print(program.text)
    x, v = program.x, numbers(2, 3)
    gradient, hessian = adfold.grad(program)(x), adfold.hessian(program)(x).reshape(6, 6)

    def in_a_loop(x):
        return adfold.time_loop(lambda _, total, x: total + program(x) / 3, 0, x, steps=3)

    close = {"rtol": 1e-9, "atol": 1e-10}
    assert_allclose(adfold.grad(in_a_loop)(x), gradient, **close)
    assert_allclose(adfold.jacobian(program)(x), gradient, **close)
    assert_allclose(adfold.sparse_jacobian(program)(x).toarray(), gradient.reshape(1, 6), **close)
    assert_allclose(adfold.sparse_hessian(program)(x).toarray(), hessian, **close)
    assert_allclose(adfold.hvp(in_a_loop)(x, v).ravel(), hessian @ v.ravel(), **close)


@pytest.mark.parametrize("seed", SEEDS[::13])
def test_a_program_has_jaxs_derivatives(seed):
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_disable_most_optimizations", True)
    program = program_for(seed)
    print(program.text)
    x, v = program.x, numbers(*program.x.shape) - 0.5
    gradient, product = jax.jit(lambda x, v: jax.jvp(jax.grad(program.in_jax), (x,), (v,)))(x, v)
    assert_allclose(adfold.grad(program)(x), gradient, rtol=1e-10, atol=1e-11)
    assert_allclose(adfold.hvp(program)(x, v), product, rtol=1e-9, atol=1e-10)
