/* A scatter with a reducer other than a sum. Each element's old value is one more term of its
 * group, and one point of the group assigns the result. */
#include <string.h>

#include "kernel/graph/indices.h"
#include "kernel/requests/extremes.h"
#include "kernel/requests/listing.h"

static adf_node *is_at(adf_workspace *workspace, adf_node *axis, int counter) {
  return ADF_NODE(workspace, equal, axis, adf_number_node(workspace, counter));
}

/* A masked point's faults do not count, whichever pass computes its term. */
static adf_node *masked_term(adf_workspace *workspace, const adf_store_item *item) {
  if (!item->mask) return item->term;
  return ADF_NODE(workspace, choose, item->mask, item->term, adf_literal_node(workspace, 0));
}

static adf_node *mask_or_true(adf_workspace *workspace, adf_node *mask) {
  return mask ? mask : adf_literal_node(workspace, 1);
}

/* Merges several stores into one, along an added axis that selects among them, so that all their
 * terms share a tie evenly. */
static adf_node *group_by_element(adf_grouping *grouping, int count, adf_store_item *const *items) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *term = masked_term(workspace, items[0]);
  adf_node *which = count > 1 ? adf_axis_node(workspace, count) : NULL;
  grouping->axes = items[0]->axes;
  grouping->mask = items[0]->mask;
  grouping->rank = items[0]->rank;
  memcpy(grouping->extents, items[0]->place->data->shape.extents, sizeof(int64_t[AD_MAX_RANK]));
  memcpy(grouping->indices, items[0]->place->operands, sizeof(adf_node *[AD_MAX_RANK]));
  if (which) adf_add_axis(workspace, &grouping->axes, which);
  for (int k = 1; k < count; k++) {
    adf_node *chosen = is_at(workspace, which, k);
    term = ADF_NODE(workspace, choose, chosen, masked_term(workspace, items[k]), term);
    if (grouping->mask || items[k]->mask)
      grouping->mask = ADF_NODE(workspace, choose, chosen, mask_or_true(workspace, items[k]->mask),
                                mask_or_true(workspace, grouping->mask));
    for (int d = 0; d < grouping->rank; d++)
      grouping->indices[d] =
          ADF_NODE(workspace, choose, chosen, items[k]->place->operands[d], grouping->indices[d]);
  }
  return term;
}

/* In a logsumexp or a norm, the infinite terms tie, and share the derivative. An infinite old value
 * is the result of some number of those from earlier stores, so it is weighted by that number. A
 * norm's derivative is the sum of theirs over the square root of their number, so the old value's
 * is divided by that root first. Returns the new number of infinite terms. */
static adf_node *repeat_infinities(adf_grouping *grouping, bool is_norm, adf_node **term) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *one = adf_literal_node(workspace, 1), *copies = grouping->copies = grouping->ties;
  adf_node *is_infinite =
      ADF_NODE(workspace, equal, is_norm ? ADF_NODE(workspace, abs, *term) : *term,
               adf_literal_node(workspace, HUGE_VAL));
  adf_node *count = adf_group_sum(grouping, ADF_NODE(workspace, mul, is_infinite, copies));
  grouping->ties = NULL;
  if (is_norm)
    *term = ADF_NODE(workspace, linearized, *term,
                     ADF_NODE(workspace, div, one, ADF_NODE(workspace, sqrt, copies)), *term);
  return ADF_NODE(workspace, max, count, one);
}

static void scatter_by_folds(adf_grouping *grouping, const ad_reducer *reducer, adf_node *term,
                             adf_node *array, adf_node *ties) {
  adf_workspace *workspace = grouping->workspace;
  adf_node *first = adf_group_first(grouping, NULL);
  adf_node *old = adf_read_node(workspace, array, grouping->indices, NULL);
  adf_node *old_ties = ties ? adf_read_node(workspace, ties, grouping->indices, NULL) : NULL;
  adf_request request = {.axes = grouping->axes, .write_count = ties ? 2 : 1, .mask = first};

  adf_node *is_new = adf_axis_node(workspace, 2);
  if (!adf_add_axis(workspace, &grouping->axes, is_new)) return;
  grouping->free_count = grouping->axes.rank; /* no group that is read is empty */
  grouping->mask =
      ADF_NODE(workspace, logical_or, adf_both_masks(workspace, is_new, grouping->mask), first);
  if (ties)
    grouping->ties = ADF_NODE(workspace, choose, is_new, adf_literal_node(workspace, 1), old_ties);
  term = ADF_NODE(workspace, choose, is_new, term, old);
  adf_node *infinities = ties && !reducer->detail->selects
                             ? repeat_infinities(grouping, reducer->join == AD_NORM2->join, &term)
                             : NULL;
  adf_node *joined = adf_group_reduce(grouping, reducer, term);
  adf_node *new_ties = infinities ? infinities : grouping->ties;
  request.writes = (adf_write[]){{.code = ADF_ASSIGN, .value = joined, .place = old},
                                 {.code = ADF_ASSIGN, .value = new_ties, .place = old_ties}};
  adf_run(workspace, &request);
}

void adf_scatter(adf_workspace *workspace, int count, adf_store_item *const *items, adf_node *array,
                 adf_node *ties) {
  const ad_reducer *reducer = &items[0]->reducer;
  adf_grouping grouping;
  adf_grouping_init(&grouping, workspace);
  adf_node *term = group_by_element(&grouping, count, items);
  if (workspace->status != AD_OK) return;
  const bool needs_join = adf_has_directed(workspace->tape); /* there, a direction breaks ties */
  if (!needs_join && count == 1 && !ties && adf_is_extreme_into_one(items[0]))
    adf_store_extreme(workspace, items[0], array);
  else if (!needs_join && reducer->detail && reducer->detail->fold)
    scatter_by_folds(&grouping, reducer, term, array, ties);
  else
    adf_join_listed(&grouping, adf_slots_of(workspace, &grouping.axes), reducer, &term, &array);
}
