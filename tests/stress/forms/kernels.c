/* The forms that run kernels. They ignore every status that the results carry. */
#include "stress/forms/forms.h"

static ad_array packed(const job *j, ad_tape *tape, const ad_real *x) {
  return ad_array_pack(tape, ad_shape(j->n), x);
}

static ad_real fold(job *j, ad_tape *tape, const ad_real *x) {
  ad_index i = ad_range(tape, 0, j->n);
  return ad_fold(reducer_of(j), term_of(j, ad_at(packed(j, tape, x), i)), i);
}

static ad_real ragged_rows(job *j, ad_tape *tape, const ad_real *x) {
  ad_array offsets = ad_array_int64(tape, ad_shape(4), (int64_t[]){0, 1, j->n / 3, j->n});
  ad_index row = ad_range(tape, 0, 3);
  ad_index k = ad_between(tape, ad_lookup(offsets, row), ad_lookup(offsets, ad_shift(row, 1)));
  ad_real by_row = ad_fold(reducer_of(j), term_of(j, ad_at(packed(j, tape, x), k)), k);
  ad_real total = ad_fold(reducer_of(j), by_row, row);
  ad_array_release(offsets);
  return total;
}

static ad_real scatter(job *j, ad_tape *tape, const ad_real *x) {
  ad_array bins = ad_array_int64(tape, ad_shape(j->n), j->bins);
  ad_array totals = ad_array_filled(tape, ad_shape(GROUPS), *reducer_of(j)->identity);
  ad_index i = ad_range(tape, 0, j->n), bin = ad_range(tape, 0, GROUPS);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store_with(kernel, reducer_of(j), term_of(j, ad_at(packed(j, tape, x), i)), totals,
                ad_lookup(bins, i));
  ad_kernel_run(kernel);
  ad_array_release(bins);
  ad_real total = ad_constant(0);
  succeeds(j, ad_array_unpack(ad_fold_array(reducer_of(j), ad_at(totals, bin), bin), &total));
  return total;
}

static double square(const double *x, void *data) {
  (void)data;
  return *x * *x;
}

static void twice(const double *x, double value, double *partials, void *data) {
  (void)value, (void)data;
  *partials = 2 * *x;
}

static ad_real primitive(job *j, ad_tape *tape, const ad_real *x) {
  static const ad_primitive squaring = {sizeof squaring, "square", 1, square, twice, NULL, NULL};
  ad_index i = ad_range(tape, 0, j->n - 1);
  ad_real element = ad_at(packed(j, tape, x), i);
  return ad_add(ad_fold(AD_SUM, ad_primitive_call(&squaring, &element), i),
                ad_primitive_call(&squaring, x + j->n - 1));
}

/* Squares an array in place, in reverse order, and takes its largest element in the same kernel. */
static ad_real stores(job *j, ad_tape *tape, const ad_real *x) {
  ad_array u = packed(j, tape, x), old = ad_array_copy(u);
  ad_array reversal = ad_array_int32(tape, ad_shape(j->n), j->reversal);
  ad_index i = ad_range(tape, 0, j->n);
  ad_real largest, element = ad_at(u, i);
  ad_kernel kernel = ad_kernel_begin(tape);
  ad_store(kernel, ad_mul(element, ad_at(old, i)), u, ad_lookup(reversal, i));
  ad_kernel_fold_loc(kernel, AD_MAX, 1, &element, &largest, NULL, i);
  ad_kernel_run(kernel);
  ad_array_release(reversal);
  ad_real next =
      ad_select(ad_less(ad_index_value(i), (double)j->n - 1), ad_at(u, ad_shift(i, 1)), 0);
  return ad_add(ad_fold(AD_SUM, next, i), ad_square(largest));
}

static void add_square(const ad_real *previous, ad_real *next, void *element) {
  *next = ad_add(*previous, ad_square(*(const ad_real *)element));
}

static ad_real recurrence(job *j, ad_tape *tape, const ad_real *x) {
  int64_t levels = j->n / GROUPS;
  ad_index level = ad_range(tape, 0, levels), column = ad_range(tape, 0, GROUPS);
  ad_real element = ad_at(ad_array_pack(tape, ad_shape(levels, GROUPS), x), level, column), sums;
  ad_recur(level, AD_DIRECTION_UP, 1, &(ad_real){0}, add_square, &sums, &element);
  return ad_fold(AD_SUM, ad_at(ad_map(sums, level, column), levels - 1, column), column);
}

/* Reads the array as a constant in several ways, which all cancel. */
static ad_real plain(job *j, ad_tape *tape, const ad_real *x) {
  ad_array u = packed(j, tape, x), detached = ad_array_detach(u);
  int64_t where = 0, bins = 0;
  succeeds(j, ad_plain_loc_float64(tape, AD_MAX, j->n, j->numbers, NULL, &where));
  succeeds(j, ad_plain_reduce_int64(tape, AD_MAX, j->n, j->bins, NULL, &bins));
  ad_index i = ad_range(tape, 0, j->n);
  ad_real zero = ad_add(ad_sub(ad_at(detached, where), ad_stop_derivative(ad_at(u, j->n - 1))),
                        (double)(bins - (GROUPS - 1)));
  ad_array_release(detached);
  return ad_add(ad_fold(AD_SUM, ad_square(ad_at(u, i)), i), zero);
}

/* Takes the squares of one group into the cost, and turns the state on to the next. */
static ad_status turn(ad_step *step, void *data) {
  const job *j = data;
  ad_array *u = step->state[0].arrays;
  ad_index i = ad_range(step->tape, 0, j->n), k = ad_range(step->tape, 0, j->n / 2);
  step->cost = ad_fold(AD_SUM, ad_mul(ad_at(*u, k), ad_at(*u, k)), k);
  *u = ad_map(ad_at(*u, ad_wrap(ad_shift(i, j->n / 2), j->n)), i);
  step->done = step->number == 1;
  return AD_OK;
}

static ad_real checkpointed(job *j, ad_tape *tape, const ad_real *x) {
  ad_array u = packed(j, tape, x);
  ad_buffer state = ad_buffer_arrays(1, &u);
  ad_time_loop steps = {.size = sizeof steps,
                        .step = turn,
                        .budget = 1 << 26,
                        .state_count = 1,
                        .state = &state,
                        .destroy = take_back};
  ad_real cost;
  ad_checkpoint_loop(tape, &steps, &cost, NULL, lend(j));
  return cost;
}

const form kernel_forms[] = {{"Fold", fold, true, false},
                             {"RaggedRows", ragged_rows, true, false},
                             {"Scatter", scatter, true, false},
                             {"Stores", stores, false, false},
                             {"Recurrence", recurrence, false, false},
                             {"Plain", plain, false, false},
                             {"CheckpointedKernels", checkpointed, false, false},
                             {"Primitive", primitive, false, false},
                             {0}};
