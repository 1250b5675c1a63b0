/* Reductions by group: an array's elements fall into groups, and each group gives one result. That
 * is the value of ad_reduce on the group's elements in their order, bit for bit, and so the
 * identity for an empty group. The conventions of reducers.h hold, and `results` may overlap x. */
#ifndef ADFOLD_GROUPS_H
#define ADFOLD_GROUPS_H

#include <adfold/reducers.h>

/* x is a row-major box of `rank` extents, whose product is `count`. Reduces along the listed axes,
 * which are distinct, count from 0 and may come in any order. The results are a row-major box of
 * the other axes. */
AD_API ad_status ad_reduce_axes(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                int rank, const int64_t *extents, int axis_count, const int *axes,
                                ad_real *results);

/* Makes results[k] the reduction of the elements from offsets[k] to before offsets[k + 1]. The
 * segment_count + 1 offsets lie between 0 and `count`, and never fall. */
AD_API ad_status ad_reduce_segments(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                    int64_t segment_count, const int64_t *offsets,
                                    ad_real *results);

/* A histogram: makes results[k] the reduction of the elements whose entry in `bins` is k. `bins`
 * has `count` entries, each at least 0 and below bin_count. */
AD_API ad_status ad_reduce_by_index(const ad_reducer *reducer, int64_t count, const ad_real *x,
                                    const int64_t *bins, int64_t bin_count, ad_real *results);

#endif
