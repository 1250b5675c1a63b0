/* A segmented reduction: the points fall into groups, and each group has a result. A nested fold
 * has a group for each point of its free ranges, and a scatter has one for each element that it
 * hits. With no groups it is a total, which gives one scalar. */
#ifndef ADFOLD_KERNEL_REQUESTS_GROUPING_H
#define ADFOLD_KERNEL_REQUESTS_GROUPING_H

#include "kernel/requests/request.h"
#include "reducers/rules.h"

typedef struct adf_grouping {
  adf_folder folder;
  adf_workspace *workspace;
  adf_axes axes; /* all of them, the free ones first */
  int free_count;
  adf_node *mask; /* or null */
  /* Null, or the weight of each point in a tie: a point may stand for several tied terms of an
   * earlier store. A max replaces this with the total weight of each group's winners. */
  adf_node *ties;
  adf_node *copies; /* or null: how many times each point counts in a reducer's sums */

  bool is_total;
  bool is_nested; /* the groups are the points of the free axes */
  int rank;       /* of the array of groups */
  int64_t extents[ADF_MAX_AXES];
  adf_node *indices[ADF_MAX_AXES]; /* of each point's group */

  adf_node *anchor;    /* the arrays of groups live as long as this */
  bool ignores_faults; /* they have been checked, or are in `fault` */
  adf_node *fault;     /* of a group, for whoever uses it */
} adf_grouping;

/* Groups by the ranges on which the terms depend, other than those that are named. */
bool adf_group_by_free_ranges(adf_grouping *grouping, adf_workspace *workspace, int term_count,
                              adf_node *const *terms, int count, const ad_index *ranges);

/* Checks the ranges that a user names, and appends their axes. */
void adf_name_ranges(adf_workspace *workspace, int count, const ad_index *ranges, adf_axes *named);

void adf_grouping_init(adf_grouping *grouping, adf_workspace *workspace);

/* A new array with the same number for each group. */
adf_node *adf_group_array(adf_grouping *grouping, double number);

/* These run a reduction, and return a node whose value at a point is the result of that point's
 * group. For a total it is a scalar node. */
adf_node *adf_group_sum(adf_grouping *grouping, adf_node *term);
adf_node *adf_group_reduce(adf_grouping *grouping, const ad_reducer *reducer, adf_node *term);

/* The same for its max, with no derivative. */
adf_node *adf_group_top(adf_grouping *grouping, adf_node *term);

/* True at the first point of each group at which `condition`, which may be null, is true. */
adf_node *adf_group_first(adf_grouping *grouping, adf_node *condition);

/* True where a term ties with its group's max, or is NaN. */
adf_node *adf_group_winners(adf_grouping *grouping, adf_node *term, adf_node **top);

/* Joins the terms of each group in order, in a tree. It replaces them with the results. */
bool adf_group_join(adf_grouping *grouping, const ad_reducer *reducer, adf_node **terms);

/* result = join(left, right), on nodes. The result may be either operand. */
bool adf_join_nodes(adf_workspace *workspace, const ad_reducer *reducer, adf_node *const *left,
                    adf_node *const *right, adf_node **result);

/* x, with no derivative. */
adf_node *adf_passive_node(adf_workspace *workspace, adf_node *x);

#endif
