/* A user's program. At (1, 3), max(sin x, 2 x y) is 6 and its gradient is (6, 2). */
#include <adfold/adfold.h>
#include <stdio.h>

int main(void) {
  ad_tape *tape = ad_tape_create(NULL);
  ad_real x = ad_input(tape, 1.0), y = ad_input(tape, 3.0);
  ad_real f = ad_max(ad_sin(x), ad_mul(2.0, ad_mul(x, y)));
  ad_status status = ad_backward(tape, f);
  printf("%g %g %g\n", ad_value(f), ad_adjoint(tape, x), ad_adjoint(tape, y));
  ad_tape_destroy(tape);
  return status != AD_OK;
}
