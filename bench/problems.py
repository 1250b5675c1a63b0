"""The workloads' inputs and sizes, and the command line of the scripts that run them."""

import argparse
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Inputs(NamedTuple):
    """A workload is `function(active, *passive)`, and is differentiated by `active`."""

    active: tuple[Floats, ...]
    passive: tuple[NDArray[Any], ...] = ()


def u(k: NDArray[np.int64]) -> Floats:
    fraction: Floats = np.modf((k + 1) * 0.6180339887498949)[0]
    return fraction


def cfl(n: int) -> Inputs:
    k = np.arange(n * n)
    return Inputs((1 + u(3 * k), u(3 * k + 1) - 0.5, u(3 * k + 2) - 0.5))


def fit(n: int) -> Inputs:
    i = np.arange(n)
    return Inputs((np.array([1.5, 0.3, 2, 0.5]),), (10 * i / n, u(i) - 0.5))


def edges(n: int, has_diagonal: NDArray[np.bool_] | bool) -> tuple[NDArray[np.int32], ...]:
    k = np.arange(n * n)
    i, j = np.divmod(k, n)
    exists = np.stack([j < n - 1, i < n - 1, (i < n - 1) & (j < n - 1) & has_diagonal], axis=1)
    ends = [k, k, k], [k + 1, k + n, k + n + 1]
    return tuple(np.stack(end, axis=1)[exists].astype(np.int32) for end in ends)


def springs(n: int) -> Inputs:
    k = np.arange(n * n)
    i, j = np.divmod(k, n)
    return Inputs((i + 0.3 * u(3 * k), j + 0.3 * u(3 * k + 1), 0.3 * u(3 * k + 2)), edges(n, True))


def pairs(n: int) -> Inputs:
    k = np.arange(n)
    s = 26 if n == SIZES["gpu"]["pairs"] else 13
    lattice = (k % s, k // s % s, k // s**2)
    return Inputs(tuple(c + 0.3 * u(3 * k + axis) for axis, c in enumerate(lattice)))


def burgers(n: int) -> Inputs:
    i = np.arange(n)
    return Inputs((1 + 0.5 * np.sin(2 * np.pi * i / n) + 0.01 * u(i),))


def ocean(n: int) -> Inputs:
    c = np.arange(n * n)
    depth = 1 + np.floor(16 * u(c)).astype(np.int32)
    a, b = edges(n, c % 3 == 0)
    w = np.where(np.repeat(a // n < n // 2, 16), u(np.arange(16 * a.size)) - 0.5, 0)
    return Inputs((1 + u(np.arange(16 * n * n)), w, np.array([0.003])), (a, b, depth))


INPUTS: dict[str, Callable[[int], Inputs]] = {
    "max": lambda n: Inputs((u(np.arange(n)),)),
    "cfl": cfl,
    "rosenbrock": lambda n: Inputs((u(np.arange(n)),)),
    "lse": lambda n: Inputs((20 * u(np.arange(n)) - 10,)),
    "fit": fit,
    "springs": springs,
    "pairs": pairs,
    "burgers": burgers,
    "ocean": ocean,
    "pendulum": lambda n: Inputs((np.array([1, 0, 9.81, 0.1]),)),
}
SIZES: dict[str, dict[str, int]] = {
    size: dict(zip(INPUTS, counts, strict=False))
    for size, counts in {
        "small": (1003, 37, 1003, 1003, 1003, 37, 203, 1003, 13, 1003),
        "cpu": (4_000_000, 2000, *[4_000_000] * 3, 1000, 2000, 100_000, 300, 200_000),
        "gpu": (2**27, 8192, *[2**27] * 3, 4096, 16384, 2**22, 1024),
    }.items()
}


def summary(value: Any, parts: Any) -> tuple[float, float, float]:
    """The value, the gradient's 2-norm and the gradient's probe."""
    gradient = np.concatenate(parts)
    weights = u(np.arange(gradient.size)) - 0.5
    return float(value), math.sqrt(math.fsum(gradient**2)), math.fsum(gradient * weights)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def parse_options(
    description: str | None, sizes: dict[str, dict[str, int]] = SIZES
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", default="small", choices=sizes)
    parser.add_argument("--workload", help="a comma list (default: all)")
    parser.add_argument("--threads", type=int, help="run on the CPU, on at most so many cores")
    parser.add_argument(
        "--time", action="store_true", help="the best warm call, and the first call"
    )
    options = parser.parse_args()
    options.sizes = sizes[options.size]
    known = list(options.sizes)
    options.workload = known if options.workload is None else options.workload.split(",")
    for name in options.workload:
        if name not in known:
            parser.error(f"no workload '{name}' at this size; choose from {', '.join(known)}")
    if options.threads is not None and options.threads < 1:
        parser.error(f"--threads is {options.threads}; it must be at least 1")
    return options


def report(
    options: argparse.Namespace, evaluator: Callable[[str, int], Callable[[], tuple[Any, Any]]]
) -> None:
    """Prints a row for each workload. `evaluator` prepares a call for its value and gradient."""
    if options.threads:
        # XLA and OpenMP size their pools of threads by the cores that the process may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    leading = "workload,ms,first_call_ms" if options.time else "workload,size,n"
    print(leading, "value,gradient_norm,gradient_probe", sep=",")
    for name in options.workload:
        n = options.sizes[name]
        evaluate = evaluator(name, n)
        columns = f"{name},{options.size},{n}"
        if options.time:
            first, *warm = (milliseconds(evaluate) for _ in range(6))
            while len(warm) < 100 and sum(warm) < 250:  # as driver/measure.c repeats a quick one
                warm.append(milliseconds(evaluate))
            columns = f"{name},{min(warm):.6f},{first:.0f}"
        print(columns, *(f"{x:.17g}" for x in summary(*evaluate())), sep=",", flush=True)
