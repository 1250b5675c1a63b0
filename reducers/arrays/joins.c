/* Reduces groups with a user's reducer, on threads. */
#include "reducers/arrays/joins.h"

#include <adfold/loop.h>

#include "reducers/arrays/groups.h"
#include "reducers/arrays/serial.h"

static bool covers_all(adf_mode mode, int64_t count, const ad_real *x) {
  bool covered = true;
  int threads = adf_threads(mode.tape, count / ADF_GRAIN);
#pragma omp parallel for num_threads(threads) if (threads > 1) reduction(&& : covered)
  for (int64_t k = 0; k < count; k++) covered = covered && adf_mode_covers(mode, x[k].id);
  return covered;
}

bool adf_join_mode(const adf_call *call, adf_mode *mode) {
  int width = call->reducer.width;
  *mode = (adf_mode){0, call->tape};
  if (call->is_directed)
    return !call->tape->trace && !adf_has_node(call->count * width, (adf_terms){call->x, NULL, 1});
  if (!adf_call_mode(call, mode) || !covers_all(*mode, call->count * width, call->x)) return false;
  ad_real joined[AD_MAX_WIDTH];
  adf_join_tree(&call->reducer, 2, (adf_terms){call->x, NULL, width}, joined);
  for (int k = 0; k < width; k++)
    if (!adf_mode_covers(*mode, joined[k].id)) return false;
  return true;
}

typedef struct {
  void (*task)(int64_t number, void *data);
  void *data;
} tasks;

static void run_point(const ad_point *point, void *data) {
  const tasks *t = data;
  t->task(point->index[0], t->data);
}

ad_status adf_run_joins(adf_mode mode, int64_t count, void (*task)(int64_t number, void *data),
                        void *data) {
  tasks t = {task, data};
  if (count > 1) return ad_parallel_for(mode.tape, ad_box_1d(0, count), run_point, &t);
  if (count == 1) task(0, data);
  return AD_OK;
}

typedef struct {
  const ad_reducer *reducer;
  const adf_groups *groups;
  ad_real *slots, *results;
} job;

static void join_window(int64_t window, void *data) {
  const job *j = data;
  int width = j->reducer->width;
  for (adf_run run = adf_runs_of(j->groups, ADF_JOIN_RUN, window); adf_next_run(j->groups, &run);)
    adf_join_tree(j->reducer, run.count, run.terms,
                  run.is_whole ? j->results + run.group * width : j->slots + run.slot * width);
}

static void join_slots(int64_t window, void *data) {
  const job *j = data;
  int width = j->reducer->width;
  for (adf_run run = adf_runs_of(j->groups, ADF_JOIN_RUN, window); adf_next_run(j->groups, &run);)
    if (run.is_first && !run.is_whole)
      adf_join_tree(j->reducer, adf_pieces(adf_group_length(j->groups, run.group), ADF_JOIN_RUN),
                    (adf_terms){j->slots + run.slot * width, NULL, width},
                    j->results + run.group * width);
}

bool adf_reduce_by_joins(adf_call *call, const adf_groups *groups, ad_real *results) {
  int64_t windows = adf_pieces(adf_group_start(groups, groups->count), ADF_JOIN_RUN);
  adf_mode mode;
  if (windows < ADF_FEW_JOIN_TASKS || !adf_join_mode(call, &mode)) return false;
  job j = {&call->reducer, groups, NULL, results};
  j.slots = adf_call_take(call, 2 * windows * call->reducer.width, sizeof *j.slots);
  return j.slots && adf_run_joins(mode, windows, join_window, &j) == AD_OK &&
         adf_run_joins(mode, groups->count == 1 ? 1 : windows, join_slots, &j) == AD_OK;
}
