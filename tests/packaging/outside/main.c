/* A user's program. At (1, 3), the largest of sin(i x) and i x y for i below 3 is 6, with the
 * gradient (6, 2). It is a kernel, so that a static link needs the threads and the vector math. */
#include <adfold/adfold.h>
#include <stdio.h>

int main(void) {
  ad_tape *tape = ad_tape_create(NULL);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  ad_index i = ad_range(tape, 0, 3);
  ad_real scaled = ad_mul(ad_index_value(i), x);
  ad_real f = ad_fold(AD_MAX, ad_max(ad_sin(scaled), ad_mul(scaled, y)), i);
  ad_status status = ad_backward(tape, f);
  printf("%g %g %g\n", ad_value(f), ad_adjoint(tape, x), ad_adjoint(tape, y));
  ad_tape_destroy(tape);
  return status != AD_OK;
}
