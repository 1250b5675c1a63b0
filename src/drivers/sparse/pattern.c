/* Finds a pattern, by running the function on values that carry what they depend on. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/sparse/sparse.h"
#include "tape/patterns/dependence.h"
#include "tape/team.h"

void adf_rows_free(const adf_rows *rows) {
  free(rows->offsets);
  free(rows->columns);
}

static bool append_row(adf_rows *rows, int64_t row, const adf_members *members, int64_t *room) {
  const int64_t first = rows->offsets[row], end = rows->offsets[row + 1] = first + members->count;
  if (end > *room) {
    int64_t *grown = realloc(rows->columns, 2 * (size_t)end * sizeof *grown);
    if (!grown) return false;
    rows->columns = grown;
    *room = 2 * end;
  }
  for (uint32_t k = 0; k < members->count; k++) rows->columns[first + k] = members->at[k];
  return true;
}

static ad_status list_rows(ad_tape *tape, const adf_set_id *sets, adf_rows *rows) {
  int64_t room = 1;
  rows->offsets = calloc((size_t)rows->count + 1, sizeof *rows->offsets);
  rows->columns = malloc(sizeof *rows->columns);
  bool has_room = rows->offsets && rows->columns;
  for (int64_t row = 0; row < rows->count && has_room; row++) {
    adf_members members;
    adf_list_members(tape, sets[row], &members);
    has_room = append_row(rows, row, &members, &room);
    adf_members_free(tape, &members);
  }
  if (!has_room) return adf_note(tape, AD_ERROR_MEMORY);
  int64_t *fitted =
      realloc(rows->columns, ((size_t)rows->offsets[rows->count] + 1) * sizeof *fitted);
  if (fitted) rows->columns = fitted;
  return adf_check_open(tape, "a pattern");
}

ad_status adf_find_pattern(adf_driver_call *call, const double *x, ad_sparse *sparse) {
  ad_tape *tape = call->tape;
  const bool is_jacobian = sparse->kind == AD_SPARSE_JACOBIAN;
  tape->directed.purpose = is_jacobian ? ADF_JACOBIAN_PATTERN : ADF_HESSIAN_PATTERN;
  tape->directed.is_drivers = true;
  if (adf_new_record(tape, 1) == 0) return AD_ERROR_MEMORY; /* makes the empty one's place valid */
  for (int64_t k = 0; k < call->n; k++)
    call->x[k] = adf_dependent(tape, x[k], (adf_dependence){adf_set_of_one(tape, (uint32_t)k), 0});
  adf_begin_probe(tape);
  ad_status status = adf_driver_call_run(call, 0);
  if (status == AD_OK) status = adf_failure_to_record(tape);
  if (status != AD_OK) return status;
  sparse->suits_recording = adf_suits_recording(call);
  sparse->lacks_forward = tape->directed.lacks_forward;
  sparse->lacks_reverse = tape->directed.lacks_reverse;

  sparse->rows = (adf_rows){.count = is_jacobian ? call->m : call->n, .width = call->n};
  adf_set_id *sets = adf_take(&tape->pool, (size_t)sparse->rows.count, sizeof *sets);
  if (!sets) return adf_note(tape, AD_ERROR_MEMORY);
  memset(sets, 0, (size_t)sparse->rows.count * sizeof *sets);
  for (int64_t k = 0; k < call->m; k++) {
    const adf_dependence result = adf_dependence_of(tape, call->y[k].id);
    if (is_jacobian)
      sets[k] = result.inputs;
    else
      adf_hessian_rows(tape, result, sets);
  }
  status = list_rows(tape, sets, &sparse->rows);
  adf_give(&tape->pool, sets);
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

static bool keep_lower_triangle(const adf_rows *whole, adf_rows *lower) {
  *lower = (adf_rows){.count = whole->count, .width = whole->width};
  lower->offsets = calloc((size_t)whole->count + 1, sizeof *lower->offsets);
  lower->columns =
      calloc((size_t)(whole->offsets[whole->count] + whole->count) / 2 + 1, sizeof(int64_t));
  if (!lower->offsets || !lower->columns) return false;
  int64_t count = 0;
  for (int64_t row = 0; row < whole->count; lower->offsets[++row] = count)
    for (int64_t k = whole->offsets[row]; k < whole->offsets[row + 1]; k++)
      if (whole->columns[k] <= row) lower->columns[count++] = whole->columns[k];
  return true;
}

static ad_status check_request(ad_tape *tape, ad_sparse_kind kind, int64_t n, int64_t m) {
  if ((unsigned)kind > AD_SPARSE_LOWER_HESSIAN)
    return adf_fail(tape, AD_ERROR_ARGUMENT, "ad_sparse_create: %d is no ad_sparse_kind",
                    (int)kind);
  if (n > ADF_MOST_PATTERN_INPUTS || m > ADF_MOST_PATTERN_INPUTS)
    return adf_fail(tape, AD_ERROR_LIMIT,
                    "ad_sparse_create: there are %" PRId64 " inputs and %" PRId64
                    " results; give at most 2^29 of each",
                    n, m);
  return AD_OK;
}

ad_status ad_sparse_create(ad_tape *tape, ad_sparse_kind kind, ad_vector_function f, int64_t n,
                           const double *x, int64_t m, ad_sparse **sparse, void *data) {
  if (sparse) *sparse = NULL;
  ad_status status = check_request(tape, kind, n, m);
  if (status != AD_OK) return adf_show(tape, status);
  adf_driver_call call = {.caller = __func__, .given = tape, .f = f, .n = n, .m = m, .data = data};
  status = adf_driver_call_begin(&call, x, sparse != NULL);
  if (status == AD_OK && adf_team_size(tape) > 1)
    status = adf_fail(call.tape, AD_ERROR_UNSUPPORTED,
                      "ad_sparse_create: a pattern lies within one process; give it a tape that is "
                      "not attached to MPI");
  ad_sparse *made = status == AD_OK ? malloc(sizeof *made) : NULL;
  if (made) *made = (ad_sparse){.kind = kind, .n = n, .m = m};
  if (status == AD_OK)
    status = made ? adf_find_pattern(&call, x, made) : adf_note(call.tape, AD_ERROR_MEMORY);
  if (made && status == AD_OK &&
      (!adf_colour(made) ||
       (kind == AD_SPARSE_LOWER_HESSIAN && !keep_lower_triangle(&made->rows, &made->lower))))
    status = adf_note(call.tape, AD_ERROR_MEMORY);
  status = adf_driver_call_end(&call, status, 0, NULL);
  if (status == AD_OK && sparse)
    *sparse = made;
  else
    ad_sparse_destroy(made);
  return status;
}

void ad_sparse_destroy(ad_sparse *sparse) {
  if (!sparse) return;
  adf_rows_free(&sparse->rows);
  adf_rows_free(&sparse->lower);
  free(sparse->column_colours);
  free(sparse->row_colours);
  free(sparse);
}

ad_pattern ad_sparse_pattern(const ad_sparse *sparse) {
  if (!sparse) return (ad_pattern){0};
  const adf_rows *rows = sparse->kind == AD_SPARSE_LOWER_HESSIAN ? &sparse->lower : &sparse->rows;
  return (ad_pattern){.row_count = rows->count,
                      .column_count = rows->width,
                      .entry_count = rows->offsets[rows->count],
                      .offsets = rows->offsets,
                      .columns = rows->columns,
                      .colours = sparse->column_colour_count + sparse->row_colour_count};
}

ad_status ad_sparse_indices_int32(const ad_sparse *sparse, int32_t *offsets, int32_t *rows,
                                  int32_t *columns) {
  if (!sparse) return AD_ERROR_ARGUMENT;
  const ad_pattern p = ad_sparse_pattern(sparse);
  if (p.entry_count > INT32_MAX) return AD_ERROR_OVERFLOW;
  for (int64_t row = 0; offsets && row <= p.row_count; row++)
    offsets[row] = (int32_t)p.offsets[row];
  for (int64_t row = 0; rows && row < p.row_count; row++)
    for (int64_t k = p.offsets[row]; k < p.offsets[row + 1]; k++) rows[k] = (int32_t)row;
  for (int64_t k = 0; columns && k < p.entry_count; k++) columns[k] = (int32_t)p.columns[k];
  return AD_OK;
}
