/* A segmented reduction for a reducer that need not commute, with groups of any sizes. The terms
 * are stored, the host sorts them stably by group, and each pass then joins pairs of neighbours
 * within a group, until one term is left in each. */
#ifndef ADFOLD_KERNEL_REQUESTS_LISTING_H
#define ADFOLD_KERNEL_REQUESTS_LISTING_H

#include "kernel/requests/grouping.h"

/* A numbering of the points of some axes, in row-major order: `place` is the node for a point's
 * number, and `count` is how many there are. */
typedef struct adf_slots {
  adf_node *place;
  int64_t count;
  bool skips_padding; /* that of a ragged axis, where it is most of the points */
} adf_slots;

adf_slots adf_slots_of(adf_workspace *workspace, const adf_axes *axes);

/* Numbers the live points alone, as a CSR matrix does, if the ragged axis is mostly padding.
 * Otherwise the result has `skips_padding` false, and must not be used. `starts` gets null, or the
 * row offsets and then their total; the caller frees it. */
adf_slots adf_slots_along(adf_workspace *workspace, const adf_axes *outer, adf_node *ragged,
                          const adf_axes *inner, int64_t **starts);

/* Reads one of `count` numbers, which lie in [0, limit), and are copied. */
adf_node *adf_lookup_node(adf_workspace *workspace, int64_t count, const int64_t *numbers,
                          adf_node *at, int64_t limit);

/* Joins each group's terms into its element of `arrays`, after the old value. There is a term and
 * an array for each of the reducer's values. */
void adf_join_listed(adf_grouping *grouping, adf_slots slots, const ad_reducer *reducer,
                     adf_node *const *terms, adf_node *const *arrays);

#endif
