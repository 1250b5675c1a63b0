/* See dense.h. */
#include "lapack/dense.h"

#include <inttypes.h>
#include <math.h>

#include "lapack/routines.h"
#include "lapack/slopes.h"
#include "tape/base/threads.h"

/* LAPACK counts in 32 bits, and the eigenproblem's workspace is over twice its matrix. */
#define MOST_ELEMENTS INT64_C(1000000000)

static bool fits(int64_t rows, int64_t columns) {
  return rows <= MOST_ELEMENTS && columns <= MOST_ELEMENTS && rows * columns <= MOST_ELEMENTS;
}

static bool check_extents(adf_host_call *call, adf_extents e) {
  bool is_negative = e.rows < 0 || e.inner < 0 || e.columns < 0;
  if (!is_negative && fits(e.rows, e.inner) && fits(e.inner, e.columns) && fits(e.rows, e.columns))
    return true;
  return adf_calls()->fail(call, is_negative ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                           "the extents are %" PRId64 ", %" PRId64 " and %" PRId64
                           "; none may be negative, and a matrix holds at most 10^9 elements",
                           e.rows, e.inner, e.columns);
}

int64_t adf_dense_count_of(adf_result result, adf_extents e) {
  if (result == ADF_MATRIX_RESULT) return e.rows * e.columns;
  return result == ADF_VECTOR_RESULT ? e.rows : result == ADF_NUMBER_RESULT;
}

/* Some of LAPACK's iterations never end on a NaN. */
static void check_finite(adf_host_call *call, adf_reading reading, int64_t n) {
  const double *a = call->inputs[0].numbers;
  for (int64_t i = 0; i < n && call->status == AD_OK; i++)
    for (int64_t j = 0; j < (reading == ADF_LOWER_TRIANGLE ? i + 1 : n); j++)
      if (!isfinite(a[i * n + j]))
        adf_calls()->fail(call, AD_ERROR_ARGUMENT,
                          "element (%" PRId64 ", %" PRId64
                          ") of the matrix is %g; a decomposition needs finite numbers",
                          i, j, a[i * n + j]);
}

static void leave_zeros(adf_host_call *call) { (void)call; }

static ad_status run(adf_host_call *call, const adf_dense_operation *operation, adf_extents e,
                     void *argument) {
  static const adf_host_rule of_empty_operands = {leave_zeros, leave_zeros, NULL};
  if (adf_dense_run_with_slopes(call, operation, e, argument)) return call->status;
  adf_calls()->read(call, &call->inputs[0], "a");
  if (operation->takes_b) adf_calls()->read(call, &call->inputs[1], "b");
  if (operation->reading != ADF_ANY_MATRIX) check_finite(call, operation->reading, e.rows);
  for (int k = 0; k < ADF_HOST_OPERANDS; k++)
    call->outputs[k].numbers = adf_dense_keep(call, call->outputs[k].count);
  adf_extents *state = call->state = adf_calls()->keep(call, 1, operation->state_bytes);
  if (!state || e.rows == 0 || e.inner == 0 || e.columns == 0)
    return adf_calls()->finish(call, &of_empty_operands);

  /* LAPACK overflows and divides by zero on purpose. */
  *state = e;
  fenv_t traps = adf_mask_traps();
  operation->value(call, argument);
  adf_restore_traps(&traps);
  return adf_calls()->finish(call, &operation->rule);
}

ad_status adf_dense_on_scalars(ad_tape *tape, const char *caller,
                               const adf_dense_operation *operation, adf_extents e,
                               const ad_real *const *inputs, ad_real *const *outputs,
                               void *argument) {
  adf_host_call call = adf_calls()->begin(tape, caller);
  if (!check_extents(&call, e)) e = (adf_extents){0};
  call.inputs[0] = adf_host_scalars(e.rows * e.inner, inputs[0]);
  if (operation->takes_b) call.inputs[1] = adf_host_scalars(e.inner * e.columns, inputs[1]);
  for (int k = 0; k < ADF_HOST_OPERANDS && operation->results[k] != ADF_NO_RESULT; k++)
    if (outputs[k])
      call.outputs[k] = adf_host_scalars(adf_dense_count_of(operation->results[k], e), outputs[k]);
  if (!outputs[0] && adf_dense_count_of(operation->results[0], e) > 0)
    adf_calls()->fail(&call, AD_ERROR_ARGUMENT, "the result is a null pointer");
  return run(&call, operation, e, argument);
}

/* Returns the shape of b, or of a if there is none. */
static ad_shape measure(adf_host_call *call, const adf_dense_operation *operation,
                        const ad_array *inputs, adf_extents *e) {
  ad_array last = inputs[operation->takes_b];
  adf_calls()->check(call, ad_array_status(inputs[0]));
  adf_calls()->check(call, ad_array_status(last));
  ad_shape a = ad_array_shape(inputs[0]), b = ad_array_shape(last);
  *e = (adf_extents){a.extents[0], a.extents[1], b.rank == 2 ? b.extents[1] : 1};
  if (a.rank != 2 || b.rank < 1 || b.rank > 2)
    adf_calls()->fail(call, AD_ERROR_SHAPE, "%s has rank %d, and is no matrix",
                      a.rank != 2 ? "a" : "b", a.rank != 2 ? a.rank : b.rank);
  if (operation->reading != ADF_ANY_MATRIX && e->rows != e->inner)
    adf_calls()->fail(call, AD_ERROR_SHAPE, "a is %" PRId64 " by %" PRId64 ", but must be square",
                      e->rows, e->inner);
  if (b.extents[0] != e->inner)
    adf_calls()->fail(call, AD_ERROR_SHAPE, "a has %" PRId64 " columns, but b has %" PRId64 " rows",
                      e->inner, b.extents[0]);
  if (!check_extents(call, *e)) *e = (adf_extents){0};
  return b;
}

ad_status adf_dense_on_arrays(ad_tape *tape, const char *caller,
                              const adf_dense_operation *operation, ad_array *inputs,
                              ad_array *const *outputs, ad_real *number, void *argument) {
  adf_host_call call = adf_calls()->begin(tape, caller);
  adf_extents e;
  ad_shape matrix = measure(&call, operation, inputs, &e), vector = ad_shape(e.rows);
  matrix.extents[0] = e.rows;
  for (int k = 0; k <= operation->takes_b; k++) call.inputs[k].array = &inputs[k];
  if (number) call.outputs[0] = adf_host_scalars(1, number);
  if (outputs && !outputs[0])
    adf_calls()->fail(&call, AD_ERROR_ARGUMENT, "the result is a null pointer");
  for (int k = 0; outputs && k < ADF_HOST_OPERANDS && operation->results[k] != ADF_NO_RESULT; k++) {
    adf_result result = operation->results[k];
    if (!outputs[k]) continue;
    call.outputs[k] = (adf_host_operand){.count = adf_dense_count_of(result, e),
                                         .array = outputs[k],
                                         .shape = result == ADF_VECTOR_RESULT ? &vector : &matrix};
  }
  return run(&call, operation, e, argument);
}

/* To Fortran this is the product of the transposes, in the other order. */
void adf_dense_multiply(const char *how, int64_t rows, int64_t inner, int64_t columns,
                        double factor, const double *a, const double *b, double *c) {
  const int m = (int)rows, k = (int)inner, n = (int)columns;
  const double one = 1;
  dgemm_(how + 1, how, &n, &m, &k, &factor, b, how[1] == 'T' ? &k : &n, a, how[0] == 'T' ? &m : &k,
         &one, c, &n, 1, 1);
}

void adf_dense_mirror(int64_t n, double *matrix) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < i; j++) matrix[j * n + i] = matrix[i * n + j];
}

void adf_dense_fold(int64_t n, double *matrix) {
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < i; j++) {
      matrix[i * n + j] += matrix[j * n + i];
      matrix[j * n + i] = 0;
    }
}
