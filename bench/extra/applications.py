"""The applications in JAX: prints the rows of expected.csv for a --size, or times them (--time)."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from problems import parse_options, report, u
from reference import Problem, evaluator


def seismic(n: int) -> Problem:
    inside = (slice(2, n - 2),) * 3

    def ring(v: Array, distance: int) -> Array:
        total = jnp.zeros((n - 4,) * 3)
        for axis in range(3):
            for shift in (-distance, distance):
                total += v[(*inside[:axis], slice(2 + shift, n - 2 + shift), *inside[axis + 1 :])]
        return total

    def f(active: tuple[Array, ...], start: Array) -> Array:
        speed = active[0].reshape(n, n, n)[inside]

        def step(fields: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            old, v = fields
            laplacian = -7.5 * v[inside] + 4 / 3 * ring(v, 1) - ring(v, 2) / 12
            return (v, jnp.pad(2 * v[inside] - old[inside] + speed * laplacian, 2)), None

        return jnp.sum(lax.scan(step, (start, start), length=10)[0][1] ** 2)

    k = np.arange(n**3)
    start = np.pad((u(3 * k) - 0.5).reshape(n, n, n)[inside], 2)
    return Problem(f, (0.05 + 0.05 * u(k),), (start,))


def euler(n: int) -> Problem:
    def flux(q: Array, axis: int) -> tuple[Array, Array]:
        velocity = q[1 + axis] / q[0]
        pressure = (1.4 - 1) * (q[3] - 0.5 * (q[1] ** 2 + q[2] ** 2) / q[0])
        parts = [q[0] * velocity, q[1] * velocity, q[2] * velocity, (q[3] + pressure) * velocity]
        parts[1 + axis] += pressure
        return jnp.stack(parts), jnp.abs(velocity) + jnp.sqrt(1.4 * pressure / q[0])

    def outflow(q: Array, axis: int) -> Array:
        a, b = q - jnp.roll(q, 1, 1 + axis), jnp.roll(q, -1, 1 + axis) - q
        half = 0.5 * (jnp.maximum(jnp.minimum(a, b), 0) + jnp.minimum(jnp.maximum(a, b), 0))
        left, right = q + half, jnp.roll(q - half, -1, 1 + axis)
        (from_left, left_speed), (from_right, right_speed) = flux(left, axis), flux(right, axis)
        face = from_left + from_right - jnp.maximum(left_speed, right_speed) * (right - left)
        return 0.05 * (face - jnp.roll(face, 1, 1 + axis))

    def f(active: tuple[Array, ...]) -> Array:
        def step(q: Array, _: None) -> tuple[Array, None]:
            return q - outflow(q, 0) - outflow(q, 1), None

        return jnp.sum(lax.scan(step, active[0].reshape(4, n, n), length=4)[0][1] ** 2)

    k = np.arange(4 * n * n)
    means = np.repeat([1, 0.3, -0.2, 3], n * n)
    return Problem(f, (means + 0.1 * np.sin(0.37 * (k * k % 1000003)),))


def conjugate(n: int) -> Problem:
    def f(active: tuple[Array, ...], rows: Array, columns: Array) -> Array:
        entries, right = active

        def step(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
            x, residual, direction, squares = state
            terms = entries * direction[columns]
            product = jnp.zeros_like(x).at[rows].add(terms, indices_are_sorted=True)
            alpha = squares / (direction @ product)
            residual -= alpha * product
            new = residual @ residual
            return (
                x + alpha * direction,
                residual,
                residual + new / squares * direction,
                new,
            ), None

        start = (jnp.zeros_like(right), right, right, right @ right)
        return jnp.sum(lax.scan(step, start, length=20)[0][0] ** 2)

    row, k = np.divmod(np.arange(9 * n * n), 9)
    i, j = row // n + k // 3 - 1, row % n + k % 3 - 1
    exists = (i >= 0) & (i < n) & (j >= 0) & (j < n)
    row, column = row[exists], (i * n + j)[exists]
    entries = np.where(row == column, 8.1, -0.8 - 0.2 * u(row + column))
    right = u(3 * np.arange(n * n)) - 0.3
    return Problem(f, (entries, right), (row.astype(np.int32), column.astype(np.int32)))


def network(n: int) -> Problem:
    sizes = [128 * 256, 256, 256 * 256, 256, 256 * 10, 10]

    def f(active: tuple[Array, ...], values: Array) -> Array:
        for weights, biases in zip(active[::2], active[1::2], strict=True):
            out = values @ weights.reshape(-1, biases.size) + biases
            values = jnp.maximum(out, 0)
        return jnp.sum(out**2)

    k = np.arange(sum(sizes))
    parts = np.split(0.2 * (u(k * k % 10007) - 0.5), np.cumsum(sizes)[:-1])
    return Problem(f, tuple(parts), ((2 * u(3 * np.arange(128 * n)) - 1).reshape(n, 128),))


def clusters(n: int) -> Problem:
    def f(active: tuple[Array, ...], points: Array) -> Array:
        offsets = points[:, None] - active[0].reshape(32, 8)
        return jnp.sum(jnp.min(jnp.sum(offsets**2, axis=2), axis=1))

    points = u(np.arange(8 * n) ** 2 % 100003).reshape(n, 8)
    return Problem(f, (u(np.arange(32 * 8) ** 2 % 1009),), (points,))


def gaussians(n: int) -> Problem:
    def f(active: tuple[Array, ...], points: Array) -> Array:
        weights, means, factors = active
        offsets = points[:, None] - means.reshape(16, 20)
        whitened = jnp.einsum("krc,ikc->ikr", factors.reshape(16, 20, 20), offsets)
        return jnp.sum(logsumexp(weights - 0.5 * jnp.sum(whitened**2, axis=2), axis=1))

    x = u(np.arange(16 * 421) ** 2 % 10007) - 0.5
    points = (2 * u(np.arange(20 * n) ** 2 % 100003) - 1).reshape(n, 20)
    return Problem(f, (x[:16], x[16:336], 0.4 * x[336:]), (points,))


APPLICATIONS = {f.__name__: f for f in (seismic, euler, conjugate, network, clusters, gaussians)}
SIZES = {
    size: dict(zip(APPLICATIONS, counts, strict=True))
    for size, counts in {
        "small": (11, 13, 17, 7, 203, 37),
        "cpu": (100, 400, 400, 2000, 200_000, 10_000),
        "gpu": (300, 2000, 1500, 100_000, 5_000_000, 200_000),
    }.items()
}

if __name__ == "__main__":
    options = parse_options(__doc__, SIZES)
    if options.threads:
        jax.config.update("jax_platforms", "cpu")
    report(options, lambda name, n: evaluator(APPLICATIONS[name](n)))
