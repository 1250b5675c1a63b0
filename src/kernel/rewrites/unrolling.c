/* Copies of a term at single points of the axes that it is folded over. */
#include "kernel/graph/indices.h"
#include "kernel/graph/substitution.h"
#include "kernel/rewrites/rewrites.h"

typedef struct {
  adf_axes axes;
  adf_node *counters[ADF_MAX_AXES];
} point;

static adf_node *counter_at(void *data, const adf_node *node, adf_node *const *operands) {
  (void)operands;
  const point *at = data;
  int axis = node->kind == ADF_NODE_AXIS ? adf_find_axis(&at->axes, node) : ADF_NONE;
  return axis == ADF_NONE ? NULL : at->counters[axis];
}

static adf_node *copy_at(adf_workspace *workspace, adf_node *term, point *at) {
  return workspace->status == AD_OK && adf_substitute(workspace, 1, &term, counter_at, at) ? term
                                                                                           : NULL;
}

adf_node *adf_term_at_point(const adf_grouping *grouping, adf_node *term, int64_t position,
                            adf_node *(*constant)(adf_workspace *, double)) {
  point at = {adf_axes_in(grouping, adf_folded_set(grouping)), {0}};
  int64_t counters[ADF_MAX_AXES];
  adf_point_at(&at.axes, position, counters);
  for (int d = 0; d < at.axes.rank; d++)
    at.counters[d] = constant(grouping->workspace, (double)counters[d]);
  return copy_at(grouping->workspace, term, &at);
}

adf_node *adf_term_at_position(const adf_grouping *grouping, adf_node *term, adf_node *position) {
  adf_workspace *workspace = grouping->workspace;
  point at = {adf_axes_in(grouping, adf_folded_set(grouping)), {0}};
  for (int d = at.axes.rank - 1; d >= 0; d--) {
    adf_node *extent = adf_number_node(workspace, (double)at.axes.at[d]->extent),
             *counter = position;
    if (d > 0) {
      position = ADF_NODE(workspace, floor, ADF_NODE(workspace, div, position, extent));
      counter = ADF_NODE(workspace, sub, counter, ADF_NODE(workspace, mul, position, extent));
    }
    /* With fmax and fmin, an executor can bound the elements that the adjoint adds to. */
    counter = ADF_NODE(workspace, fmax, counter, adf_literal_node(workspace, 0));
    at.counters[d] = ADF_NODE(workspace, fmin, counter,
                              adf_number_node(workspace, (double)(at.axes.at[d]->extent - 1)));
  }
  return copy_at(workspace, term, &at);
}

/* The sum is computed again by each kernel that uses it, so it must be short. It pays if the array
 * of sums would be larger than those that it is computed from. */
enum { MOST_TERMS = 24, MOST_WORK = 256, FEWEST_GROUPS = 1 << 15 };

/* Vectors along a free axis must gather each term, unless they share it across a short one. */
enum { MOST_GATHERED_TERMS = 8, LONGEST_SHORT_AXIS = 512 };

/* On a device, the adjoint of a longer sum holds a total for each read, and runs out of registers.
 */
enum { MOST_WORK_OF_MANY_TERMS_ON_A_DEVICE = 100 };

adf_node *adf_unrolled_sum(const adf_grouping *grouping, adf_node *term) {
  adf_workspace *workspace = grouping->workspace;
  int64_t groups = adf_points_in(grouping, adf_free_set(grouping));
  int64_t terms = adf_points_in(grouping, adf_folded_set(grouping));
  if (terms > MOST_TERMS || term->fault || !adf_takes_rewrite(workspace, groups >= FEWEST_GROUPS))
    return NULL;
  bool has_short_axis = false;
  for (int d = 0; d < grouping->axes.rank; d++) {
    if (grouping->axes.at[d]->count > 0) return NULL;
    has_short_axis |=
        d < grouping->free_count && grouping->axes.at[d]->extent <= LONGEST_SHORT_AXIS;
  }
  if (terms > MOST_GATHERED_TERMS && !has_short_axis) return NULL;
  adf_survey survey = adf_survey_of(grouping, term);
  bool is_tight = terms > MOST_GATHERED_TERMS && !workspace->engine.executor->on_host;
  int64_t most_work = is_tight ? MOST_WORK_OF_MANY_TERMS_ON_A_DEVICE : MOST_WORK;
  if (survey.work + terms * survey.folded_work > most_work ||
      !adf_takes_rewrite(workspace, !survey.reads_all_free_axes && groups >= survey.largest_array))
    return NULL;
  /* A stored sum starts from 0, which gives the sign of a zero. */
  adf_node *sum = adf_literal_node(workspace, 0);
  for (int64_t k = 0; k < terms; k++)
    sum = ADF_NODE(workspace, add, sum, adf_term_at_point(grouping, term, k, adf_literal_node));
  return sum;
}
