"""The checkpointed loop gives the derivatives of the same steps in a plain loop."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_follows_numpy, numbers

import adfold

CELLS = 400
NEIGHBOUR, DEPTH = np.roll(np.arange(CELLS), 7), numbers(CELLS, seed=5)


def step(number, state, rate, forcing):
    u, cost = state["u"], state["cost"]
    u[1:] += rate * DEPTH[1:] * (np.sin(u[NEIGHBOUR][1:]) - u[1:])
    return {"u": u + forcing[number % 3] * np.cos(number * DEPTH), "cost": cost + np.mean(u**2)}


def by_checkpoints(x, steps=60):
    state = {"u": x, "cost": 0}
    state = adfold.time_loop(step, state, x[0] / 2, x[1:4] / 10, steps=steps, budget=400_000)
    return state["cost"] + state["u"] @ x


def in_full(x, steps=60):
    state = {"u": x.copy(), "cost": 0}
    for number in range(steps):
        state = step(number, state, x[0] / 2, x[1:4] / 10)
    return state["cost"] + state["u"] @ x


def test_it_has_the_derivatives_of_the_plain_loop():
    x, v = numbers(CELLS), numbers(CELLS, seed=1)
    assert by_checkpoints(x) == in_full(x)
    assert_follows_numpy(by_checkpoints, x)
    assert_allclose(adfold.hvp(by_checkpoints)(x, v), adfold.hvp(in_full)(x, v), rtol=1e-9)
    assert_allclose(adfold.vjp(by_checkpoints)(x)[1](1), adfold.grad(in_full)(x))


def test_it_fits_where_the_plain_loop_does_not():
    x = numbers(CELLS)
    with pytest.raises(MemoryError):
        adfold.grad(in_full, memory_limit=2 << 20)(x, 300)
    assert_allclose(
        adfold.grad(by_checkpoints, memory_limit=2 << 20)(x, 300), adfold.grad(in_full)(x, 300)
    )


def test_it_runs_until_a_condition_holds():
    def f(a):
        return adfold.time_loop(lambda _, x, a: x * a, 1.0, a, until=lambda x: x > 100)

    assert adfold.value_and_grad(f)(2) == (128, 7 * 64)
    assert adfold.hessian(f)(2) == 42 * 32


def test_a_clock_in_the_state_has_no_derivative():
    def step(_, state, a):
        x, time = state
        return x * a * math.cos(time) if time % 2 == 0 else x, time + 1

    def f(a):
        x, time = adfold.time_loop(step, (1, 0), a, until=lambda state: state[1] == 3)
        return x * float(time)

    assert_allclose(adfold.grad(f)(5), 30 * math.cos(2))


def test_loops_nest():
    def outer(number, x, a):
        return adfold.time_loop(lambda _, x, a: x * a, x, a, steps=3, budget=1 << 20)

    f = adfold.grad(lambda a: adfold.time_loop(outer, np.ones(2), a, steps=2).sum())
    assert list(f([2, 1])) == [6 * 32, 6]


def test_a_mistake_is_named():
    def gradient(step, **options):
        return adfold.grad(lambda x: adfold.time_loop(step(x), x, x, steps=5, **options).sum())(
            DEPTH
        )

    with pytest.raises(adfold.StaleError, match="in the state or the parameters"):
        gradient(lambda x: lambda _, u, p: u * x)
    with pytest.raises(ValueError, match="read-only"):
        gradient(lambda x: lambda _, u, p: p.fill(0))
    with pytest.raises(ValueError, match="changed a shape"):
        gradient(lambda x: lambda _, u, p: u[1:])
    with pytest.raises(ValueError, match="structure"):
        gradient(lambda x: lambda _, u, p: None)
    with pytest.raises(MemoryError, match="budget"):
        gradient(lambda x: lambda _, u, p: u * p, budget=100)
    random = np.random.default_rng(0)
    with pytest.raises(adfold.Error) as error:
        gradient(lambda x: lambda _, u, p: u * random.random())
    assert error.value.status == "AD_ERROR_CHANGED"


def test_checkpoints_make_way_for_a_step_that_needs_more():
    def step(number, u):
        for _ in range(12 if number == 150 else 0):
            u = u + np.cumsum(np.sin(u)) / len(u)
        return np.sin(u)

    def plain(u):
        for number in range(200):
            u = step(number, u)
        return u.sum()

    x = numbers(2000)
    gradient = adfold.grad(lambda x: adfold.time_loop(step, x, steps=200, budget=2 << 20).sum())
    assert_allclose(gradient(x), adfold.grad(plain)(x))
