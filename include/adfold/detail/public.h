/* The operations on ad_real alone that users can call. Their symbols, the entries of ad_math and
 * the C++ functions are expanded from this. */
#ifndef ADFOLD_DETAIL_PUBLIC_H
#define ADFOLD_DETAIL_PUBLIC_H

#include <adfold/detail/intrinsics.h>

/* Gives `macro`, unless `mark` is defined as AD_DETAIL_MARKED: that expands to two arguments, which
 * moves AD_DETAIL_SKIP into second place. */
#define AD_DETAIL_MARKED ~, AD_DETAIL_SKIP
#define AD_DETAIL_SECOND(first, second, ...) second
#define AD_DETAIL_UNLESS(mark, macro) AD_DETAIL_SECOND(mark, macro, ~)

/* These intrinsics are only parts of operations. */
#define AD_DETAIL_PRIVATE_linearized AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_at_least AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_at_most AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_shifted AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_fraction AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_lead AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_erfcx_derivative AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_zeta AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_digamma_rise AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_gamma_density AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_beta_density AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_bessel_slope AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_whole_j AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_whole_y AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_spherical_j AD_DETAIL_MARKED
#define AD_DETAIL_PRIVATE_spherical_y AD_DETAIL_MARKED

#define AD_DETAIL_IF_PUBLIC(name, operands, ...) \
  AD_DETAIL_UNLESS(AD_DETAIL_PRIVATE_##name, AD_DETAIL_VISIT)(name, operands)
#define AD_DETAIL_IF_PUBLIC_1(name, ...) AD_DETAIL_IF_PUBLIC(name, 1, ~)
#define AD_DETAIL_IF_PUBLIC_2(name, ...) AD_DETAIL_IF_PUBLIC(name, 2, ~)
#define AD_DETAIL_IF_PUBLIC_3(name, ...) AD_DETAIL_IF_PUBLIC(name, 3, ~)

/* Calls AD_DETAIL_VISIT(name, operands) for each. The special functions come last, since they grow.
 */
#define AD_DETAIL_PUBLIC_OPERATIONS AD_DETAIL_PUBLIC_BASICS AD_DETAIL_PUBLIC_SPECIALS
#define AD_DETAIL_PUBLIC_BASICS                                                                   \
  AD_DETAIL_VISIT(select, 3)                                                                      \
  AD_DETAIL_VISIT(clamp, 3)                                                                       \
  AD_DETAIL_BASIC_INTRINSICS(AD_DETAIL_IF_PUBLIC_1, AD_DETAIL_IF_PUBLIC_2, AD_DETAIL_IF_PUBLIC_3, \
                             AD_DETAIL_IF_PUBLIC_2, AD_DETAIL_IF_PUBLIC, AD_DETAIL_SKIP)
#define AD_DETAIL_PUBLIC_SPECIALS                                            \
  AD_DETAIL_SPECIAL_INTRINSICS(AD_DETAIL_IF_PUBLIC_1, AD_DETAIL_IF_PUBLIC_2, \
                               AD_DETAIL_IF_PUBLIC_3, AD_DETAIL_SKIP)

#endif
