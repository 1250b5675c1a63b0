/* A user's program of dense algebra, in C or C++. The determinant of diag(2 x, y) at (1, 3) is 6,
 * with the gradient (6, 2). */
#include <adfold/adfold.h>
#include <adfold/lapack.h>
#include <stdio.h>

int main(void) {
  ad_tape *tape = ad_tape_create(NULL);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  const ad_real a[] = {ad_mul(2.0, x), ad_constant(0.0), ad_constant(0.0), y};
  ad_real f = ad_exp(ad_dense_log_determinant(tape, 2, a, NULL));
  ad_status status = ad_backward(tape, f);
  printf("%g %g %g\n", ad_value(f), ad_adjoint(tape, x), ad_adjoint(tape, y));
  ad_tape_destroy(tape);
  return status != AD_OK;
}
