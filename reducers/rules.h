/* What a built-in reducer knows beyond its join. */
#ifndef ADFOLD_REDUCERS_RULES_H
#define ADFOLD_REDUCERS_RULES_H

#include <adfold/reducers.h>

#include "tape/ties.h"

/* The two folds that executors run natively, over the indices that the user named. A term is a
 * kernel's node or a plain value. The range is never empty. */
typedef struct adf_folder {
  ad_real (*sum)(struct adf_folder *self, ad_real term);
  ad_real (*max)(struct adf_folder *self, ad_real term); /* ties share, and the first NaN wins */
} adf_folder;

/* Stands for a run of terms, which is never empty. What the numbers mean is the reducer's affair.
 */
typedef struct adf_summary {
  double lead, total;
} adf_summary;

typedef struct ad_detail_rules {
  /* The reduction in a kernel, made of the native folds and ad_real operations. If it is null, the
   * kernel joins the terms in a tree, as it does for a user's reducer, so one term must be its own
   * result. */
  ad_real (*fold)(adf_folder *folder, ad_real term);
  /* The reducer's own join, by which a copy that a user has changed is told from it. */
  void (*join)(const ad_real *left, const ad_real *right, ad_real *result, void *data);

  /* The reduction on plain numbers, in pieces. A term's partial is the strong product of its
   * partial within its run and the weights that the run gets in each merge. */

  /* Summarises at least one term. Unless `partials` is null, it gets those of the run's own value.
   * The two arrays do not overlap. */
  adf_summary (*summarize)(int64_t count, const double *values, double *partials);
  /* Joins neighbouring runs. The weights are the partials of the joint value by each run's. */
  adf_summary (*merge)(adf_summary left, adf_summary right, double weights[2]);
  double (*value)(adf_summary summary);

  bool unit_partials; /* every partial and weight is 1 */
  bool selects;       /* only the winners have partials, and each is 1 / summary.total */
  bool nan_spreads;   /* a NaN value makes every partial NaN, even those that a run gave as 0 */
  bool partials_trap; /* partials may overflow where the value does not, so mask traps */
} adf_rules;

/* Marks a result that several winners share, as tape/ties.h explains. */
static inline ad_real adf_mark_if_shared(const adf_rules *rules, adf_summary summary,
                                         ad_real result) {
  return rules->selects && summary.total > 1 ? adf_as_extreme(result) : result;
}

/* Merges `count` runs, at least one, in a pairwise tree that depends on the count alone. Unless
 * `weights` is null, it gets the partial of the whole's value by each run's. */
adf_summary adf_merge_all(const adf_rules *rules, int64_t count, const adf_summary *runs,
                          double *weights);

/* The length of the left branch, in the tree over `count` leaves: the largest power of two below.
 */
static inline int64_t adf_left_branch(int64_t count) {
  return INT64_C(1) << (63 - __builtin_clzll((unsigned long long)count - 1));
}

/* Copies a user's or a built-in reducer, or notes on the tape, which may be null, what is wrong. */
ad_status adf_check_reducer(struct ad_tape *tape, const char *caller, const ad_reducer *given,
                            ad_reducer *checked);

/* 1 for AD_MAX and -1 for AD_MIN, or for a copy of either. 0 for any other, which has no winner. */
static inline int adf_locator_sign(const ad_reducer *reducer) {
  if (!reducer || reducer->width != 1) return 0;
  return (reducer->join == AD_MAX->join) - (reducer->join == AD_MIN->join);
}

/* Refuses a reducer that has no winner. */
ad_status adf_check_locator(struct ad_tape *tape, const char *caller, const ad_reducer *reducer);

#endif
