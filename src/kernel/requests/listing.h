/* Joins that must keep their order, for groups of any sizes. The terms are stored, the host lists
 * them by group, and passes join neighbours. */
#ifndef ADFOLD_KERNEL_REQUESTS_LISTING_H
#define ADFOLD_KERNEL_REQUESTS_LISTING_H

#include "kernel/requests/grouping.h"

/* A place for each live point of some axes, in row-major order. */
typedef struct adf_slots {
  adf_node *place;
  int64_t count;
  bool skips_padding; /* that of a ragged axis, where it is most of the points */
} adf_slots;

adf_slots adf_slots_of(adf_workspace *workspace, const adf_axes *axes);

/* The slots for rows along a ragged axis, or ones that do not skip the padding, and are of no use,
 * if that is not worth it. `starts` gets null, or where each row starts and then their total; the
 * caller gives it back. */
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
