/* The largest difference of two arrays, with its place, and both values there as its payload. */
#include <adfold/adfold.h>
#include <inttypes.h>
#include <stdio.h>

enum { ROWS = 2, COLUMNS = 3, CELLS = ROWS * COLUMNS };

static void show(const char *name, const double *gradient) {
  printf("  by %s:", name);
  for (int k = 0; k < CELLS; k++) printf(" %g", gradient[k]);
  putchar('\n');
}

int main(void) {
  const double model[CELLS] = {1, 2, 3, 4, 2, 6}, measured[CELLS] = {1.5, 2, 2, 4.5, 5, 7};
  double by_model[CELLS], by_measured[CELLS];
  ad_tape *tape = ad_tape_create(NULL);
  ad_index i = ad_range(tape, 0, ROWS), j = ad_range(tape, 0, COLUMNS);
  ad_real a = ad_at(ad_array_input(tape, ad_shape(ROWS, COLUMNS), model, by_model), i, j);
  ad_real b = ad_at(ad_array_input(tape, ad_shape(ROWS, COLUMNS), measured, by_measured), i, j);

  /* The first term is the key. The others come from where it is largest. */
  ad_real terms[] = {ad_abs(ad_sub(a, b)), a, b}, worst[3];
  int64_t where[2];
  ad_fold_loc(AD_MAX, 3, terms, worst, where, i, j);

  /* The payload has derivatives too. Here the ratio a / b has 1 / b and -a / b^2. */
  ad_real ratio = ad_div(worst[1], worst[2]);
  ad_status status = ad_backward(tape, ratio);
  if (status == AD_OK) {
    printf("the largest difference is %g, between %g and %g, at (%" PRId64 ", %" PRId64 ")\n",
           ad_value(worst[0]), ad_value(worst[1]), ad_value(worst[2]), where[0], where[1]);
    printf("their ratio is %g, with the gradient\n", ad_value(ratio));
    show("model", by_model);
    show("measured", by_measured);
  } else {
    fprintf(stderr, "%s\n", ad_tape_message(tape));
  }
  ad_tape_destroy(tape);
  return status != AD_OK;
}
