/* Each limit of docs/limits.md, as a call of a given size. Those that only hundreds of gigabytes
 * would reach are approached from inside the tape. */
#include "stress/limits.h"

#include <stdlib.h>
#include <string.h>

#include "tape/lane.h"

enum { ROOM = 300 };
#define TWO_TO(power) (INT64_C(1) << (power))

/* The status of a sweep of y, whose derivative by x must be as given. */
static ad_status sweep(ad_tape *tape, ad_real y, ad_real x, double derivative) {
  ad_status status = ad_backward(tape, y);
  return status == AD_OK && ad_adjoint(tape, x) != derivative ? AD_ERROR_CHECK : status;
}

static ad_real *copies(ad_real x) {
  static ad_real all[ROOM];
  for (int k = 0; k < ROOM; k++) all[k] = x;
  return all;
}

static double sum_of(const double *x, void *count) {
  double sum = 0;
  for (int k = 0; k < *(int64_t *)count; k++) sum += x[k];
  return sum;
}

static void ones(const double *x, double value, double *partials, void *count) {
  (void)x, (void)value;
  for (int k = 0; k < *(int64_t *)count; k++) partials[k] = 1;
}

static ad_status operands(ad_tape *tape, int64_t count) {
  ad_primitive sum = {sizeof sum, "sum", (int)count, sum_of, ones, &count, NULL};
  ad_real x = ad_input(tape, 1);
  return sweep(tape, ad_primitive_call(&sum, copies(x)), x, (double)count);
}

static ad_real give(const ad_point *point, void *x) {
  (void)point;
  return *(ad_real *)x;
}

static ad_status box_rank(ad_tape *tape, int64_t rank) {
  ad_real x = ad_input(tape, 1);
  ad_box box = ad_box_nd((int)rank, (int64_t[8]){0}, (int64_t[8]){2, 2, 2, 2, 2, 2, 2});
  return sweep(tape, ad_parallel_reduce(tape, AD_SUM, box, give, &x), x, 64);
}

static ad_status array_rank(ad_tape *tape, int64_t rank) {
  ad_shape shape = ad_shape(2, 2, 2, 2, 2, 2);
  shape.rank = (int)rank;
  return ad_array_status(ad_array_filled(tape, shape, 0));
}

static ad_status ranges(ad_tape *tape, int64_t count) {
  ad_index all[8];
  for (int k = 0; k < count; k++) all[k] = ad_range(tape, 0, 2);
  ad_real x = ad_input(tape, 1);
  return sweep(tape, ad_fold_n(AD_SUM, x, (int)count, all), x, 64);
}

static void add_each(const ad_real *left, const ad_real *right, ad_real *result, void *width) {
  for (int k = 0; k < *(int64_t *)width; k++) result[k] = ad_add(left[k], right[k]);
}

static ad_reducer wide_sum(int64_t *width) {
  static const double zeros[ROOM];
  return (ad_reducer){.size = sizeof(ad_reducer),
                      .width = (int)*width,
                      .identity = zeros,
                      .join = add_each,
                      .data = width};
}

static ad_status reducer_width(ad_tape *tape, int64_t width) {
  ad_reducer sum = wide_sum(&width);
  ad_real x = ad_input(tape, 1), y[ROOM];
  ad_status status = ad_fold_wide(&sum, copies(x), y, ad_range(tape, 0, 5));
  return status != AD_OK ? status : sweep(tape, y[width - 1], x, 5);
}

static ad_status location_width(ad_tape *tape, int64_t width) {
  ad_real x = ad_input(tape, 1), y[ROOM];
  ad_status status = ad_fold_loc(AD_MAX, (int)width, copies(x), y, NULL, ad_range(tape, 0, 5));
  return status != AD_OK ? status : sweep(tape, y[width - 1], x, 1);
}

static void twice_each(const ad_real *previous, ad_real *next, void *width) {
  add_each(previous, previous, next, width);
}

static ad_status recurrence_width(ad_tape *tape, int64_t width) {
  ad_real x = ad_input(tape, 1), y[ROOM];
  ad_index i = ad_range(tape, 0, 2);
  ad_status status = ad_recur(i, AD_DIRECTION_UP, (int)width, copies(x), twice_each, y, &width);
  return status != AD_OK ? status : sweep(tape, ad_fold(AD_SUM, y[width - 1], i), x, 6);
}

typedef struct {
  ad_real x;
  int64_t count;
} filler;

static void fill(const ad_point *point, ad_real *terms, void *data) {
  (void)point;
  for (int k = 0; k < ((filler *)data)->count; k++) terms[k] = ((filler *)data)->x;
}

/* The first reductions are `width` wide, and the rest have one term each. */
static ad_status reduce_many(ad_tape *tape, int64_t terms, int64_t width) {
  ad_reducer wide = wide_sum(&width);
  ad_reduction all[ROOM];
  ad_real y[ROOM];
  int count = 0;
  for (int64_t k = 0; k < terms; k += all[count++].reducer->width)
    all[count] = ad_into(k + width <= terms ? &wide : AD_SUM, y + k);
  filler f = {ad_input(tape, 1), terms};
  ad_status status = ad_parallel_reduce_many(tape, count, all, ad_box_1d(0, 3), fill, &f);
  return status != AD_OK ? status : sweep(tape, y[terms - 1], f.x, 3);
}

static ad_status reductions(ad_tape *tape, int64_t count) { return reduce_many(tape, count, 1); }

static ad_status terms(ad_tape *tape, int64_t count) { return reduce_many(tape, count, 64); }

static ad_status folds(ad_tape *tape, int64_t count) {
  ad_real x = ad_input(tape, 1), y, term = ad_mul(x, ad_index_value(ad_range(tape, 0, 3)));
  ad_kernel kernel = ad_kernel_begin(tape);
  for (int64_t k = 0; k < count; k++) ad_kernel_fold(kernel, AD_SUM, term, &y);
  ad_kernel_run(kernel);
  return sweep(tape, y, x, 3);
}

static ad_status scanned_nodes(ad_tape *tape, int64_t count) {
  ad_real y[ROOM];
  return ad_scan_inclusive(AD_NORM2, count, copies(ad_index_value(ad_range(tape, 0, 2))), y);
}

static ad_status largest_index(ad_tape *tape, int64_t end) {
  ad_real x = ad_input(tape, 1);
  ad_index i = ad_range(tape, end - 1, end);
  return sweep(tape, ad_fold(AD_SUM, ad_mul(x, ad_index_value(i)), i), x, (double)(end - 1));
}

/* For sizes that are allowed, and that no tape has the memory for. */
static ad_status unless_too_big(ad_status status) {
  return status == AD_ERROR_MEMORY ? AD_OK : status;
}

static ad_status elements(ad_tape *tape, int64_t count) {
  return unless_too_big(ad_array_status(ad_array_filled(tape, ad_shape(count), 0)));
}

static ad_status stop(ad_step *step, void *data) {
  (void)data;
  step->done = true;
  return AD_OK;
}

static ad_status buffers(ad_tape *tape, int64_t count) {
  ad_buffer bytes = ad_buffer_bytes(count, "");
  ad_time_loop loop = {
      .size = sizeof loop, .step = stop, .budget = 1 << 20, .state_count = 1, .state = &bytes};
  return unless_too_big(ad_checkpoint_loop(tape, &loop, NULL, NULL, NULL));
}

static ad_status label_bytes(ad_tape *tape, int64_t count) {
  char text[2 * AD_MAX_LABEL_BYTES] = "";
  memset(text, 'x', (size_t)count);
  return ad_label_begin(tape, text);
}

static ad_status lanes(ad_tape *tape, int64_t count) {
  for (adf_lane *lane; tape->lane_count < count - 1; lane->role = ADF_TILE_LANE)
    if (adf_lane_add(tape, &lane) != AD_OK) return AD_ERROR_CHECK;
  ad_real x = ad_input(tape, 3), y = ad_input(tape, 5);
  return sweep(tape, ad_mul(x, y), x, 5);
}

static ad_status pass_on(ad_sweep *sweep, void *data) {
  (void)data;
  ad_sweep_add_input_adjoint(sweep, 0, ad_sweep_output_adjoint(sweep, 0));
  return AD_OK;
}

static ad_status levels(ad_tape *tape, int64_t count) {
  ad_external same = {.size = sizeof same, .name = "same", .reverse = pass_on};
  ad_real x = ad_input(tape, 3), y = ad_mul(x, ad_input(tape, 5));
  tape->top_level = (uint32_t)(count - 1);
  ad_external_call(&same, 1, &y, 1, &(double){15}, &y, NULL);
  return unless_too_big(sweep(tape, y, x, 5));
}

/* The ids cost no memory, but a sweep would need their adjoints. */
static ad_status variables(ad_tape *tape, int64_t count) {
  uint64_t first, skipped = (uint64_t)count - 2 * ADF_BLOCK_IDS;
  if (adf_blocks_reserve(tape, 0, &skipped, &first) != AD_OK) return AD_ERROR_CHECK;
  ad_real y = ad_mul(ad_input(tape, 3), ad_input(tape, 5));
  return ad_value(y) == 15 ? unless_too_big(ad_backward(tape, y)) : AD_ERROR_CHECK;
}

const limit limits[] = {{"Operands", 8, "1 to 8", operands},
                        {"BoxRank", 6, "1 to 6", box_rank},
                        {"ArrayRank", 6, "0 to 6", array_rank},
                        {"Ranges", 6, "6 ranges", ranges},
                        {"ReducerWidth", 64, "1 to 64", reducer_width},
                        {"LocationWidth", 64, "1 to 64", location_width},
                        {"RecurrenceWidth", 64, "1 to 64", recurrence_width},
                        {"Reductions", 32, "1 to 32", reductions},
                        {"Terms", 128, "128 terms", terms},
                        {"FoldsLarge", 4096, "4096 stores", folds},
                        {"ScannedNodesLarge", 256, "at most 256", scanned_nodes},
                        {"Index", TWO_TO(50), "2^50", largest_index},
                        {"Elements", TWO_TO(40), "2^40", elements},
                        {"Buffers", TWO_TO(40), "2^40", buffers},
                        {"LabelBytes", 1000, "1000 bytes", label_bytes},
                        {"LanesLarge", 65535, "65535 lanes", lanes},
                        {"Levels", TWO_TO(31) - 1, "2^31", levels},
                        {"VariablesLarge", TWO_TO(32) - 256, "4294967040 variables", variables},
                        {0}};
