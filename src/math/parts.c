/* The libm functions that have an integer operand or a second result. */
#include <adfold/operations.h>

#include "tape/ids.h"

/* Any larger shift takes every double to zero or infinity. */
enum { WIDEST_SHIFT = 4096 };

ad_real(ad_scalbln)(ad_real x, long exponent) {
  if (exponent > WIDEST_SHIFT) exponent = WIDEST_SHIFT;
  if (exponent < -WIDEST_SHIFT) exponent = -WIDEST_SHIFT;
  return ad_detail_shifted(x, ad_constant((double)exponent));
}

ad_real(ad_scalbn)(ad_real x, int exponent) { return ad_scalbln(x, exponent); }

ad_real(ad_ldexp)(ad_real x, int exponent) { return ad_scalbln(x, exponent); }

ad_real(ad_frexp)(ad_real x, int *exponent) {
  int found = 0;
  double fraction = frexp(ad_value(x), &found);
  if (!exponent) return adf_error_value(fraction, AD_ERROR_ARGUMENT);
  *exponent = found;
  return ad_scalbln(x, -(long)found);
}

ad_real(ad_modf)(ad_real x, ad_real *whole) {
  ad_real fraction = ad_detail_fraction(x);
  if (!whole) return adf_error_value(fraction.value, AD_ERROR_ARGUMENT);
  *whole = ad_trunc(x);
  return fraction;
}

ad_real(ad_remquo)(ad_real x, ad_real y, int *quotient) {
  int found = 0;
  double rest = remquo(ad_value(x), ad_value(y), &found);
  if (!quotient) return adf_error_value(rest, AD_ERROR_ARGUMENT);
  *quotient = found;
  return ad_remainder(x, y);
}
