/* Forms whose programs are very deep or very wide. The job's `size` says how much. */
#include <stdio.h>
#include <stdlib.h>

#include "stress/forms/forms.h"

typedef struct {
  ad_array x;
  ad_index i;
  ad_real square;
} start;

static start start_of(const job *j, ad_tape *tape, const ad_real *x) {
  start s = {.x = ad_array_pack(tape, ad_shape(j->n), x), .i = ad_range(tape, 0, j->n)};
  s.square = ad_square(ad_at(s.x, s.i));
  return s;
}

static ad_real mean(const job *j, ad_real total) { return ad_div(total, (double)j->size); }

static ad_real statements(job *j, ad_tape *tape, const ad_real *x) {
  (void)tape;
  ad_real total = ad_constant(0);
  for (int64_t k = 0; k < j->size; k++) total = ad_add(total, ad_square(x[k % j->n]));
  return mean(j, ad_mul(total, (double)j->n));
}

static ad_real numbers(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  for (int64_t k = 1; k <= j->size / 4; k++)
    s.square = ad_div(ad_mul(s.square, (double)k), (double)k);
  return ad_fold(AD_SUM, s.square, s.i);
}

/* Each pair of nodes doubles the number of paths. */
static ad_real diamonds(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  for (int64_t k = 0; k < j->size / 3; k++) s.square = ad_mul(0.5, ad_add(s.square, s.square));
  return ad_fold(AD_SUM, s.square, s.i);
}

static ad_real indices(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  ad_index at = s.i;
  for (int64_t k = 0; k < j->size / 5; k++)
    at = ad_wrap(ad_index_sub(ad_index_add(at, ad_index_max(at, at)), at), j->n);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, ad_square(ad_at(s.x, at)), s.x, at);
  ad_kernel_run(kernel);
  return ad_fold(AD_SUM, ad_at(s.x, s.i), s.i);
}

static ad_real lookups(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  ad_array reversal = ad_array_int32(tape, ad_shape(j->n), j->reversal);
  ad_index at = s.i;
  for (int64_t k = 0; k < j->size; k++) at = ad_lookup(reversal, at);
  ad_real total = ad_fold(AD_SUM, ad_square(ad_at(s.x, at)), s.i);
  ad_array_release(reversal);
  return total;
}

/* Each arm that is not taken reads out of range. */
static ad_real selections(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  ad_real place = ad_index_value(s.i);
  for (int64_t k = 1; k <= j->size / 14; k++)
    s.square = ad_select(ad_less(place, (double)-k), ad_at(s.x, ad_shift(s.i, k)), s.square);
  return ad_fold(AD_SUM, s.square, s.i);
}

static ad_real wide_stencil(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  int64_t width = j->size / 4;
  ad_index k = ad_range(tape, 0, width + j->n);
  ad_array repeated = ad_map(ad_square(ad_at(s.x, ad_wrap(k, j->n))), k);
  ad_real total = ad_constant(0);
  for (int64_t m = 0; m < width; m++) total = ad_add(total, ad_at(repeated, ad_shift(s.i, m)));
  return ad_div(ad_fold(AD_SUM, total, s.i), (double)width);
}

static ad_real parameters(job *j, ad_tape *tape, const ad_real *x) {
  ad_index i = ad_range(tape, 0, j->n);
  int64_t count = j->size / 2 / j->n * j->n;
  ad_real total = ad_mul(0, ad_index_value(i));
  for (int64_t k = 0; k < count; k++) total = ad_add(total, ad_watch(ad_square(x[k % j->n])));
  return ad_div(ad_fold(AD_SUM, total, i), (double)count);
}

static ad_real arrays(job *j, ad_tape *tape, const ad_real *x) {
  ad_index i = ad_range(tape, 0, j->n);
  int64_t count = j->size / 8;
  ad_real total = ad_constant(0);
  for (int64_t k = 0; k < count; k++)
    total = ad_add(total, ad_square(ad_at(ad_array_pack(tape, ad_shape(j->n), x), i)));
  return ad_div(ad_fold(AD_SUM, total, i), (double)count);
}

/* No range is released. */
static ad_real ranges(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  for (int64_t k = 0; k < j->size / 16; k++) {
    ad_index i = ad_range(tape, 0, j->n);
    s.x = ad_map(ad_at(s.x, i), i);
  }
  return ad_fold(AD_SUM, ad_square(ad_at(s.x, s.i)), s.i);
}

static ad_real nested_folds(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  ad_index pair = ad_range(tape, 0, 2);
  for (int64_t k = 0; k < j->size / 16; k++)
    s.square = ad_fold(AD_SUM, ad_mul(s.square, ad_index_value(pair)), pair);
  return ad_fold(AD_SUM, s.square, s.i);
}

static ad_real kept_states(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  int64_t count = j->size / 8;
  ad_array *states = calloc((size_t)count, sizeof *states);
  for (int64_t k = 0; k < count; k++) states[k] = ad_array_detach(s.x);
  for (int64_t k = 0; k < count; k++) succeeds(j, ad_array_release(states[k]));
  free(states);
  return ad_fold(AD_SUM, s.square, s.i);
}

static ad_real labels(job *j, ad_tape *tape, const ad_real *x) {
  for (int64_t k = 0; k < j->size / 8; k++) {
    char label[32];
    snprintf(label, sizeof label, "step %lld", (long long)k);
    succeeds(j, ad_label_begin(tape, label));
    succeeds(j, ad_label_end(tape));
  }
  start s = start_of(j, tape, x);
  return ad_fold(AD_SUM, s.square, s.i);
}

/* One kernel, with as many stores and folds as it may hold at the full size. */
static ad_real stores(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  int64_t count = j->size / 1024;
  ad_array rows = ad_array_filled(tape, ad_shape(count, j->n), 0);
  ad_index row = ad_range(tape, 0, count);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_real *totals = calloc(2 * (size_t)count, sizeof *totals);
  for (int64_t k = 0; k < count; k++) {
    s.square = ad_mul(0.5, ad_add(s.square, s.square));
    ad_store(kernel, s.square, rows, k, s.i);
    ad_store(kernel, s.square, ad_array_filled(tape, ad_shape(j->n), 0), s.i);
    ad_kernel_fold(kernel, AD_SUM, s.square, &totals[2 * k]);
    ad_kernel_fold(kernel, AD_MAX, ad_sub(s.square, s.square), &totals[2 * k + 1]);
  }
  ad_kernel_run(kernel);
  ad_real total = ad_add(ad_reduce(AD_SUM, 2 * count, totals),
                         ad_fold(AD_SUM, ad_at(rows, row, s.i), row, s.i));
  free(totals);
  return ad_div(total, 2.0 * (double)count);
}

static ad_real reduced_nodes(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  int64_t count = j->size / 16;
  ad_real *nodes = calloc((size_t)count, sizeof *nodes);
  for (int64_t k = 0; k < count; k++) nodes[k] = s.square = ad_neg(ad_neg(s.square));
  ad_real largest = ad_reduce(AD_MAX, count, nodes);
  free(nodes);
  return ad_fold(AD_SUM, largest, s.i);
}

static void long_step(const ad_real *previous, ad_real *next, void *data) {
  *next = *previous;
  for (int64_t k = 0; k < ((const job *)data)->size; k++) *next = ad_neg(*next);
}

static ad_real recurrence(job *j, ad_tape *tape, const ad_real *x) {
  start s = start_of(j, tape, x);
  ad_index level = ad_range(tape, 0, 2);
  ad_real carried;
  ad_recur(level, AD_DIRECTION_UP, 1, &s.square, long_step, &carried, j);
  return ad_mul(0.5, ad_fold(AD_SUM, carried, level, s.i));
}

const form large_forms[] = {{"Statements", statements, false, true},
                            {"Numbers", numbers, false, false},
                            {"Diamonds", diamonds, false, false},
                            {"Indices", indices, false, false},
                            {"Lookups", lookups, false, false},
                            {"Selections", selections, false, false},
                            {"WideStencil", wide_stencil, false, false},
                            {"Parameters", parameters, false, false},
                            {"Arrays", arrays, false, false},
                            {"Ranges", ranges, false, false},
                            {"NestedFolds", nested_folds, false, false},
                            {"KeptStates", kept_states, false, false},
                            {"Labels", labels, false, false},
                            {"Stores", stores, false, false},
                            {"ReducedNodes", reduced_nodes, false, false},
                            {"Recurrence", recurrence, false, false},
                            {0}};
