/* Reduces an array with a user's hand-written adjoint. One entry keeps the numbers at every fork of
 * the pairwise tree, and the sweep walks down it. */
#include <string.h>

#include "reducers/arrays/joins.h"
#include "reducers/arrays/linear.h"

/* A fork's numbers are kept under the last element of its left branch. */
typedef struct {
  ad_tape *tape;
  ad_reducer reducer;
  int64_t count;
  const ad_real *x; /* while recording */
  double *adjoints; /* while sweeping: by element */
  double numbers[]; /* the elements', and then the forks' */
} tree;

static double *numbers_of(tree *t, int64_t first, int64_t count) {
  int64_t place = count == 1 ? first : t->count + first + adf_left_branch(count) - 1;
  return t->numbers + place * t->reducer.width;
}

/* False if the join took a derivative from its data, which the adjoint would not know of. */
static bool join_fork(tree *t, int64_t first, int64_t count) {
  int64_t half = adf_left_branch(count);
  const double *from_left = numbers_of(t, first, half),
               *from_right = numbers_of(t, first + half, count - half);
  ad_real left[AD_MAX_WIDTH], right[AD_MAX_WIDTH], joined[AD_MAX_WIDTH];
  int filled = 0;
  do { /* a width is at least 1, which gcc cannot know */
    left[filled] = ad_constant(from_left[filled]);
    right[filled] = ad_constant(from_right[filled]);
  } while (++filled < t->reducer.width);
  t->reducer.join(left, right, joined, t->reducer.data);
  double *to = numbers_of(t, first, count);
  for (int k = 0; k < t->reducer.width; k++) {
    if (joined[k].id != 0) return false;
    to[k] = joined[k].value;
  }
  return true;
}

/* Joins a branch, whose parts of up to `done` elements are joined already. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
static bool ascend(tree *t, int64_t first, int64_t count, int64_t done) {
  if (count <= done) return true;
  int64_t half = adf_left_branch(count);
  return ascend(t, first, half, done) && ascend(t, first + half, count - half, done) &&
         join_fork(t, first, count);
}

/* Splits the adjoint that is kept under a branch's first element, down to parts of `least`. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
static void descend(tree *t, int64_t first, int64_t count, int64_t least) {
  if (count <= least) return;
  int64_t half = adf_left_branch(count), width = t->reducer.width;
  double *left = t->adjoints + first * width, *right = left + half * width, whole[AD_MAX_WIDTH];
  bool moves = false;
  for (int k = 0; k < width; k++) {
    whole[k] = left[k];
    moves = moves || whole[k] != 0;
    left[k] = right[k] = 0;
  }
  if (moves)
    t->reducer.adjoint(numbers_of(t, first, half), numbers_of(t, first + half, count - half), whole,
                       left, right, t->reducer.data);
  descend(t, first, half, least);
  descend(t, first + half, count - half, least);
}

static bool ascend_run(int64_t run, void *data) {
  tree *t = data;
  int64_t first = run * ADF_JOIN_RUN, count = adf_lesser(ADF_JOIN_RUN, t->count - first),
          width = t->reducer.width;
  for (int64_t k = first * width; k < (first + count) * width; k++) t->numbers[k] = t->x[k].value;
  return ascend(t, first, count, 1);
}

static bool descend_run(int64_t run, void *data) {
  tree *t = data;
  descend(t, run * ADF_JOIN_RUN, adf_lesser(ADF_JOIN_RUN, t->count - run * ADF_JOIN_RUN), 1);
  return true;
}

static bool for_each_run(tree *t, bool (*task)(int64_t, void *)) {
  int64_t runs = adf_pieces(t->count, ADF_JOIN_RUN);
  return adf_run_tasks(adf_threads(t->tape, runs / ADF_FEW_JOIN_TASKS), runs, task, t);
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  tree *t = data;
  size_t element = (size_t)t->reducer.width * sizeof(double);
  t->adjoints = adf_take(&t->tape->pool, (size_t)t->count, element);
  if (!t->adjoints) return AD_ERROR_MEMORY;
  memcpy(t->adjoints, adf_output_adjoints(sweep), element);
  descend(t, 0, t->count, ADF_JOIN_RUN);
  for_each_run(t, descend_run);
  ad_sweep_add_input_adjoints(sweep, t->adjoints);
  adf_give(&t->tape->pool, t->adjoints);
  return AD_OK;
}

static const adf_linear_rules rules = {reverse,
                                       {adf_push_by_callback, adf_pull_by_callback, NULL, false}};

bool adf_reduce_with_adjoint(adf_call *call, ad_real *result) {
  adf_mode mode;
  if (call->count < 2 || !call->tape || call->tape->stands_in_for_duals ||
      !adf_join_mode(call, &mode))
    return false;
  int64_t width = call->reducer.width, values = call->count * width;
  adf_entry *entry = NULL;
  if (adf_linear_entry(call, &rules, sizeof(tree) + 2 * (size_t)values * sizeof(double), values,
                       &entry) != AD_OK)
    return false;
  tree *t = entry->data;
  *t = (tree){call->tape, call->reducer, call->count, call->x, NULL};
  if (!for_each_run(t, ascend_run) || !ascend(t, 0, t->count, ADF_JOIN_RUN)) return false;
  ad_status status = adf_linear_commit(entry, call->x, NULL, width);
  for (int64_t k = 0; k < width; k++)
    result[k] = adf_linear_output(entry, status, k, numbers_of(t, 0, t->count)[k]);
  return true;
}
