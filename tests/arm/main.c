/* What scripts/arm runs under qemu: kernels with SLEEF's NEON functions and a matrix product. The
 * interpreter and compiled code must agree bit for bit, and with `reference` to rounding. */
#include <adfold/adfold.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 37, SIZE = SIDE * SIDE };

/* The gradient, and then the value. */
static bool evaluate(const char *executor, double *results) {
  double x[SIZE];
  for (int k = 0; k < SIZE; k++) x[k] = sin(k * 0.7) / 2;
  ad_tape *tape =
      ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .executor = executor});
  ad_array a = ad_array_input(tape, ad_shape(SIDE, SIDE), x, results);
  ad_index i = ad_range(tape, 0, SIDE), j = ad_range(tape, 0, SIDE), k = ad_range(tape, 0, SIDE);
  ad_real y = ad_fold(AD_SUM, ad_mul(ad_at(a, i, k), ad_at(a, k, j)), k), z = ad_at(a, i, j);
  ad_real wave = ad_add(ad_mul(ad_sin(y), ad_exp(z)), ad_mul(ad_cos(z), ad_tanh(y)));
  ad_real term = ad_add(ad_max(wave, z), ad_pow(ad_log1p(ad_square(y)), ad_add(z, 2)));
  ad_real sum = ad_fold(AD_SUM, term, i, j);
  results[SIZE] = ad_value(sum);
  bool ran = ad_backward(tape, sum) == AD_OK;
  const char *description = ran ? ad_tape_executor(tape) : ad_tape_message(tape);
  puts(description);
  ran &= strcmp(executor, "reference") == 0 || strstr(description, ", SLEEF)");
  ad_tape_destroy(tape);
  return ran;
}

int main(void) {
  static double expected[SIZE + 1], interpreted[SIZE + 1], compiled[SIZE + 1];
  if (!evaluate("reference", expected) || !evaluate("simd", interpreted) ||
      !evaluate("jit", compiled))
    return 1;
  for (int k = 0; k <= SIZE; k++) {
    if (compiled[k] == interpreted[k] &&
        fabs(compiled[k] - expected[k]) <= 1e-11 * (1 + fabs(expected[k])))
      continue;
    printf("number %d is %.17g on reference, %.17g on simd and %.17g on jit\n", k, expected[k],
           interpreted[k], compiled[k]);
    return 1;
  }
  puts("all agree");
  return 0;
}
