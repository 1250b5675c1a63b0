/* The values of complex functions, in operations that a kernel can run. Only the values count: the
 * derivatives of these formulas are never used. */
#ifndef ADFOLD_MATH_COMPLEX_VALUES_H
#define ADFOLD_MATH_COMPLEX_VALUES_H

#include <adfold/detail/complex_functions.h>
#include <adfold/operations.h>

typedef ad_detail_complex adf_complex;

#define ADF_DECLARE(name) adf_complex adf_complex_##name(adf_complex z);
AD_DETAIL_COMPLEX_UNARY(ADF_DECLARE)
#undef ADF_DECLARE

adf_complex adf_complex_mul(adf_complex a, adf_complex b);
adf_complex adf_complex_div(adf_complex a, adf_complex b);
adf_complex adf_complex_pow(adf_complex z, adf_complex exponent);

/* Quarter and half turns are exact, and keep the sign of a zero, which tells the side of a cut. */
static inline adf_complex adf_times_i(adf_complex z) { return (adf_complex){ad_neg(z.y), z.x}; }
static inline adf_complex adf_over_i(adf_complex z) { return (adf_complex){z.y, ad_neg(z.x)}; }
static inline adf_complex adf_complex_neg(adf_complex z) {
  return (adf_complex){ad_neg(z.x), ad_neg(z.y)};
}

static inline adf_complex adf_complex_select(ad_real condition, adf_complex a, adf_complex b) {
  return (adf_complex){ad_select(condition, a.x, b.x), ad_select(condition, a.y, b.y)};
}

/* The larger magnitude of the two parts. */
ad_real adf_complex_size(adf_complex z);

#endif
