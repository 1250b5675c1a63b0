/* The gradient, the Jacobian and its products. */
#include <inttypes.h>

#include "drivers/batches.h"
#include "tape/base/threads.h"
#include "tape/team.h"

static ad_real input_at(const double *x, const double *tangents, uint64_t id, int64_t k) {
  return tangents ? (ad_real){x[k], tangents[k], id} : ad_constant(x[k]);
}

/* Makes the inputs duals of one direction, or constants if `tangents` is null. */
static void set_inputs(adf_driver_call *call, const double *x, const double *tangents,
                       uint64_t id) {
  int threads = adf_threads(call->tape, call->n / ADF_GRAIN);
  if (threads == 1) {
    for (int64_t k = 0; k < call->n; k++) call->x[k] = input_at(x, tangents, id, k);
    return;
  }
#pragma omp parallel for num_threads(threads)
  for (int64_t k = 0; k < call->n; k++) call->x[k] = input_at(x, tangents, id, k);
}

static ad_status evaluate(adf_driver_call *call, const double *x) {
  set_inputs(call, x, NULL, 0);
  return adf_driver_call_run(call, 0);
}

/* Inputs that could not be made carry their error, and the function still gives its values. */
static ad_status record(adf_driver_call *call, const double *x) {
  ad_status made = ad_inputs(call->tape, call->n, x, call->x);
  ad_status status = adf_driver_call_run(call, call->n > 0 ? call->x[0].id : 0);
  return made != AD_OK ? made : status;
}

static ad_status sweep(adf_driver_call *call, int64_t count, const ad_real *outputs,
                       const double *seeds, double *adjoints) {
  ad_status status = ad_backward_seeded(call->tape, count, outputs, seeds);
  return status != AD_OK ? status : ad_adjoints(call->tape, call->n, call->x, adjoints);
}

static ad_status sweep_row(adf_driver_call *call, int64_t row, double *adjoints) {
  const double one = 1;
  return sweep(call, 1, &call->y[row], &one, adjoints);
}

static adf_driver_call pass_for(const char *caller, ad_tape *tape, ad_vector_function f, int64_t n,
                                int64_t m, double *values, void *data, ad_real *room) {
  return (adf_driver_call){.caller = caller,
                           .given = tape,
                           .f = f,
                           .n = n,
                           .m = m,
                           .values = values,
                           .data = data,
                           .room = room};
}

ad_status ad_gradient(ad_tape *tape, ad_function f, int64_t n, const double *x, double *value,
                      double *gradient, void *data) {
  adf_scalar_function scalar = {f, data};
  ad_real room[ADF_DRIVER_ROOM];
  adf_driver_call call =
      pass_for(__func__, tape, f ? adf_call_scalar : NULL, n, 1, value, &scalar, room);
  ad_status status = adf_driver_call_begin(&call, x, true);
  if (status == AD_OK) status = gradient ? record(&call, x) : evaluate(&call, x);
  if (status == AD_OK && gradient) status = sweep_row(&call, 0, gradient);
  return adf_driver_call_end(&call, status, n, gradient);
}

ad_status ad_jacobian_vector(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, const double *direction, double *values, double *product,
                             void *data) {
  ad_real room[ADF_DRIVER_ROOM];
  adf_driver_call call = pass_for(__func__, tape, f, n, m, values, data, room);
  ad_status status = adf_driver_call_begin(&call, x, (direction || n == 0) && (product || m == 0));
  if (status == AD_OK) {
    uint64_t id = adf_begin_direction(call.tape->base);
    set_inputs(&call, x, direction, id);
    status = adf_driver_call_run(&call, id);
  }
  for (int64_t k = 0; status == AD_OK && product && k < m; k++) product[k] = ad_tangent(call.y[k]);
  return adf_driver_call_end(&call, status, m, product);
}

/* The values are written first, so they must spare what is read after them. */
static ad_status check_values(const adf_driver_call *call, const double *given, int64_t count) {
  if (!call->values || !adf_do_numbers_overlap(call->values, call->m, given, count)) return AD_OK;
  return adf_fail(
      call->tape, AD_ERROR_ARGUMENT,
      "%s: the values overlap the seeds or the directions; give each an array of its own",
      call->caller);
}

ad_status ad_vector_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, const double *seeds, double *values, double *product,
                             void *data) {
  ad_real room[ADF_DRIVER_ROOM];
  adf_driver_call call = pass_for(__func__, tape, f, n, m, values, data, room);
  ad_status status = adf_driver_call_begin(&call, x, (seeds || m == 0) && (product || n == 0));
  if (status == AD_OK) status = check_values(&call, seeds, m);
  if (status == AD_OK) status = record(&call, x);
  if (status == AD_OK) status = sweep(&call, m, call.y, seeds, product);
  return adf_driver_call_end(&call, status, n, product);
}

static ad_status push_each(adf_driver_call *call, const double *x, int64_t count,
                           const double *directions, double *products) {
  set_inputs(call, x, NULL, 0);
  for (int64_t d = 0; d < count; d++) {
    const uint64_t id = adf_begin_direction(call->tape->base);
    for (int64_t k = 0; k < call->n; k++)
      call->x[k] = (ad_real){call->x[k].value, directions[d * call->n + k], id};
    const ad_status status = adf_driver_call_run(call, id);
    if (status != AD_OK) return status;
    for (int64_t k = 0; k < call->m; k++) products[d * call->m + k] = ad_tangent(call->y[k]);
    adf_driver_call_clear(call);
  }
  return count > 0 ? AD_OK : adf_driver_call_run(call, 0);
}

static ad_status pull_all(adf_driver_call *call, const double *x, int64_t count,
                          const double *seeds, double *products) {
  adf_matrices matrices = {seeds, call->m, products, call->n, 1};
  ad_status status = record(call, x);
  if (status != AD_OK || adf_pull_products(call, adf_job_for_matrices(count, &matrices)))
    return status;
  for (int64_t d = 0; d < count && status == AD_OK; d++)
    status = sweep(call, call->m, call->y, seeds + d * call->m, products + d * call->n);
  return status;
}

static ad_status multiply(adf_driver_call call, bool is_forward, const double *x, int64_t count,
                          const double *given, double *products) {
  const int64_t from = is_forward ? call.n : call.m, to = is_forward ? call.m : call.n;
  ad_status status = adf_driver_call_begin(&call, x, true);
  if (status == AD_OK)
    status = adf_check_matrices(call.tape, call.caller, count, given, from, products, to);
  if (status == AD_OK) status = check_values(&call, given, count * from);
  adf_matrices matrices = {given, from, products, to, 1};
  if (status == AD_OK && !is_forward)
    status = pull_all(&call, x, count, given, products);
  else if (status == AD_OK && !adf_push_products(&call, x, adf_job_for_matrices(count, &matrices)))
    status = push_each(&call, x, count, given, products);
  int64_t size;
  const bool has_size =
      count > 0 && status != AD_ERROR_OVERFLOW && !__builtin_mul_overflow(count, to, &size);
  return adf_driver_call_end(&call, status, has_size ? size : 0, products);
}

ad_status ad_jacobian_matrix(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, int64_t count, const double *directions, double *values,
                             double *products, void *data) {
  ad_real room[ADF_DRIVER_ROOM];
  return multiply(pass_for(__func__, tape, f, n, m, values, data, room), true, x, count, directions,
                  products);
}

ad_status ad_matrix_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, int64_t count, const double *seeds, double *values,
                             double *products, void *data) {
  ad_real room[ADF_DRIVER_ROOM];
  return multiply(pass_for(__func__, tape, f, n, m, values, data, room), false, x, count, seeds,
                  products);
}

/* A probe and a recording cost as much as several columns do. */
enum { FEWEST_COLUMNS_TO_RECORD = 12 };

static bool by_batches_of_columns(adf_driver_call *call, const double *x, double *jacobian) {
  double *values = call->values;
  const uint64_t id = adf_begin_direction(call->tape->base);
  for (int64_t k = 0; k < call->n; k++) call->x[k] = (ad_real){x[k], 0, id};
  call->values = NULL;
  adf_begin_probe(call->tape);
  const bool suits = adf_driver_call_run(call, id) == AD_OK && adf_suits_recording(call);
  call->values = values;
  adf_driver_call_clear(call);
  adf_matrices matrices = {.taken = jacobian, .taken_step = 1, .taken_place_step = call->n};
  return suits && adf_push_in_place_of_duals(call, x, adf_job_for_matrices(call->n, &matrices));
}

/* The other inputs stay constants, so a pass computes no partial that its column does not need. */
static ad_status by_columns(adf_driver_call *call, const double *x, double *jacobian) {
  if (call->n >= FEWEST_COLUMNS_TO_RECORD && by_batches_of_columns(call, x, jacobian)) return AD_OK;
  set_inputs(call, x, NULL, 0);
  for (int64_t column = 0; column < call->n; column++) {
    ad_real constant = call->x[column];
    call->x[column] = (ad_real){constant.value, 1, adf_begin_direction(call->tape->base)};
    ad_status status = adf_driver_call_run(call, call->x[column].id);
    if (status != AD_OK) return status;
    for (int64_t row = 0; row < call->m; row++)
      jacobian[row * call->n + column] = ad_tangent(call->y[row]);
    call->x[column] = constant;
    adf_driver_call_clear(call);
  }
  return AD_OK;
}

static ad_status by_rows(adf_driver_call *call, const double *x, double *jacobian) {
  adf_matrices matrices = {.taken = jacobian, .taken_step = call->n, .taken_place_step = 1};
  ad_status status = record(call, x);
  if (status == AD_OK && adf_pull_products(call, adf_job_for_matrices(call->m, &matrices)))
    return AD_OK;
  for (int64_t row = 0; row < call->m && status == AD_OK; row++)
    status = sweep_row(call, row, jacobian + row * call->n);
  return status;
}

static ad_status by_cheaper_mode(adf_driver_call *call, const double *x, double *jacobian) {
  /* A forward pass would move an input on every rank at once, and mix their derivatives. */
  if (adf_team_size(call->tape) > 1) return by_rows(call, x, jacobian);
  bool forward = call->n <= call->m;
  ad_status status = forward ? by_columns(call, x, jacobian) : by_rows(call, x, jacobian);
  if (status != AD_ERROR_UNSUPPORTED) return status;
  adf_driver_call_clear(call);
  return forward ? by_rows(call, x, jacobian) : by_columns(call, x, jacobian);
}

ad_status ad_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x, int64_t m,
                      double *values, double *jacobian, void *data) {
  int64_t count = 0;
  if (n > 0 && m > 0 && __builtin_mul_overflow(n, m, &count))
    return adf_show(tape, adf_fail(tape, AD_ERROR_OVERFLOW,
                                   "ad_jacobian: %" PRId64 " by %" PRId64
                                   " entries do not fit 64 bits; take products with it instead",
                                   m, n));
  ad_real room[ADF_DRIVER_ROOM];
  adf_driver_call call = pass_for(__func__, tape, f, n, m, values, data, room);
  ad_status status = adf_driver_call_begin(&call, x, jacobian || count == 0);
  if (status == AD_OK)
    status = count > 0 && jacobian ? by_cheaper_mode(&call, x, jacobian) : evaluate(&call, x);
  return adf_driver_call_end(&call, status, count, jacobian);
}
