/* What the public functions that run kernels share. */
#ifndef ADFOLD_KERNEL_REQUESTS_FOLDS_H
#define ADFOLD_KERNEL_REQUESTS_FOLDS_H

#include "kernel/requests/grouping.h"

/* Where a call's own nodes will start. The workspace may be null. */
static inline uint64_t adf_next_serial(const adf_workspace *workspace) {
  return workspace ? workspace->serials_used : 0;
}

/* The ranges say which tape is meant. With none, the terms do. */
adf_visit adf_enter_fold(const char *caller, int width, const ad_real *terms, int count,
                         const ad_index *ranges);

/* Checks a user's terms and the place for the results, and finds the terms' nodes. */
bool adf_take_terms(adf_workspace *workspace, int width, const ad_real *terms,
                    const ad_real *results, adf_node **nodes);

/* Ends a call that gives values. Unless one of them is a node, the call's own nodes are freed. */
ad_status adf_leave_with_results(const adf_visit *visit, uint64_t first_serial, int width,
                                 adf_node *const *nodes, ad_real *results);

/* Checks and copies a reducer that must have width 1. */
bool adf_take_narrow_reducer(adf_workspace *workspace, const ad_reducer *given,
                             ad_reducer *reducer);

/* Replaces the terms with their folds, by any checked reducer. */
bool adf_fold_groups(adf_grouping *grouping, const ad_reducer *reducer, adf_node **terms);

/* True for a nested fold whose own array is what a map over these axes would copy. */
bool adf_is_stored_fold(adf_workspace *workspace, adf_node *value, const adf_axes *axes);

/* A fold with a location, over ranges that leave none free. */
typedef struct adf_location {
  bool is_min;
  int width;
  adf_node **terms; /* replaced with the winner's */
  const adf_axes *axes;
  const ad_index *ranges; /* one for each axis */
  int64_t *where;         /* or null */
} adf_location;

/* Checks the arguments that are particular to a location, and sets `where` to -1. The workspace may
 * be null. Returns the width, or 0 if it is bad. */
int adf_check_location(adf_workspace *workspace, const ad_reducer *reducer, int width,
                       int64_t *where, int count);

/* The write that finds the winner, in any pass over the axes in their order. */
adf_write adf_winner_write(adf_workspace *workspace, bool is_min, adf_node *key);

/* Evaluates the terms and the ranges at the one point that this write found. */
void adf_visit_winner(adf_workspace *workspace, const adf_location *location,
                      const adf_write *found);

#endif
