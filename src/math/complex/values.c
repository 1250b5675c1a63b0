/* See values.h. The formulas keep their digits for all finite operands. Those of the inverse
 * functions are Kahan's, from "Branch cuts for complex elementary functions". The functions that
 * slopes are made of hand plain numbers to libm. */
#define AD_NO_INLINE
#include "math/complex/values.h"

#include <complex.h>

static const double ln2 = 0.69314718055994531;

static double complex number_of(adf_complex z) {
  const union {
    double parts[2];
    double complex whole;
  } both = {{z.x.value, z.y.value}};
  return both.whole;
}

static adf_complex constant(double complex z) {
  return (adf_complex){ad_constant(creal(z)), ad_constant(cimag(z))};
}

static adf_complex scaled(adf_complex z, ad_real factor) {
  return (adf_complex){ad_mul(z.x, factor), ad_mul(z.y, factor)};
}

ad_real adf_complex_size(adf_complex z) { return ad_max(ad_abs(z.x), ad_abs(z.y)); }

/* One number where the size is near overflow, another where it is near underflow, else the last. */
static ad_real by_range(ad_real size, double huge, double tiny, double ordinary) {
  return ad_select(ad_greater(size, 0x1p1020), huge,
                   ad_select(ad_less(size, 0x1p-960), tiny, ordinary));
}

adf_complex adf_complex_mul(adf_complex a, adf_complex b) {
  if (!ad_detail_complex_has_node(a) && !ad_detail_complex_has_node(b))
    return constant(number_of(a) * number_of(b));
  return (adf_complex){ad_sub(ad_mul(a.x, b.x), ad_mul(a.y, b.y)),
                       ad_add(ad_mul(a.x, b.y), ad_mul(a.y, b.x))};
}

/* Smith's method, which divides through by the divisor's larger part, and so squares nothing. */
adf_complex adf_complex_div(adf_complex a, adf_complex b) {
  if (!ad_detail_complex_has_node(a) && !ad_detail_complex_has_node(b))
    return constant(number_of(a) / number_of(b));
  const ad_real size_a = adf_complex_size(a), size_b = adf_complex_size(b);
  const ad_real turns = ad_less(ad_abs(b.x), ad_abs(b.y)), larger = ad_max(size_a, size_b);
  const ad_real is_tiny = ad_less(ad_min(size_a, size_b), 0x1p-960);
  const ad_real scale = ad_select(ad_logical_and(is_tiny, ad_less(larger, 0x1p900)), 0x1p108,
                                  ad_select(ad_greater(larger, 0x1p1020), 0.5, 1));
  a = scaled(adf_complex_select(turns, adf_over_i(a), a), scale);
  b = scaled(adf_complex_select(turns, adf_over_i(b), b), scale);
  const ad_real ratio = ad_select(b.y, ad_div(b.y, b.x), b.y);
  const ad_real divisor = ad_add(b.x, ad_mul(b.y, ratio));
  return (adf_complex){ad_div(ad_add(a.x, ad_mul(a.y, ratio)), divisor),
                       ad_div(ad_sub(a.y, ad_mul(a.x, ratio)), divisor)};
}

adf_complex adf_complex_sqrt(adf_complex z) {
  if (!ad_detail_complex_has_node(z)) return constant(csqrt(number_of(z)));
  const ad_real size = adf_complex_size(z);
  const adf_complex fit = scaled(z, by_range(size, 0.25, 0x1p108, 1));
  const ad_real larger = ad_mul(ad_sqrt(ad_mul(0.5, ad_add(ad_hypot(fit.x, fit.y), ad_abs(fit.x)))),
                                by_range(size, 2, 0x1p-54, 1));
  const ad_real smaller = ad_select(z.y, ad_div(ad_abs(z.y), ad_mul(2, larger)), 0);
  const ad_real is_left = ad_less(z.x, 0);
  return (adf_complex){ad_select(is_left, smaller, larger),
                       ad_copysign(ad_select(is_left, larger, smaller), z.y)};
}

/* exp(x) may overflow where its product with a sine does not. So x is cut off at LARGEST_POWER, and
 * this puts back the rest. */
enum { LARGEST_POWER = 700 };
static adf_complex grown(adf_complex w, ad_real x) {
  const adf_complex all = scaled(w, ad_exp(ad_max(ad_sub(x, LARGEST_POWER), 0)));
  return (adf_complex){all.x, ad_select(w.y, all.y, w.y)};
}

adf_complex adf_complex_exp(adf_complex z) {
  if (!ad_detail_complex_has_node(z)) return constant(cexp(number_of(z)));
  const adf_complex turn = {ad_cos(z.y), ad_sin(z.y)};
  return grown(scaled(turn, ad_exp(ad_min(z.x, LARGEST_POWER))), z.x);
}

adf_complex adf_complex_cosh(adf_complex z) {
  if (!ad_detail_complex_has_node(z)) return constant(ccosh(number_of(z)));
  const ad_real x = ad_clamp(z.x, -LARGEST_POWER, LARGEST_POWER);
  return grown((adf_complex){ad_mul(ad_cosh(x), ad_cos(z.y)), ad_mul(ad_sinh(x), ad_sin(z.y))},
               ad_abs(z.x));
}

adf_complex adf_complex_sinh(adf_complex z) {
  if (!ad_detail_complex_has_node(z)) return constant(csinh(number_of(z)));
  const ad_real x = ad_clamp(z.x, -LARGEST_POWER, LARGEST_POWER);
  return grown((adf_complex){ad_mul(ad_sinh(x), ad_cos(z.y)), ad_mul(ad_cosh(x), ad_sin(z.y))},
               ad_abs(z.x));
}

/* Beyond 40 the real part is 1 or -1, and the imaginary part falls as exp(-2 |x|). */
adf_complex adf_complex_tanh(adf_complex z) {
  const ad_real x = ad_clamp(z.x, -40, 40), sine = ad_sinh(x), cosine = ad_cos(z.y);
  const ad_real divisor = ad_add(ad_square(sine), ad_square(cosine));
  const ad_real decay = ad_exp(ad_mul(-2, ad_abs(ad_sub(z.x, x))));
  return (adf_complex){ad_div(ad_mul(sine, ad_cosh(x)), divisor),
                       ad_mul(ad_div(ad_mul(ad_sin(z.y), cosine), divisor), decay)};
}

adf_complex adf_complex_cos(adf_complex z) { return adf_complex_cosh(adf_times_i(z)); }

adf_complex adf_complex_sin(adf_complex z) { return adf_over_i(adf_complex_sinh(adf_times_i(z))); }

adf_complex adf_complex_tan(adf_complex z) { return adf_over_i(adf_complex_tanh(adf_times_i(z))); }

/* Near the unit circle, the logarithm of the rounded radius would have few digits. */
adf_complex adf_complex_log(adf_complex z) {
  if (!ad_detail_complex_has_node(z)) return constant(clog(number_of(z)));
  const ad_real larger = adf_complex_size(z), smaller = ad_min(ad_abs(z.x), ad_abs(z.y));
  const adf_complex fit = scaled(z, by_range(larger, 0.25, 0x1p108, 1));
  const ad_real far =
      ad_add(ad_log(ad_hypot(fit.x, fit.y)), by_range(larger, 2 * ln2, -108 * ln2, 0));
  const ad_real excess = ad_add(ad_mul(ad_sub(larger, 1), ad_add(larger, 1)), ad_square(smaller));
  return (adf_complex){ad_select(ad_less(ad_abs(excess), 0.5), ad_mul(0.5, ad_log1p(excess)), far),
                       ad_atan2(z.y, z.x)};
}

adf_complex adf_complex_pow(adf_complex z, adf_complex exponent) {
  const ad_real size = adf_complex_size(z);
  const adf_complex one = constant(1), at_origin = {ad_pow(size, exponent.x), ad_constant(0)};
  const adf_complex logarithm = adf_complex_log(adf_complex_select(size, z, one));
  return adf_complex_select(size, adf_complex_exp(adf_complex_mul(exponent, logarithm)), at_origin);
}

/* What asin and acos share. A huge z is quartered, which changes only the imaginary part. */
typedef struct {
  ad_real x;                /* the real part of z, as it was scaled */
  adf_complex below, above; /* the roots of 1 - z and 1 + z */
  ad_real imaginary;        /* of asin */
} arc;

static arc arc_of(adf_complex z) {
  const ad_real size = adf_complex_size(z);
  z = scaled(z, by_range(size, 0.25, 1, 1));
  const adf_complex below = adf_complex_sqrt((adf_complex){ad_sub(1, z.x), ad_neg(z.y)});
  const adf_complex above = adf_complex_sqrt((adf_complex){ad_add(1, z.x), z.y});
  const ad_real height = ad_abs(ad_sub(ad_mul(below.x, above.y), ad_mul(below.y, above.x)));
  return (arc){z.x, below, above,
               ad_copysign(ad_add(ad_asinh(height), by_range(size, 2 * ln2, 0, 0)), z.y)};
}

adf_complex adf_complex_asin(adf_complex z) {
  const arc a = arc_of(z);
  return (adf_complex){ad_atan2(a.x, adf_complex_mul(a.below, a.above).x), a.imaginary};
}

adf_complex adf_complex_acos(adf_complex z) {
  const arc a = arc_of(z);
  return (adf_complex){ad_mul(2, ad_atan2(a.below.x, a.above.x)), ad_neg(a.imaginary)};
}

adf_complex adf_complex_asinh(adf_complex z) {
  return adf_over_i(adf_complex_asin(adf_times_i(z)));
}

adf_complex adf_complex_acosh(adf_complex z) {
  const adf_complex w = adf_complex_acos(z);
  return (adf_complex){ad_abs(w.y), ad_copysign(w.x, z.y)};
}

/* The angle no longer changes where a square would overflow. */
adf_complex adf_complex_atanh(adf_complex z) {
  const ad_real x = ad_abs(z.x), distance = ad_hypot(ad_sub(1, x), z.y);
  const ad_real far = ad_mul(0.25, ad_log1p(ad_div(ad_mul(4, ad_div(x, distance)), distance)));
  const ad_real at_pole = ad_mul(0.5, ad_sub(ln2, ad_log(distance)));
  const ad_real a = ad_min(x, 0x1p500), b = ad_clamp(z.y, -0x1p500, 0x1p500);
  const ad_real across = ad_sub(ad_mul(ad_sub(1, a), ad_add(1, a)), ad_square(b));
  return (adf_complex){ad_copysign(ad_select(ad_less(distance, 0x1p-100), at_pole, far), z.x),
                       ad_mul(0.5, ad_atan2(ad_mul(2, b), across))};
}

adf_complex adf_complex_atan(adf_complex z) {
  return adf_over_i(adf_complex_atanh(adf_times_i(z)));
}
