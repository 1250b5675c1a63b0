/* OpenMP reductions on ad_real: `reduction(ad_sum : total)`, and likewise ad_product, ad_maximum
 * and ad_minimum. They also go by OpenMP's own names, so that existing pragmas can stand. */
#ifndef ADFOLD_OPENMP_H
#define ADFOLD_OPENMP_H

#include <adfold/operations.h>

#ifdef _OPENMP
#include <adfold/detail/hide_macros.h>

#define AD_DETAIL_PRAGMA(...) _Pragma(#__VA_ARGS__)
// clang-format off
#define AD_DETAIL_REDUCTION(name, join, identity)                                    \
  AD_DETAIL_PRAGMA(omp declare reduction(name : ad_real :                            \
                                         omp_out = (ad_##join)(omp_out, omp_in))     \
                   initializer(omp_priv = (ad_constant)(identity)))

AD_DETAIL_REDUCTION(ad_sum, add, 0.0)
AD_DETAIL_REDUCTION(+, add, 0.0)
AD_DETAIL_REDUCTION(ad_product, mul, 1.0)
AD_DETAIL_REDUCTION(*, mul, 1.0)
AD_DETAIL_REDUCTION(ad_maximum, max, -HUGE_VAL)
AD_DETAIL_REDUCTION(max, max, -HUGE_VAL)
AD_DETAIL_REDUCTION(ad_minimum, min, HUGE_VAL)
AD_DETAIL_REDUCTION(min, min, HUGE_VAL)
// clang-format on

#include <adfold/detail/restore_macros.h>
#endif

#endif
