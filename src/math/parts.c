/* The functions that have an integer operand or a second result. */
#include <adfold/special_functions.h>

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

/* A Bessel function of the order -n is that of n, with the sign of (-1)^n. */
static ad_real with_parity(int order, ad_real z) { return order < 0 && order % 2 ? ad_neg(z) : z; }

ad_real(ad_jn)(int order, ad_real x) {
  return with_parity(order, ad_detail_whole_j(ad_constant(fabs((double)order)), x));
}

ad_real(ad_yn)(int order, ad_real x) {
  return with_parity(order, ad_detail_whole_y(ad_constant(fabs((double)order)), x));
}

ad_real(ad_sph_bessel)(unsigned order, ad_real x) {
  return ad_detail_spherical_j(ad_constant(order), x);
}

ad_real(ad_sph_neumann)(unsigned order, ad_real x) {
  return ad_detail_spherical_y(ad_constant(order), x);
}
