"""The soap film that spans a bent wire, found by SciPy's Newton method from adfold's gradient and
products with the Hessian. The wire lies on Scherk's surface, so the answer is known.

usage: soap_film.py [PICTURE]"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import adfold

POINTS = 65
X, Y = np.meshgrid(*[np.linspace(-1.3, 1.3, POINTS)] * 2)
SPACING = X[0, 1] - X[0, 0]
SCHERK = np.log(np.cos(Y) / np.cos(X))


def film(inside: Any) -> Any:
    """The heights everywhere, of which the wire holds those on the boundary."""
    z = np.array(SCHERK, like=inside)
    z[1:-1, 1:-1] = inside.reshape(POINTS - 2, POINTS - 2)
    return z


def area(inside: Any) -> Any:
    """Each cell counts as the mean of the four triangles at its corners."""
    z = film(inside)
    along_x, along_y = np.diff(z, axis=1) / SPACING, np.diff(z, axis=0) / SPACING
    corners = [
        (p, q) for p in (along_x[1:], along_x[:-1]) for q in (along_y[:, 1:], along_y[:, :-1])
    ]
    return SPACING**2 / 4 * np.sum(sum(np.sqrt(1 + p**2 + q**2) for p, q in corners))


def plot(z: Any, residuals: list[float], path: str) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    surface: Any = figure.add_subplot(1, 2, 1, projection="3d")
    surface.plot_surface(X, Y, z, cmap="coolwarm", rcount=32, ccount=32)
    surface.set(title="The film", xlabel="x", ylabel="y", zlabel="z")
    history = figure.add_subplot(1, 2, 2)
    history.semilogy(range(1, len(residuals) + 1), residuals, marker="o")
    history.set(title="Convergence", xlabel="iteration", ylabel="norm of the gradient")
    figure.savefig(path, dpi=80)


def main() -> None:
    start = np.zeros((POINTS - 2) ** 2)
    print(adfold.check(area)(start))

    both = adfold.value_and_grad(area)
    residuals: list[float] = []
    result = minimize(
        both,
        start,
        jac=True,
        hessp=adfold.hvp(area),
        method="trust-ncg",
        options={"gtol": 1e-7},
        callback=lambda inside: residuals.append(float(np.linalg.norm(both(inside)[1]))),
    )
    z = film(result.x)
    print(f"the area fell from {area(start):.4f} to {result.fun:.4f} in {result.nit} iterations")
    print(f"the film is within {np.max(abs(z - SCHERK)):.1e} of Scherk's surface")
    plot(z, residuals, sys.argv[1] if len(sys.argv) > 1 else "soap_film.png")


if __name__ == "__main__":
    main()
