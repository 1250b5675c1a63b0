/* Reduces groups of a call's elements, on threads. A whole array is one group.
 *
 * Laid end to end, the groups' terms have positions. Each group is cut into runs from its own
 * start, so its result depends on nothing else. A task is a window of positions, and takes the runs
 * that start in it: that balances many tiny groups as well as one huge one. */
#ifndef ADFOLD_REDUCERS_ARRAYS_GROUPS_H
#define ADFOLD_REDUCERS_ARRAYS_GROUPS_H

#include "reducers/arrays/call.h"

typedef struct adf_groups {
  int64_t count;
  const int64_t *offsets; /* count + 1 of them, or null if each group has `length` terms */
  int64_t length;
  adf_terms terms; /* from the first group's first */
} adf_groups;

/* The position of a group's first term. That of group `count` is the number of terms. */
static inline int64_t adf_group_start(const adf_groups *groups, int64_t group) {
  return groups->offsets ? groups->offsets[group] - groups->offsets[0] : group * groups->length;
}

static inline int64_t adf_group_length(const adf_groups *groups, int64_t group) {
  return groups->offsets ? groups->offsets[group + 1] - groups->offsets[group] : groups->length;
}

/* Walks the runs of one window. */
typedef struct adf_run {
  int64_t group, first, count;
  adf_terms terms;
  bool is_first, is_whole; /* of its group */
  /* Where a run that is not whole keeps its result. A group's slots are consecutive, and all lie
   * below twice the number of windows. */
  int64_t slot;
  int64_t size, window_end;
} adf_run;

/* Stands before the first run of a window. Runs and windows have `size` positions. */
adf_run adf_runs_of(const adf_groups *groups, int64_t size, int64_t window);

/* Moves to the next run. False after the window's last. */
bool adf_next_run(const adf_groups *groups, adf_run *run);

/* Writes one element for each group. The results overlap no term. */
ad_status adf_reduce_groups(adf_call *call, const adf_groups *groups, ad_real *results);

/* That on threads, but for the empty groups. Each returns false if the terms need ordinary
 * operations on one thread, or scratch memory ran out. */
bool adf_reduce_by_rules(adf_call *call, const adf_groups *groups, ad_real *results,
                         ad_status *status);
bool adf_reduce_by_joins(adf_call *call, const adf_groups *groups, ad_real *results);

#endif
