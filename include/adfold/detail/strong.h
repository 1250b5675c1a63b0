/* The product of a derivative and a partial. Generated code holds this file's text, after its own
 * spellings of what config.h defines. */
#ifndef ADFOLD_DETAIL_STRONG_H
#define ADFOLD_DETAIL_STRONG_H

#ifndef AD_DETAIL_INLINE
#include <adfold/detail/config.h>
#endif

/* Zero times anything is zero. */
AD_DETAIL_INLINE double ad_detail_strong(double x, double y) {
  if (AD_DETAIL_UNLIKELY(x == 0 || y == 0)) {
    AD_DETAIL_KEEP_BRANCH();
    return 0;
  }
  return x * y;
}

#endif
