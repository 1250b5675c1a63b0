/* Cuts groups into runs, and picks the way to reduce them. */
#include "reducers/arrays/groups.h"

#include "reducers/arrays/serial.h"

/* The group that holds a position. */
static int64_t group_at(const adf_groups *groups, int64_t position) {
  if (!groups->offsets) return position / groups->length;
  int64_t low = 0, high = groups->count;
  while (high - low > 1) {
    int64_t middle = low + (high - low) / 2;
    *(adf_group_start(groups, middle) <= position ? &low : &high) = middle;
  }
  return low;
}

adf_run adf_runs_of(const adf_groups *groups, int64_t size, int64_t window) {
  int64_t position = window * size, group = group_at(groups, position);
  int64_t start = adf_group_start(groups, group);
  return (adf_run){
      .group = group,
      .first = adf_lesser(start + adf_pieces(position - start, size) * size,
                          adf_group_start(groups, group + 1)),
      .size = size,
      .window_end = adf_lesser(position + size, adf_group_start(groups, groups->count))};
}

bool adf_next_run(const adf_groups *groups, adf_run *run) {
  run->first += run->count;
  if (run->first >= run->window_end) return false;
  while (adf_group_start(groups, run->group + 1) <= run->first) run->group++;
  int64_t start = adf_group_start(groups, run->group),
          length = adf_group_length(groups, run->group);
  run->count = adf_lesser(run->size, start + length - run->first);
  run->terms = adf_terms_from(groups->terms, run->first);
  run->is_first = run->first == start;
  run->is_whole = length <= run->size;
  if (!run->is_whole) run->slot = start / run->size + run->first / run->size;
  return true;
}

static void fill_empty_groups(const adf_call *call, const adf_groups *groups, ad_real *results) {
  if (!groups->offsets && groups->length > 0) return;
  int width = call->reducer.width, threads = adf_threads(call->tape, groups->count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int64_t group = 0; group < groups->count; group++)
    if (adf_group_length(groups, group) == 0)
      adf_join_tree(&call->reducer, 0, groups->terms, results + group * width);
}

ad_status adf_reduce_groups(adf_call *call, const adf_groups *groups, ad_real *results) {
  const ad_reducer *reducer = &call->reducer;
  ad_status status = AD_OK;
  bool many = adf_group_start(groups, groups->count) > ADF_FEW_TERMS;
  if (many && (reducer->detail ? adf_reduce_by_rules(call, groups, results, &status)
                               : adf_reduce_by_joins(call, groups, results))) {
    fill_empty_groups(call, groups, results);
    return reducer->detail ? status : adf_first_error(groups->count * reducer->width, results);
  }
  for (int64_t group = 0; group < groups->count; group++) {
    int64_t length = adf_group_length(groups, group);
    adf_terms terms = adf_terms_from(groups->terms, adf_group_start(groups, group));
    if (reducer->detail)
      results[group] = adf_reduce_serially(reducer, length, terms);
    else
      adf_join_tree(reducer, length, terms, results + group * reducer->width);
  }
  return adf_first_error(groups->count * reducer->width, results);
}
