"""Writes second_values.txt: the second partials of the special functions, from mpmath.

Usage: second_values.py > second_values.txt

A row is the name, the number of operands, how many of those stay constant (the orders and shapes),
the operands, and the second partials by the others, row by row.
"""

import itertools

from mpmath import mp, mpf
from special_values import FUNCTIONS, Function, Point

ANYWHERE: list[Point] = [(-7.5,), (-0.3,), (1.25,), (12.5,)]
POSITIVE: list[Point] = [(0.05,), (1.25,), (12.5,)]
SHARES: list[Point] = [(1e-4,), (0.3,), (0.995,)]
POINTS: dict[str, list[Point]] = {
    "logaddexp": [(0.5, -1.25), (300, 290)],
    "xlogy": [(0, 2), (1.5, 0.03)],
    "lbeta": [(2, 3), (0.1, 40.5)],
    "normal_quantile": SHARES,
    "erfinv": SHARES,
    "y0": POSITIVE,
    "y1": POSITIVE,
    "ibeta": [(2, 3, 0.4), (0.5, 7.5, 0.01), (1, 2, 0.9)],
}
WITH_ORDER: list[Point] = [(1, 0.05), (2, 1.25), (5, 12.5)]


def second_partial(f: Function, point: Point, i: int, j: int) -> float:
    step, total = mpf(10) ** -25, mpf(0)
    for a, b in itertools.product((-1, 1), repeat=2):
        moved = list(map(mpf, point))
        moved[i] += a * step
        moved[j] += b * step
        total += a * b * f.precise(*moved)
    return float(mp.chop(total / (4 * step * step), 1e-35))


def main() -> None:
    mp.dps = 100
    for f in FUNCTIONS:
        count = len(f.landmarks[0])
        first = 0 if f.name in ("logaddexp", "xlogy", "lbeta") else count - 1
        for point in POINTS.get(f.name, ANYWHERE if count == 1 else WITH_ORDER):
            pairs = itertools.product(range(first, count), repeat=2)
            print(f.name, count, first, *point, *(second_partial(f, point, *p) for p in pairs))


if __name__ == "__main__":
    main()
