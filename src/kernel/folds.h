/* What the public functions that run kernels share. */
#ifndef ADFOLD_KERNEL_FOLDS_H
#define ADFOLD_KERNEL_FOLDS_H

#include "kernel/grouping.h"

/* Where a call's own nodes will start. The workspace may be null. */
static inline uint64_t adf_next_serial(const adf_workspace *workspace) {
  return workspace ? workspace->serials_used : 0;
}

/* Ends a call that gives values. Unless one of them is a node, the call's own nodes are freed. */
ad_status adf_leave_with_results(const adf_visit *visit, uint64_t first_serial, int width,
                                 adf_node *const *nodes, ad_real *results);

/* Replaces the terms with their folds, by any checked reducer. */
bool adf_fold_groups(adf_grouping *grouping, const ad_reducer *reducer, adf_node **terms);

#endif
