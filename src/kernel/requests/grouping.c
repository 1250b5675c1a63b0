/* Sums and maxima by group. Only a sum has a derivative of its own: a max finds its winners without
 * one, and then takes the derivative of their mean. */
#include "kernel/requests/grouping.h"

#include "arrays/gradients.h"
#include "kernel/graph/indices.h"
#include "kernel/requests/ties.h"
#include "kernel/rewrites/rewrites.h"

adf_node *adf_passive_node(adf_workspace *workspace, adf_node *x) {
  if (!x) return NULL;
  adf_node *zero = adf_literal_node(workspace, 0);
  return ADF_NODE(workspace, linearized, x, zero, zero);
}

adf_node *adf_group_array(adf_grouping *grouping, double number) {
  adf_node *groups = adf_temporary(grouping->workspace, grouping->rank, grouping->extents,
                                   grouping->anchor, &grouping->axes);
  if (!groups) return NULL;
  groups->data->values = adf_buffer_create(groups->data);
  if (groups->data->values) adf_buffer_fill(groups->data, groups->data->values, number);
  return groups;
}

static adf_node *reduce(adf_grouping *grouping, adf_node *term, bool is_sum) {
  adf_workspace *workspace = grouping->workspace;
  adf_write write = {.code = is_sum ? ADF_TOTAL_SUM : ADF_TOTAL_MAX, .value = term};
  adf_request request = {.axes = grouping->axes,
                         .write_count = 1,
                         .writes = &write,
                         .mask = grouping->mask,
                         .ignores_faults = grouping->ignores_faults};
  if (grouping->is_total) {
    adf_run(workspace, &request);
    return adf_scalar_node(workspace, write.result);
  }
  adf_node *rest = NULL;
  if (is_sum && adf_is_rewritable(grouping)) {
    request.fills_padding = adf_store_factors(grouping, &write.value, &rest);
    adf_node *unrolled = request.fills_padding ? NULL : adf_unrolled_sum(grouping, term);
    if (unrolled) return unrolled;
    /* Each tile then zeroes its own groups, just before it adds to them. */
    request.starts_at_zero =
        adf_takes_rewrite(workspace, true) && !adf_has_directed(workspace->tape);
  }
  adf_node *groups = request.starts_at_zero
                         ? adf_temporary(workspace, grouping->rank, grouping->extents,
                                         grouping->anchor, &grouping->axes)
                         : adf_group_array(grouping, is_sum ? 0 : -HUGE_VAL);
  write.code = is_sum ? ADF_ADD : ADF_RAISE;
  write.place = adf_read_node(workspace, groups, grouping->indices, NULL);
  adf_run(workspace, &request);
  adf_node *result = adf_read_node(workspace, groups, grouping->indices, grouping->fault);
  if (!rest) return result;
  return ADF_NODE(workspace, linearized, result, adf_literal_node(workspace, 1),
                  ADF_NODE(workspace, add, result, rest));
}

adf_node *adf_group_sum(adf_grouping *grouping, adf_node *term) {
  return reduce(grouping, term, true);
}

adf_node *adf_group_first(adf_grouping *grouping, adf_node *condition) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *earliness = ADF_NODE(workspace, neg, adf_position_node(workspace, &grouping->axes));
  adf_node *claim = condition ? ADF_NODE(workspace, choose, condition, earliness,
                                         adf_literal_node(workspace, -HUGE_VAL))
                              : earliness;
  return ADF_NODE(workspace, equal, earliness, reduce(grouping, claim, false));
}

adf_node *adf_group_top(adf_grouping *grouping, adf_node *term) {
  return reduce(grouping, adf_passive_node(grouping->workspace, term), false);
}

static adf_node *reaches(adf_workspace *workspace, adf_node *term, adf_node *top) {
  return ADF_NODE(workspace, logical_or, ADF_NODE(workspace, equal, term, top),
                  ADF_NODE(workspace, not_equal, term, term));
}

adf_node *adf_group_winners(adf_grouping *grouping, adf_node *term, adf_node **top) {
  *top = adf_group_top(grouping, term);
  return reaches(grouping->workspace, term, *top);
}

static adf_node *group_max(adf_grouping *grouping, adf_node *term) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *top = NULL;
  adf_node *rewritten =
      adf_is_rewritable(grouping) ? adf_max_by_winners(grouping, term, &top) : NULL;
  if (rewritten) return rewritten;
  if (!term || grouping->is_total || !(term->is_active || grouping->ties))
    return reduce(grouping, term, false);
  if (!top) top = adf_group_top(grouping, term);
  adf_node *is_nan = ADF_NODE(workspace, not_equal, term, term);
  adf_node *wins = adf_wins_node(workspace, term, top, adf_group_first(grouping, is_nan));
  if (grouping->ties) wins = ADF_NODE(workspace, mul, wins, grouping->ties);
  /* One sum does two jobs: its value is the number of winners, and its derivative is the sum of
   * their terms' derivatives. */
  adf_node *winners = adf_group_sum(grouping, ADF_NODE(workspace, linearized, wins, wins, term));
  adf_node *count = adf_passive_node(workspace, winners);
  if (grouping->ties) grouping->ties = count;
  return ADF_NODE(workspace, linearized, top, adf_share_node(workspace, count), winners);
}

static adf_node *sum_of_copies(adf_grouping *grouping, adf_node *term) {
  if (grouping->copies) term = ADF_NODE(grouping->workspace, mul, grouping->copies, term);
  return adf_group_sum(grouping, term);
}

static ad_real through(adf_folder *folder, adf_node *(*fold)(adf_grouping *, adf_node *),
                       ad_real term) {
  adf_grouping *grouping = (adf_grouping *)folder;
  return adf_real_of_node(grouping->workspace,
                          fold(grouping, adf_node_of_real(grouping->workspace, term)));
}

static ad_real folder_sum(adf_folder *folder, ad_real term) {
  return through(folder, sum_of_copies, term);
}

static ad_real folder_max(adf_folder *folder, ad_real term) {
  return through(folder, group_max, term);
}

void adf_grouping_init(adf_grouping *grouping, adf_workspace *workspace) {
  *grouping = (adf_grouping){.folder = {folder_sum, folder_max}, .workspace = workspace};
}

adf_node *adf_group_reduce(adf_grouping *grouping, const ad_reducer *reducer, adf_node *term) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *result = adf_node_of_real(
      workspace, reducer->detail->fold(&grouping->folder, adf_real_of_node(workspace, term)));
  bool may_be_empty = adf_axes_points(workspace, &grouping->axes) == 0;
  for (int d = grouping->free_count; d < grouping->axes.rank; d++)
    may_be_empty |= grouping->axes.at[d]->count > 0;
  bool is_native = reducer->detail->unit_partials || reducer->detail->selects;
  if (!may_be_empty || is_native) return result;
  adf_node *points = adf_group_sum(grouping, adf_literal_node(workspace, 1));
  adf_node *identity = adf_number_node(workspace, reducer->identity[0]);
  if (points && grouping->is_total) return points->scalar.value > 0 ? result : identity;
  return ADF_NODE(workspace, choose, points, result, identity);
}

void adf_name_ranges(adf_workspace *workspace, int count, const ad_index *ranges, adf_axes *named) {
  if (count < 0 || count > AD_MAX_RANK || (count > 0 && !ranges))
    adf_refuse(workspace, count > AD_MAX_RANK ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
               "it takes an array of 0 to %d ranges, not %d or a null pointer", AD_MAX_RANK, count);
  for (int d = 0; ranges && d < count && workspace->status == AD_OK; d++) {
    const adf_node *range = adf_node_of_range(workspace, ranges[d]);
    if (range && adf_add_axis(workspace, named, range->axis) && named->rank == d)
      adf_refuse(workspace, AD_ERROR_ARGUMENT, "range %d is named twice", d);
  }
}

static void add_unnamed(adf_grouping *grouping, const adf_axes *used, const adf_axes *named) {
  adf_workspace *workspace = grouping->workspace;
  for (int d = 0; d < used->rank; d++) {
    if (adf_find_axis(named, used->at[d]) != ADF_NONE) continue;
    adf_axes bounding = {0};
    if (used->at[d]->count > 0) adf_add_free_axes(workspace, &bounding, used->at[d]);
    for (int n = 0; n < bounding.rank; n++)
      if (adf_find_axis(named, bounding.at[n]) != ADF_NONE)
        adf_refuse(workspace, AD_ERROR_SHAPE,
                   "a range is bound while a ragged range that depends on it is not; name the "
                   "ragged one too, or fold over it first");
    adf_add_axis(workspace, &grouping->axes, used->at[d]);
  }
}

bool adf_group_by_free_ranges(adf_grouping *grouping, adf_workspace *workspace, int term_count,
                              adf_node *const *terms, int count, const ad_index *ranges) {
  adf_grouping_init(grouping, workspace);
  adf_axes named = {0}, used = {0};
  adf_node *fault = NULL;
  adf_name_ranges(workspace, count, ranges, &named);
  for (int k = 0; k < term_count && adf_add_free_axes(workspace, &used, terms[k]); k++)
    fault = adf_either_fault(workspace, fault, terms[k]->fault);
  for (int d = 0; d < named.rank; d++)
    if (named.at[d]->count > 0) adf_add_free_axes(workspace, &used, named.at[d]);
  add_unnamed(grouping, &used, &named);

  grouping->rank = grouping->free_count = grouping->axes.rank;
  for (int d = 0; d < grouping->rank; d++) {
    grouping->indices[d] = grouping->axes.at[d];
    grouping->extents[d] = grouping->axes.at[d]->extent;
  }
  for (int d = 0; d < named.rank; d++) adf_add_axis(workspace, &grouping->axes, named.at[d]);
  adf_check_ranges(workspace, grouping->axes.rank);
  if (workspace->status != AD_OK) return false;

  grouping->is_total = grouping->rank == 0;
  grouping->is_nested = !grouping->is_total;
  if (!grouping->is_total) grouping->anchor = adf_anchor_node(workspace, term_count, terms, NULL);
  /* An outer ad_select may yet mask a nested fold, so its faults wait until it is used. */
  grouping->ignores_faults = !grouping->is_total;
  if (fault && !grouping->is_total) {
    adf_node *worst = reduce(grouping, fault, false);
    grouping->fault = ADF_UNCHECKED_NODE(workspace, max, worst, adf_literal_node(workspace, 0));
  }
  return workspace->status == AD_OK;
}
