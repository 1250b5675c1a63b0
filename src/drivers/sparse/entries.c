/* Evaluates a sparse matrix, by its colours, and verifies it by one more product. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "drivers/products.h"
#include "drivers/sparse/sparse.h"
#include "tape/base/mix.h"
#include "tape/base/threads.h"
#include "tape/team.h"

typedef struct {
  adf_driver_call call;
  const ad_sparse *sparse;
  double *x, *weights; /* copies, since the outputs may overwrite the user's */
  double *entries;     /* of the whole matrix */
  double *by_column, *by_row, *sizes;
  _Atomic bool is_suspect; /* a product has disagreed with the entries */
} evaluation;

/* Sets `by_row` to the matrix times `by_column`. */
static ad_status multiply(evaluation *e) {
  adf_driver_call *call = &e->call;
  if (e->sparse->kind != AD_SPARSE_JACOBIAN)
    return adf_hessian_product(call, e->x, e->weights, e->by_column, NULL, e->by_row);

  /* The inputs that stay put are constants, so the pass computes no partial by them. */
  const uint64_t id = adf_begin_direction(call->tape->base);
  for (int64_t k = 0; k < call->n; k++)
    call->x[k] = (ad_real){e->x[k], e->by_column[k], e->by_column[k] != 0 ? id : 0};
  const ad_status status = adf_driver_call_run(call, id);
  for (int64_t k = 0; k < call->m; k++) e->by_row[k] = call->y[k].id ? call->y[k].scale : 0;
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

static ad_status take_short_rows(evaluation *e, int32_t colour) {
  const ad_sparse *s = e->sparse;
  for (int64_t k = 0; k < s->n; k++) e->by_column[k] = s->column_colours[k] == colour;
  const ad_status status = multiply(e);
  for (int64_t row = 0; row < s->rows.count && status == AD_OK; row++) {
    if (s->row_colours[row] != ADF_NO_COLOUR) continue;
    int64_t k = s->rows.offsets[row];
    const int64_t end = s->rows.offsets[row + 1];
    while (k < end && s->column_colours[s->rows.columns[k]] != colour) k++;
    if (k < end)
      e->entries[k] = e->by_row[row];
    else if (e->by_row[row] != 0)
      e->is_suspect = true;
  }
  return status;
}

/* Copies the entries of the long rows that have a colour, from their sum. */
static void take_long_rows(const evaluation *e, int32_t colour, const double *sum) {
  const adf_rows *rows = &e->sparse->rows;
  for (int64_t row = 0; row < rows->count; row++)
    for (int64_t k = rows->offsets[row];
         k < rows->offsets[row + 1] && e->sparse->row_colours[row] == colour; k++)
      e->entries[k] = sum[rows->columns[k]];
}

/* Of either sign, and between 1 and 2 in size. */
static double random_factor(int64_t k) {
  const uint64_t bits = adf_random(0, k);
  return (bits & 1 ? -1 : 1) * (1 + (double)(bits >> 12) * 0x1p-52);
}

/* A sum that differs from a product by more than this share of its terms is suspect. */
static const double rounding = 1e-12;

static ad_status sweep(evaluation *e) {
  adf_driver_call *call = &e->call;
  const ad_status status = ad_backward_seeded(call->tape, call->m, call->y, e->by_row);
  return status != AD_OK ? status : ad_adjoints(call->tape, call->n, call->x, e->by_column);
}

static ad_status verify_by_sweep(evaluation *e) {
  const adf_rows *rows = &e->sparse->rows;
  for (int64_t row = 0; row < rows->count; row++) e->by_row[row] = random_factor(row);
  const ad_status status = sweep(e);
  const fenv_t traps = adf_mask_traps();
  memset(e->sizes, 0, (size_t)rows->width * sizeof *e->sizes);
  for (int64_t row = 0; row < rows->count && status == AD_OK; row++)
    for (int64_t k = rows->offsets[row]; k < rows->offsets[row + 1]; k++) {
      e->by_column[rows->columns[k]] -= e->by_row[row] * e->entries[k];
      e->sizes[rows->columns[k]] += fabs(e->entries[k]);
    }
  for (int64_t k = 0; k < rows->width && status == AD_OK; k++)
    if (!isless(fabs(e->by_column[k]) - rounding * e->sizes[k], DBL_MIN)) e->is_suspect = true;
  adf_restore_traps(&traps);
  return status;
}

static void choose_random_direction(const evaluation *e) {
  for (int64_t k = 0; k < e->sparse->rows.width; k++) e->by_column[k] = random_factor(k);
}

/* Holds the entries to `by_row`, which is the matrix times `by_column`. */
static void compare_with_product(evaluation *e) {
  const adf_rows *rows = &e->sparse->rows;
  const fenv_t traps = adf_mask_traps();
  for (int64_t row = 0; row < rows->count; row++) {
    double rest = e->by_row[row], size = 0;
    for (int64_t k = rows->offsets[row]; k < rows->offsets[row + 1]; k++) {
      rest -= e->by_column[rows->columns[k]] * e->entries[k];
      size += fabs(e->entries[k]);
    }
    if (!isless(fabs(rest) - rounding * size, DBL_MIN)) e->is_suspect = true;
  }
  adf_restore_traps(&traps);
}

static ad_status verify_by_product(evaluation *e) {
  choose_random_direction(e);
  const ad_status status = multiply(e);
  if (status == AD_OK) compare_with_product(e);
  return status;
}

/* A Jacobian's short rows from one recording. Each colour is a direction, and the last direction is
 * the random one. */

static void give_colours(const adf_batch *batch, int64_t place, int64_t count, adf_bundle *to,
                         void *data) {
  const evaluation *e = data;
  const int64_t last = e->sparse->column_colour_count - batch->first;
  for (int64_t k = 0; k < count; k++) {
    const int64_t d = e->sparse->column_colours[place + k] - batch->first;
    if (d >= 0 && d < ADF_BATCH) to[k].at[d] = 1;
    if (last < ADF_BATCH) to[k].at[last] = e->by_column[place + k];
  }
}

static void take_colours(const adf_batch *batch, int64_t place, int64_t count,
                         const adf_bundle *from, void *data) {
  evaluation *e = data;
  const ad_sparse *s = e->sparse;
  const int64_t last = s->column_colour_count - batch->first;
  for (int64_t row = place; row < place + count; row++, from++) {
    unsigned unclaimed = (1U << adf_lesser(last, ADF_BATCH)) - 1;
    if (last < ADF_BATCH) e->by_row[row] = from->at[last];
    if (s->row_colours[row] != ADF_NO_COLOUR) continue;
    for (int64_t k = s->rows.offsets[row]; k < s->rows.offsets[row + 1]; k++) {
      const int64_t d = s->column_colours[s->rows.columns[k]] - batch->first;
      if (d < 0 || d >= ADF_BATCH) continue;
      e->entries[k] = from->at[d];
      unclaimed &= ~(1U << d);
    }
    for (; unclaimed != 0; unclaimed &= unclaimed - 1)
      if (from->at[__builtin_ctz(unclaimed)] != 0) e->is_suspect = true;
  }
}

static bool push_all_colours(evaluation *e) {
  const ad_sparse *s = e->sparse;
  if (s->kind != AD_SPARSE_JACOBIAN || !s->suits_recording) return false;
  choose_random_direction(e);
  const adf_batch_job job = {.directions = s->column_colour_count + 1,
                             .give = give_colours,
                             .take = take_colours,
                             .data = e};
  return adf_push_in_place_of_duals(&e->call, e->x, job);
}

static ad_status sweep_long_rows(evaluation *e) {
  adf_driver_call *call = &e->call;
  const ad_sparse *s = e->sparse;
  ad_status status = ad_inputs(call->tape, call->n, e->x, call->x);
  if (status == AD_OK) status = adf_driver_call_run(call, call->n > 0 ? call->x[0].id : 0);
  for (int32_t colour = 0; colour < s->row_colour_count && status == AD_OK; colour++) {
    for (int64_t row = 0; row < call->m; row++) e->by_row[row] = s->row_colours[row] == colour;
    status = sweep(e);
    if (status == AD_OK) take_long_rows(e, colour, e->by_column);
  }
  if (status == AD_OK) status = verify_by_sweep(e);
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

/* Makes a Hessian symmetric to the last bit, and fills its long columns. `next` has room for a
 * place in each row. */
static void mirror(const evaluation *e, int64_t *next) {
  const ad_sparse *s = e->sparse;
  memcpy(next, s->rows.offsets, (size_t)s->n * sizeof *next);
  for (int64_t row = 0; row < s->n; row++)
    for (int64_t k = s->rows.offsets[row]; k < s->rows.offsets[row + 1]; k++) {
      const int64_t column = s->rows.columns[k], opposite = next[column]++;
      const bool is_long = s->row_colours[row] >= 0, is_other_long = s->row_colours[column] >= 0;
      if (is_long != is_other_long ? is_long : column < row) e->entries[opposite] = e->entries[k];
    }
}

static ad_status take_long_hessian_rows(evaluation *e) {
  const ad_sparse *s = e->sparse;
  ad_status status = AD_OK;
  for (int32_t colour = 0; colour < s->row_colour_count && status == AD_OK; colour++) {
    for (int64_t k = 0; k < s->n; k++) e->by_column[k] = s->row_colours[k] == colour;
    status = multiply(e);
    if (status == AD_OK) take_long_rows(e, colour, e->by_row);
  }
  int64_t *next = adf_take(&e->call.tape->pool, (size_t)s->n, sizeof *next);
  if (status == AD_OK && !next) status = adf_note(e->call.tape, AD_ERROR_MEMORY);
  if (status == AD_OK && next) mirror(e, next);
  adf_give(&e->call.tape->pool, next);
  return status;
}

static ad_status check_covers(const evaluation *e, const adf_rows *found) {
  const adf_rows *known = &e->sparse->rows;
  for (int64_t row = 0; row < known->count; row++)
    for (int64_t k = found->offsets[row], j = known->offsets[row]; k < found->offsets[row + 1];
         k++) {
      while (j < known->offsets[row + 1] && known->columns[j] < found->columns[k]) j++;
      if (j == known->offsets[row + 1] || known->columns[j] != found->columns[k])
        return adf_fail(
            e->call.tape, AD_ERROR_CHANGED,
            "%s: row %" PRId64 " now has an entry in column %" PRId64
            ", outside the pattern, so the function has taken another branch; make a new "
            "pattern, or branch with ad_select",
            e->call.caller, row, found->columns[k]);
    }
  return AD_OK;
}

/* A kink, a NaN or rounding can be the cause too, so the pattern at this point decides. */
static ad_status judge_suspect(evaluation *e) {
  ad_sparse here = {.kind = e->sparse->kind, .n = e->sparse->n, .m = e->sparse->m};
  ad_status status = adf_find_pattern(&e->call, e->x, &here);
  if (status == AD_OK) status = check_covers(e, &here.rows);
  adf_rows_free(&here.rows);
  return status;
}

static ad_status take_entries(evaluation *e) {
  const ad_sparse *s = e->sparse;
  ad_status status = AD_OK;
  const bool is_pushed = push_all_colours(e);
  for (int32_t colour = 0; colour < s->column_colour_count && status == AD_OK && !is_pushed;
       colour++)
    status = take_short_rows(e, colour);
  if (status == AD_OK && s->kind != AD_SPARSE_JACOBIAN) status = take_long_hessian_rows(e);
  const bool sweeps =
      s->kind == AD_SPARSE_JACOBIAN && (s->row_colour_count > 0 || s->lacks_forward);
  if (is_pushed && !sweeps)
    compare_with_product(e);
  else if (status == AD_OK)
    status = sweeps ? sweep_long_rows(e) : verify_by_product(e);
  return status == AD_OK && e->is_suspect ? judge_suspect(e) : status;
}

static void keep_lower_triangle(const evaluation *e, double *entries) {
  const ad_sparse *s = e->sparse;
  for (int64_t row = 0; row < s->n; row++)
    for (int64_t k = 0; k < adf_row_length(&s->lower, row); k++)
      entries[s->lower.offsets[row] + k] = e->entries[s->rows.offsets[row] + k];
}

static ad_status run(evaluation *e, const double *x, const double *weights, double *entries) {
  const ad_sparse *s = e->sparse;
  adf_pool *pool = &e->call.tape->pool;
  const bool is_lower = s->kind == AD_SPARSE_LOWER_HESSIAN;
  const int64_t whole = is_lower ? s->rows.offsets[s->n] : 0;
  e->x = adf_take(pool, (size_t)(3 * s->n + s->m + s->rows.count + whole), sizeof(double));
  if (!e->x) return adf_note(e->call.tape, AD_ERROR_MEMORY);
  e->by_column = e->x + s->n;
  e->sizes = e->by_column + s->n;
  e->weights = e->sizes + s->n;
  e->by_row = e->weights + s->m;
  e->entries = is_lower ? e->by_row + s->rows.count : entries;
  for (int64_t k = 0; k < s->n; k++) e->x[k] = x[k];
  for (int64_t k = 0; k < s->m && s->kind != AD_SPARSE_JACOBIAN; k++)
    e->weights[k] = weights ? weights[k] : 1;
  const ad_status status = take_entries(e);
  if (status == AD_OK && is_lower && entries) keep_lower_triangle(e, entries);
  adf_give(pool, e->x);
  return status;
}

static ad_status evaluate(adf_driver_call call, const ad_sparse *sparse, bool is_jacobian,
                          const double *x, const double *weights, double *entries) {
  evaluation e = {.call = call, .sparse = sparse};
  const int64_t count = ad_sparse_pattern(sparse).entry_count;
  if (sparse) e.call.n = sparse->n, e.call.m = sparse->m;
  ad_status status = adf_driver_call_begin(&e.call, x, sparse && (entries || count == 0));
  if (status == AD_OK && sparse && is_jacobian != (sparse->kind == AD_SPARSE_JACOBIAN))
    status = adf_fail(e.call.tape, AD_ERROR_ARGUMENT, "%s: the pattern is a %s's", call.caller,
                      is_jacobian ? "Hessian" : "Jacobian");
  if (status == AD_OK && adf_team_size(call.given) > 1)
    status =
        adf_fail(e.call.tape, AD_ERROR_UNSUPPORTED,
                 "%s: a pattern lies within one process; give it a tape that is not attached to "
                 "MPI",
                 call.caller);
  if (status == AD_OK && sparse) status = run(&e, x, weights, entries);
  return adf_driver_call_end(&e.call, status, count, entries);
}

ad_status ad_sparse_jacobian(ad_tape *tape, const ad_sparse *sparse, ad_vector_function f,
                             const double *x, double *values, double *entries, void *data) {
  const adf_driver_call call = {
      .caller = __func__, .given = tape, .f = f, .values = values, .data = data};
  return evaluate(call, sparse, true, x, NULL, entries);
}

ad_status ad_sparse_hessian(ad_tape *tape, const ad_sparse *sparse, ad_vector_function f,
                            const double *x, const double *weights, double *values, double *entries,
                            void *data) {
  const adf_driver_call call = {
      .caller = __func__, .given = tape, .f = f, .values = values, .data = data};
  return evaluate(call, sparse, false, x, weights, entries);
}
