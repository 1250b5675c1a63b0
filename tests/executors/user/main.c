/* A user's program, for tests that need a process and an environment of their own. It takes one
 * gradient twice on one tape, with a reset between, and prints a line for each: "right" and the
 * executor, or the error. An argument is the name of a primitive to use in the kernel. */
#include <adfold/adfold.h>
#include <stdio.h>

enum { COUNT = 300 };

static double twice(const double *x, void *data) {
  (void)data;
  return 2 * x[0];
}

static void twice_partial(const double *x, double value, double *partials, void *data) {
  (void)x, (void)value, (void)data;
  partials[0] = 2;
}

/* The sum of scale * sqrt(2 x[i]) + 0.25 x[i] x[0], where x[i] = 2 (i + 1)^2. All of it is exact.
 */
static const char *evaluate(ad_tape *tape, const char *name) {
  static double values[COUNT], gradient[COUNT];
  double squares = 0, roots = 0;
  for (int k = 0; k < COUNT; k++) {
    values[k] = 2.0 * (k + 1) * (k + 1);
    squares += values[k];
    roots += 2.0 * (k + 1);
  }
  ad_primitive primitive = {sizeof primitive, name, 1, twice, twice_partial, NULL};
  ad_real scale = ad_input(tape, 1.5);
  ad_array x = ad_array_input(tape, ad_shape(COUNT), values, gradient);
  ad_index i = ad_range(tape, 0, COUNT);
  ad_real element = ad_at(x, i);
  ad_real root = ad_sqrt(name ? ad_primitive_call(&primitive, &element) : ad_mul(2, element));
  ad_real term = ad_add(ad_mul(scale, root), ad_mul(ad_mul(0.25, element), ad_at(x, 0)));
  ad_real total = ad_fold(AD_SUM, term, i);
  double sum = 0;
  ad_status status = ad_backward(tape, total);
  if (status == AD_OK) status = ad_plain_reduce_float64(tape, AD_SUM, COUNT, values, NULL, &sum);
  if (status != AD_OK) return ad_status_name(status);

  bool right = ad_value(total) == 1.5 * roots + 0.5 * squares && ad_adjoint(tape, scale) == roots &&
               sum == squares;
  for (int k = 0; k < COUNT; k++) {
    double expected = 0.75 / (k + 1) + 0.5 + (k == 0 ? 0.25 * squares : 0);
    right = right && fabs(gradient[k] - expected) <= 1e-14 * expected;
  }
  return right ? "right" : "wrong";
}

int main(int count, char **arguments) {
  ad_tape *tape = ad_tape_create(NULL);
  for (int round = 0; round < 2; round++) {
    ad_tape_reset(tape);
    const char *outcome = evaluate(tape, count > 1 ? arguments[1] : NULL);
    printf("%s: %s\n", outcome,
           *ad_tape_message(tape) ? ad_tape_message(tape) : ad_tape_executor(tape));
  }
  ad_tape_destroy(tape);
  return 0;
}
