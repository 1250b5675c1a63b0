/* The library's half of the functions of a complex number: their derivatives, and in a kernel their
 * values too. cxx/complex.hpp is the other half. */
#ifndef ADFOLD_DETAIL_COMPLEX_FUNCTIONS_H
#define ADFOLD_DETAIL_COMPLEX_FUNCTIONS_H

#include <adfold/real.h>

/* The number x + iy. */
typedef struct ad_detail_complex {
  ad_real x, y;
} ad_detail_complex;

// clang-format off
#define AD_DETAIL_COMPLEX_UNARY(X)                                                \
  X(sqrt) X(exp) X(log) X(sin) X(cos) X(tan) X(sinh) X(cosh) X(tanh) X(asin)      \
  X(acos) X(atan) X(asinh) X(acosh) X(atanh)
// clang-format on

#define AD_DETAIL_COMPLEX_NUMBERED(name) AD_DETAIL_COMPLEX_##name,
enum {
  AD_DETAIL_COMPLEX_div,
  AD_DETAIL_COMPLEX_pow,
  AD_DETAIL_COMPLEX_UNARY(AD_DETAIL_COMPLEX_NUMBERED) AD_DETAIL_COMPLEX_FUNCTIONS
};

/* True if z stands for many numbers in a kernel, or would have but for an error. */
AD_DETAIL_INLINE bool ad_detail_complex_has_node(ad_detail_complex z) {
  return ad_detail_may_have_ranges(z.x.id) || ad_detail_may_have_ranges(z.y.id);
}

/* A function of two operands, of which a unary one ignores the second. Unless either has a node, x
 * and y are the numbers of the result. */
AD_API ad_detail_complex ad_detail_complex_call_v2(int function, const ad_detail_complex *operands,
                                                   double x, double y);

#endif
