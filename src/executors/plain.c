/* The arithmetic of tallies, which defines what a plain reduction gives. */
#include "executors/plain.h"

#include <math.h>

adf_tally adf_tally_at(const adf_plain *plain, int64_t index) {
  adf_tally tally = {.index = index};
  int exponent = 0;
  if (plain->type == ADF_INT32)
    tally.integer = ((const int32_t *)plain->x)[index];
  else if (plain->type == ADF_INT64)
    tally.integer = ((const int64_t *)plain->x)[index];
  else
    tally.real = ((const double *)plain->x)[index];
  if (plain->type == ADF_FLOAT64 && plain->code == ADF_PLAIN_PRODUCT) {
    tally.real = frexp(tally.real, &exponent);
    tally.integer = exponent;
  }
  return tally;
}

static adf_tally multiply(adf_type type, adf_tally a, adf_tally b) {
  if (type == ADF_FLOAT64) {
    int exponent = 0;
    double fraction = frexp(a.real * b.real, &exponent);
    return (adf_tally){.integer = a.integer + b.integer + exponent, .real = fraction};
  }
  adf_wide product = a.integer * b.integer;
  bool fits = product < ADF_TOO_LARGE && product > -ADF_TOO_LARGE;
  return (adf_tally){.integer = fits ? product : ADF_TOO_LARGE};
}

/* A min of doubles is the max of their negatives. */
static bool beats(const adf_plain *plain, adf_tally later, adf_tally earlier) {
  bool is_max = plain->code == ADF_PLAIN_MAX;
  if (plain->type != ADF_FLOAT64)
    return is_max ? later.integer > earlier.integer : later.integer < earlier.integer;
  adf_total max = {is_max ? earlier.real : -earlier.real, 0, 1};
  adf_join_max(&max, is_max ? later.real : -later.real, 1, 1);
  return max.position == 1;
}

adf_tally adf_join_tallies(const adf_plain *plain, adf_tally a, adf_tally b) {
  if (plain->code == ADF_PLAIN_SUM)
    return (adf_tally){.integer = a.integer + b.integer, .real = a.real + b.real};
  if (plain->code == ADF_PLAIN_PRODUCT) return multiply(plain->type, a, b);
  adf_tally earlier = a.index < b.index ? a : b, later = a.index < b.index ? b : a;
  return beats(plain, later, earlier) ? later : earlier;
}

adf_tally adf_tally_in_order(const adf_plain *plain, int64_t begin, int64_t end) {
  adf_tally tally = adf_tally_at(plain, begin);
  for (int64_t k = begin + 1; k < end; k++)
    tally = adf_join_tallies(plain, tally, adf_tally_at(plain, k));
  return tally;
}

adf_tally adf_join_pairwise(const adf_plain *plain, int64_t count, adf_tally *tallies) {
  for (int64_t gap = 1; gap < count; gap *= 2)
    for (int64_t k = 0; k + gap < count; k += 2 * gap)
      tallies[k] = adf_join_tallies(plain, tallies[k], tallies[k + gap]);
  return tallies[0];
}
