/* Forward mode needs no tape. Here it gives Newton's method its slope, to solve Kepler's equation,
 * and then differentiates the solution. */
#include <adfold/adfold.h>
#include <math.h>
#include <stdio.h>

/* Zero where E is the eccentric anomaly of an orbit of eccentricity e at the mean anomaly M. */
static ad_real kepler(ad_real E, ad_real e, double M) {
  return ad_sub(ad_sub(E, ad_mul(e, ad_sin(E))), M);
}

int main(void) {
  const double e = 0.5, M = acos(0) - e; /* so that the solution is pi / 2 */

  /* The tangent of the one operand that is seeded with 1 comes out as the derivative by it. */
  double E = M, slope = 1;
  for (int iteration = 0; iteration < 8; iteration++) {
    ad_real residual = kepler(ad_dual(E, 1), ad_constant(e), M);
    slope = ad_tangent(residual);
    E -= ad_value(residual) / slope;
  }

  /* By the implicit function theorem. It is sin E / (1 - e cos E). */
  double by_e = -ad_tangent(kepler(ad_constant(E), ad_dual(e, 1), M)) / slope;
  printf("E = %.10f, and dE/de = %.10f\n", E, by_e);
  return 0;
}
