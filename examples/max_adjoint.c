/* The adjoint of a max goes to its winner, and ties share it. */
#include <adfold/adfold.h>
#include <stdio.h>

int main(void) {
  enum { N = 5 };
  const double values[N] = {1, -3, 2, 3, 0.5};
  ad_tape *tape = ad_tape_create(NULL);
  ad_real x[N], squares[N];
  ad_inputs(tape, N, values, x);
  for (int k = 0; k < N; k++) squares[k] = ad_square(x[k]);

  /* Your own loop needs no annotation. The winner is x[3]. */
  ad_real largest = ad_constant(AD_IDENTITY_MAX);
#pragma omp parallel for reduction(max : largest)
  for (int k = 0; k < N; k++) largest = ad_max(largest, x[k]);

  /* -3 and 3 tie as squares. AD_MAX gives each half of its 2 x; a location picks the first. */
  const char *names[] = {"max of x", "max of x^2", "maxloc of x^2"};
  ad_real results[] = {largest, ad_reduce(AD_MAX, N, squares), ad_maxloc(N, squares).value};

  ad_status status = AD_OK;
  for (int r = 0; r < 3 && status == AD_OK; r++) {
    status = ad_backward(tape, results[r]);
    printf("%s is %g, with the gradient", names[r], ad_value(results[r]));
    for (int k = 0; k < N; k++) printf(" %g", ad_adjoint(tape, x[k]));
    putchar('\n');
  }
  if (status != AD_OK) fprintf(stderr, "%s\n", ad_tape_message(tape));
  ad_tape_destroy(tape);
  return status != AD_OK;
}
