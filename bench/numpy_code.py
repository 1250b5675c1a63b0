"""The workloads as NumPy code, differentiated by adfold: prints their values, or times them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from problems import INPUTS, parse_options, report


def maximum(active: Any) -> Any:
    return np.max(active[0])


def cfl(active: Any) -> Any:
    h, p, q = active
    return np.max(np.sqrt(p * p + q * q) / h + np.sqrt(9.81 * h))


def rosenbrock(active: Any) -> Any:
    (x,) = active
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def lse(active: Any) -> Any:
    (x,) = active
    m = np.max(x)
    return m + np.log(np.sum(np.exp(x - m)))


def fit(active: Any, t: Any, y: Any) -> Any:
    a, b, c, d = active[0]
    return np.sum((a * np.exp(-b * t) * np.sin(c * t + d) - y) ** 2)


def springs(active: Any, a: Any, b: Any) -> Any:
    return np.sum((np.sqrt(sum((c[a] - c[b]) ** 2 for c in active)) - 1) ** 2)


def pairs(active: Any) -> Any:
    same = np.eye(len(active[0]), dtype=bool)
    r2 = sum((c[:, None] - c[None, :]) ** 2 for c in active)
    r6 = (1 / np.where(same, 1.0, r2)) ** 3  # r = 1 makes the diagonal terms zero
    return np.sum(2 * (r6 * r6 - r6))


def burgers(active: Any) -> Any:
    (v,) = active
    dx = 1 / len(v)
    for _ in range(100):
        dt = 0.4 * dx / np.max(np.abs(v))
        r = np.roll(v, -1)
        flux = (v * v + r * r) / 4 - np.maximum(np.abs(v), np.abs(r)) * (r - v) / 2
        v = v - dt / dx * (flux - np.roll(flux, 1))
    return dx * np.sum((v - 1) ** 2)


def ocean(active: Any, a: Any, b: Any, depth: Any) -> Any:
    level = np.arange(16, dtype=depth.dtype)
    h, w, (drag,) = active[0].reshape(-1, 16), active[1].reshape(-1, 16), active[2]
    bottom = np.minimum(depth[a], depth[b])[:, None]
    is_open = level < bottom
    energy = np.where(is_open, w * w / 4, 0)
    kinetic = np.zeros_like(h)
    np.add.at(kinetic, a, energy)
    np.add.at(kinetic, b, energy)
    s = w - np.where(level == bottom - 1, drag * np.sqrt(kinetic[a] + kinetic[b]) * w, 0)
    flux = np.where(is_open, 0.1 * s * np.where(s > 0, h[a], h[b]), 0)
    new = h.copy()
    np.subtract.at(new, a, flux)
    np.add.at(new, b, flux)
    wet = level < depth[:, None]
    return np.max(np.where(wet, new, -np.inf)) + np.sum(np.where(wet, new**2, 0)) / len(depth)


WORKLOADS: dict[str, Callable[..., Any]] = {"max": maximum} | {
    f.__name__: f for f in (cfl, rosenbrock, lse, fit, springs, pairs, burgers, ocean)
}


def evaluator(name: str, n: int) -> Callable[[], tuple[Any, Any]]:
    import adfold  # OpenMP counts its cores when it is loaded, and `report` chooses those first

    inputs = INPUTS[name](n)
    # The other forms are timed once they are compiled, too.
    both = adfold.value_and_grad(WORKLOADS[name], executor="jit")
    return partial(both, inputs.active, *inputs.passive)


if __name__ == "__main__":
    options = parse_options(__doc__)
    options.workload = [name for name in options.workload if name in WORKLOADS]
    report(options, evaluator)
