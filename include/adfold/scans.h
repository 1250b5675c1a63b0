/* Scans: the reduction of every prefix of an array. The conventions of reducers.h hold. */
#ifndef ADFOLD_SCANS_H
#define ADFOLD_SCANS_H

#include <adfold/reducers.h>

/* Makes results[k] the reduction of the elements 0 to k. The arrays may overlap, or be the same. */
AD_API ad_status ad_scan_inclusive(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                   ad_real *results);

/* Makes results[k] the reduction of the elements before k, so that the first is the identity. */
AD_API ad_status ad_scan_exclusive(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                   ad_real *results);

/* Writes count + 1 exact sums: sums[k] is that of the first k numbers. So `sums` is the exclusive
 * scan and then the total, as row offsets are, and `sums + 1` is the inclusive scan. `x` may be
 * `sums` or `sums + 1`; any other overlap is refused. If a sum does not fit the type, the status is
 * AD_ERROR_OVERFLOW. A failure writes nothing. */
AD_API ad_status ad_prefix_sums_int32(int64_t count, const int32_t *x, int32_t *sums);
AD_API ad_status ad_prefix_sums_int64(int64_t count, const int64_t *x, int64_t *sums);

#endif
