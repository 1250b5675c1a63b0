"""The workloads in JAX, with a product with the Hessian in place of each gradient."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from problems import INPUTS, parse_options, report, u
from reference import WORKLOADS, Arrays


def multiplier(name: str, n: int) -> Callable[[], tuple[Array, Arrays]]:
    """One evaluation, value and product, in the direction that bench/second takes."""
    inputs = INPUTS[name](n)

    def product(active: Arrays, direction: Arrays, *passive: Array) -> tuple[Array, Arrays]:
        both = jax.value_and_grad(lambda x: WORKLOADS[name](n, x, *passive))
        (value, _), (_, rows) = jax.jvp(both, (active,), (direction,))
        return value, rows

    x = np.concatenate(inputs.active)
    k = np.arange(x.size)
    ends = np.cumsum([part.size for part in inputs.active])[:-1]
    direction = tuple(np.split(np.where(x == 0, 0, u(k * k % 1000003) - 0.5), ends))
    compiled = jax.jit(product)
    arguments = jax.block_until_ready(jax.device_put((inputs.active, direction, *inputs.passive)))
    return lambda: jax.block_until_ready(compiled(*arguments))


if __name__ == "__main__":
    options = parse_options(__doc__)
    if options.threads:
        jax.config.update("jax_platforms", "cpu")
    report(options, multiplier)
