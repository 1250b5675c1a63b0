/* The finite-difference check passes a right gradient, finds the wrong entry of one that was
 * written by hand, and tells a kink from a fault. */
#include <adfold/adfold.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* x0 x1 + |x2| */
static ad_real automatic(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  (void)tape, (void)n, (void)data;
  return ad_add(ad_mul(x[0], x[1]), ad_abs(x[2]));
}

static double by_hand(int64_t n, const double *x, double *gradient, void *data) {
  (void)n, (void)data;
  if (gradient) {
    gradient[0] = x[1];
    gradient[1] = x[1]; /* the slip: this should be x[0] */
    gradient[2] = copysign(1, x[2]);
  }
  return x[0] * x[1] + fabs(x[2]);
}

/* check->message says the same at more length, with the error of the differences. */
static void show(const char *name, ad_status status, const ad_gradient_report *check) {
  printf("%s: ", name);
  if (status == AD_ERROR_CHECK)
    printf("entry %" PRId64 " is %g, and should be %g\n", check->index, check->derivative,
           check->difference);
  else if (check->verdict == AD_CHECK_PASSED)
    puts("passed");
  else if (check->verdict == AD_CHECK_KINK)
    printf("a kink at entry %" PRId64 "\n", check->index);
  else
    puts(check->message);
}

int main(void) {
  const double smooth[] = {2, 3, -1}, on_kink[] = {2, 3, 0};
  ad_tape *tape = ad_tape_create(NULL);
  ad_gradient_report check;
  show("adfold's", ad_check_gradient(tape, automatic, 3, smooth, NULL, &check, NULL), &check);
  show("by hand", ad_check_objective(by_hand, 3, smooth, NULL, &check, NULL), &check);
  show("at x2 = 0", ad_check_gradient(tape, automatic, 3, on_kink, NULL, &check, NULL), &check);
  ad_tape_destroy(tape);
  return 0;
}
