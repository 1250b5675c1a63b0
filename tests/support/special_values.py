"""Writes special_values.txt: the special functions and their partials, from mpmath.

Usage: special_values.py [COUNT] > special_values.txt

Each function gets its landmarks and COUNT seeded random points. A row is the name, the number of
operands, the operands, the value, the partials, and a size below which fewer digits are asked for:
near the zeros of a function that oscillates, an error is measured against its swing.
"""

import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mpmath import mp, mpf

Point = tuple[float, ...]
DIGITS = 60
draw = random.Random(1)


@dataclass(frozen=True)
class Function:
    name: str
    precise: Callable[..., mpf]
    landmarks: list[Point]
    anywhere: Callable[[], Point]
    swing: Callable[..., mpf] = lambda *_: mpf(0)
    whole_order: bool = False


def decades(low: float, high: float) -> float:
    return float(f"{10 ** draw.uniform(low, high):.6g}")


def signed(low: float, high: float) -> Point:
    return (draw.choice((-1, 1)) * decades(low, high),)


def each(*numbers: float) -> list[Point]:
    return [(x,) for x in numbers]


def erfcx(x: mpf) -> mpf:
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 50 else mp.exp(x * x) * mp.erfc(x)


def normal_log_cdf(x: mpf) -> mpf:
    if x > 0:
        return mp.log1p(-mp.ncdf(-x))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def normal_quantile(p: mpf) -> mpf:
    if p > 0.01:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda z: normal_log_cdf(z) - mp.log(p), -mp.sqrt(-2 * mp.log(p)))


def gamma_p(a: mpf, x: mpf) -> mpf:
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1))
    return front * mp.hypsum(1, 1, "RR", (mpf(1), a + 1), x, maxterms=10**8)


def log_beta(a: mpf, b: mpf) -> mpf:
    with mp.extradps(int(mp.log10(1 + a + b))):
        return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def ibeta(a: mpf, b: mpf, x: mpf) -> mpf:
    if x > 0.5:
        return 1 - ibeta(b, a, 1 - x)
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta(a, b)) / a
    return front * mp.hypsum(2, 1, "RRR", (a + b, mpf(1), a + 1), x, maxterms=10**8)


def gamma_point() -> Point:
    a = decades(*draw.choice(((-1, 2), (-12, 0), (1, 6))))
    near = a + draw.uniform(-1, 1) * decades(-1, 1.5) * (1 + a**0.5)
    return a, near if near > 0 else decades(*draw.choice(((-2, 0), (-200, 0))))


def beta_point() -> Point:
    a, b = (decades(*draw.choice(((-1, 2), (-9, 0), (1, 5)))) for _ in range(2))
    spread = (1 + (a * b / (a + b)) ** 0.5) / (1 + a + b)
    near = a / (a + b) + draw.uniform(-1, 1) * decades(-1, 1.5) * spread
    return a, b, near if 0 < near < 1 else decades(-20, 0) if near <= 0 else 1 - decades(-15, 0)


def bessel_point(whole: bool = False, largest: float = 1e5) -> Point:
    order = decades(*draw.choice(((-1, 1), (0, 2.5))))
    order = round(order) if whole or draw.random() < 0.2 else order
    x = draw.choice((decades(-2, 2), decades(-30, 5), (1 + order) * decades(-0.2, 0.2)))
    return order, min(x, largest)


def swing(order: mpf, x: mpf) -> mpf:
    return mp.sqrt(2 / mp.pi / abs(x)) / 10 if abs(x) > abs(order) + 0.5 else mpf(0)


def spherical(cylinder: Callable[..., mpf]) -> Callable[..., mpf]:
    return lambda n, x: mp.sqrt(mp.pi / 2 / x) * cylinder(n + 0.5, x)


def of_one_order(name: str, cylinder: Callable[..., mpf], order: int) -> Function:
    marks = each(1e-150, 1e-5, 1.5, 2.404825557695773, 25, 1e15)
    return Function(
        name, lambda x: cylinder(order, x), marks, lambda: (decades(-3, 4),), lambda x: swing(0, x)
    )


def spherical_swing(n: mpf, x: mpf) -> mpf:
    return swing(n, x) / mp.sqrt(x)


# fmt: off
GAMMA_MARKS: list[Point] = [
    (2, 3), (1, 1e-300), (1.5, 1e-200), (0.5, 690), (1e-10, 1e-5), (1e-200, 1e-300), (1e-3, 1e-310),
    (100, 1), (12, 12), (1e4, 13800), (1e7, 1e7), (1e7, 0.99e7)]
BETA_MARKS: list[Point] = [
    (2, 3, 0.4), (1, 1, 0.5), (0.5, 0.5, 1 - 2**-53), (2, 1e-100, 0.9), (1e-100, 2, 0.1),
    (1e-30, 3e-30, 0.3), (1.5, 2, 1e-200), (9, 1e15, 2e-14), (1e12, 0.5, 1 - 1e-11),
    (1e6, 2e6, 0.325), (1e6, 1e6, 0.5), (0.01, 0.02, 1e-310)]
WHOLE_MARKS: list[Point] = [(0, 1.5), (1, 1e-100), (2, 1e-9), (5, 3), (100, 100), (128, 1e10)]
ORDER_MARKS: list[Point] = [
    (0, 1.5), (0, 1e-150), (0, 20), (0.5, 1e-200), (1e-3, 1e-11), (0.99, 1e-150), (1, 2),
    (2, 1e-100), (-0.3, 2), (-2, 0.5), (-2.5, 7), (30.25, 0.01), (100, 100), (0.25, 700),
    (400.5, 250)]
FAR_MARKS: list[Point] = [(1 / 3, 1e300), (1000.5, 1001), (300, 5e4), (2, 1e-200)]

FUNCTIONS = [
    Function("exp10", lambda x: mpf(10) ** x, each(-307, 0.5, 3, 307), lambda: signed(-3, 2.4)),
    Function("logistic", lambda x: 1 / (1 + mp.exp(-x)), each(-705, 0, 40, 705),
             lambda: signed(-3, 2.8)),
    Function("softplus", lambda x: mp.log1p(mp.exp(x)), each(-705, 0, 40, 1e4),
             lambda: signed(-3, 2.8)),
    Function("logaddexp", lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))),
             [(1e4, 1e4), (0, -700), (-1e5, -1e5 + 3)], lambda: signed(0, 2.5) + signed(0, 2.5)),
    Function("xlogy", lambda x, y: x * mp.log(y), [(0, 2), (1e-300, 1e-310), (3, 1 + 1e-12)],
             lambda: signed(-9, 9) + (decades(-99, 99),)),
    Function("normal_cdf", mp.ncdf, each(-37.4, -8, 0, 1e-20, 30), lambda: signed(-2, 1.57)),
    Function("normal_log_cdf", normal_log_cdf, each(-1e150, -1e6, -40, 0, 8, 37.4),
             lambda: signed(-2, 2)),
    Function("normal_quantile", normal_quantile,
             each(3e-308, 1e-20, 0.2499, 0.25, 0.5, 0.5 + 1e-12, 0.975, 1 - 2**-53),
             lambda: (draw.choice((draw.random(), decades(-300, 0))),)),
    Function("erfinv", mp.erfinv, each(0, 1e-300, 2e-9, 0.5, -0.5001, 1 - 2**-53),
             lambda: (draw.choice((draw.uniform(-1, 1), 1 - decades(-15, 0))),)),
    Function("erfcx", erfcx, each(-26.5, 0, 4, 4.01, 25, 25.1, 1e9, 1e150),
             lambda: signed(-2, 1.4)),
    Function("digamma", mp.digamma,
             each(1e-150, 1.4616321449683622, 1.41, 11.9, 1e300, -1e-20, -3 + 1e-13, -1e9 - 0.25),
             lambda: signed(-2, 3), lambda x: mpf(0.01 if x < 0 else 0)),
    Function("lbeta", log_beta,
             [(2, 3), (1e-200, 1), (1e15, 1e-9), (0.5, 1e300), (1e300, 1e300), (11.9, 12)],
             lambda: (decades(-3, 6), decades(-3, 6))),
    Function("gamma_p", gamma_p, GAMMA_MARKS, gamma_point),
    Function("gamma_q", lambda a, x: 1 - gamma_p(a, x), GAMMA_MARKS, gamma_point),
    Function("ibeta", ibeta, BETA_MARKS, beta_point),
    of_one_order("j0", mp.besselj, 0), of_one_order("j1", mp.besselj, 1),
    of_one_order("y0", mp.bessely, 0), of_one_order("y1", mp.bessely, 1),
    Function("jn", mp.besselj, [*WHOLE_MARKS, (-3, 2), (3, -2)], lambda: bessel_point(True), swing,
             True),
    Function("yn", mp.bessely, [*WHOLE_MARKS, (-3, 2)], lambda: bessel_point(True), swing, True),
    Function("sph_bessel", spherical(mp.besselj), [*WHOLE_MARKS, (1, 1e-250)],
             lambda: bessel_point(True), spherical_swing, True),
    Function("sph_neumann", spherical(mp.bessely), WHOLE_MARKS, lambda: bessel_point(True),
             spherical_swing, True),
    Function("cyl_bessel_j", mp.besselj, ORDER_MARKS + FAR_MARKS, bessel_point, swing),
    Function("cyl_neumann", mp.bessely, ORDER_MARKS + FAR_MARKS, bessel_point, swing),
    Function("cyl_bessel_i", mp.besseli, ORDER_MARKS, lambda: bessel_point(largest=690)),
    Function("cyl_bessel_k", mp.besselk, ORDER_MARKS, lambda: bessel_point(largest=690)),
]
# fmt: on


def partial(f: Function, point: Point, operand: int) -> mpf:
    """A central difference, with more digits until 25 are left, or it is below all doubles."""
    if f.whole_order and operand == 0:
        return mpf(0)
    x = mpf(point[operand])
    for digits in (DIGITS, 2 * DIGITS, 7 * DIGITS):
        with mp.workdps(digits):
            step = mpf(10) ** -28 * (abs(x) or 1)
            if f.name.startswith(("j", "y", "cyl", "sph")):
                step = min(step, mpf(10) ** -28)
            sides = [list(map(mpf, point)) for _ in range(2)]
            for side, sign in zip(sides, (1, -1), strict=True):
                side[operand] = mp.fadd(x, sign * step, exact=True)
            ahead, behind = (f.precise(*side) for side in sides)
            size = max(abs(ahead), 1 if f.name in ("gamma_q", "ibeta") else 0)
            if abs(ahead - behind) > size * mpf(10) ** (25 - digits):
                return (ahead - behind) / (2 * step)
    return mpf(0)


def rows(f: Function, count: int) -> Iterator[list[float]]:
    for point in f.landmarks + [f.anywhere() for _ in range(count)]:
        exact = list(map(mpf, point))
        value = f.precise(*exact)
        if abs(value) < 1e-30 and f.name in ("gamma_q", "ibeta"):
            with mp.workdps(7 * DIGITS):
                value = f.precise(*exact)
        partials = [partial(f, point, operand) for operand in range(len(point))]
        if abs(value) <= sys.float_info.max:
            yield [*point, *map(float, (value, *partials)), float(f"{float(f.swing(*exact)):.2g}")]


def main() -> None:
    mp.dps = DIGITS
    for f in FUNCTIONS:
        for row in rows(f, int(sys.argv[1]) if len(sys.argv) > 1 else 8):
            print(
                f.name, len(f.landmarks[0]), *(repr(x).removesuffix(".0") for x in row), flush=True
            )


if __name__ == "__main__":
    main()
