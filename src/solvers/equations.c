/* See equations.h. */
#include "solvers/equations.h"

#include <inttypes.h>
#include <math.h>

#include "drivers/private_tape.h"
#include "tape/mode.h"

/* Marks a result that the function has yet to write. No operation makes this error. */
#define UNWRITTEN adf_error_id(AD_OK)

/* The parameters */

static int64_t elements_of(ad_array array) {
  ad_shape shape = ad_array_shape(array);
  int64_t count = 1;
  for (int d = 0; d < shape.rank; d++) count *= shape.extents[d];
  return count;
}

static int64_t count_numbers(adf_host_call *call, adf_equations *e) {
  int64_t total = 0;
  for (int64_t k = 0; k < e->parameter_count && call->status == AD_OK; k++) {
    ad_buffer b = e->parameters[k];
    int pointers = (b.scalars != NULL) + (b.arrays != NULL) + (b.bytes != NULL);
    if (b.count < 0 || (b.count > 0 && pointers != 1))
      adf_host_fail(call, AD_ERROR_ARGUMENT,
                    "parameter buffer %" PRId64 " has a count of %" PRId64
                    "; give one that is not negative, and exactly one pointer that is not null",
                    k, b.count);
    if (b.scalars) total += b.count > ADF_MAX_NUMBERS ? ADF_MAX_NUMBERS + 1 : b.count;
    for (int64_t j = 0; b.arrays && j < b.count && total <= ADF_MAX_NUMBERS; j++) {
      if (!adf_host_check(call, ad_array_status(b.arrays[j]))) break;
      total += elements_of(b.arrays[j]);
      e->has_arrays = true;
    }
    if (total > ADF_MAX_NUMBERS)
      adf_host_fail(call, AD_ERROR_LIMIT, "the parameters hold more than 2^40 numbers");
  }
  return total;
}

/* Returns where the next buffer's numbers go. Arrays are made anew for each evaluation. */
static double *freeze(adf_host_call *call, ad_buffer given, ad_buffer *frozen, double *numbers) {
  *frozen = given;
  if (given.scalars) frozen->scalars = adf_host_scratch(call, given.count, sizeof(ad_real));
  if (given.arrays) frozen->arrays = adf_host_scratch(call, given.count, sizeof(ad_array));
  for (int64_t k = 0; given.scalars && frozen->scalars && k < given.count; k++)
    frozen->scalars[k] = ad_constant(*numbers++ = given.scalars[k].value);
  for (int64_t k = 0; given.arrays && call->status == AD_OK && k < given.count; k++) {
    adf_host_check(call, ad_array_values(given.arrays[k], numbers));
    numbers += elements_of(given.arrays[k]);
  }
  return numbers;
}

bool adf_equations_open(adf_host_call *call, adf_equations *e) {
  if (e->parameter_count < 0 || (e->parameter_count > 0 && !e->parameters))
    return adf_host_fail(call, AD_ERROR_ARGUMENT,
                         "the list of parameters is a null pointer, or its count (%" PRId64
                         ") is negative",
                         e->parameter_count);
  e->has_arrays = e->shape != NULL;
  double *next = e->numbers = adf_host_keep(call, count_numbers(call, e), sizeof(double));
  e->frozen = adf_host_scratch(call, e->parameter_count, sizeof *e->frozen);
  e->x = adf_host_scratch(call, e->n, sizeof *e->x);
  e->y = adf_host_scratch(call, e->n, sizeof *e->y);
  for (int64_t k = 0; k < e->parameter_count && call->status == AD_OK; k++)
    next = freeze(call, e->parameters[k], &e->frozen[k], next);
  return call->status == AD_OK;
}

static void lend_frozen_arrays(const adf_equations *e) {
  const double *numbers = e->numbers;
  for (int64_t k = 0; k < e->parameter_count; k++) {
    ad_buffer given = e->parameters[k];
    if (given.scalars) numbers += given.count;
    for (int64_t j = 0; given.arrays && j < given.count; j++) {
      e->frozen[k].arrays[j] =
          ad_array_borrow(e->tape, ad_array_shape(given.arrays[j]), numbers, NULL);
      numbers += elements_of(given.arrays[j]);
    }
  }
}

/* Evaluations */

/* Calls the function, and checks that it gave n results. A cause is noted on its tape. */
static ad_status run(const adf_host_call *call, const adf_equations *e, ad_evaluation *at) {
  ad_tape *tape = at->tape;
  at->n = e->n;
  if (!e->shape) {
    at->x = e->x;
    at->y = e->y;
    for (int64_t k = 0; k < e->n; k++) e->y[k] = (ad_real){NAN, 1, UNWRITTEN};
  }
  ad_status status = e->function(at, e->data);
  if (status != AD_OK)
    return adf_fail(tape, status, "%s: the equations' callback failed: %s", call->caller,
                    ad_status_message(status));
  for (int64_t k = 0; !e->shape && k < e->n; k++)
    if (e->y[k].id == UNWRITTEN)
      return adf_fail(tape, AD_ERROR_CALLBACK,
                      "%s: the equations did not write result %" PRId64 " of %" PRId64,
                      call->caller, k, e->n);
  if (!e->shape) return AD_OK;
  if (at->y_array.id == 0)
    return adf_fail(tape, AD_ERROR_CALLBACK, "%s: the equations did not set y_array", call->caller);
  status = ad_array_status(at->y_array);
  if (status != AD_OK || elements_of(at->y_array) == e->n) return status;
  return adf_fail(tape, AD_ERROR_SHAPE,
                  "%s: there are %" PRId64 " equations in %" PRId64 " unknowns", call->caller,
                  elements_of(at->y_array), e->n);
}

static bool is_parameter(const adf_equations *e, ad_array array) {
  for (const ad_buffer *b = e->parameters; b && b < e->parameters + e->parameter_count; b++)
    for (int64_t k = 0; b->arrays && k < b->count; k++)
      if (b->arrays[k].id == array.id) return true;
  return false;
}

bool adf_equations_read(adf_host_call *call, adf_equations *e, const double *point) {
  ad_array *result = adf_host_scratch(call, 1, sizeof *result);
  if (!result) return false;
  ad_evaluation at = {.tape = call->tape, .parameters = e->parameters};
  if (e->shape) at.x_array = ad_array_constant(call->tape, *e->shape, point);
  ad_array unknowns = at.x_array;
  for (int64_t k = 0; !e->shape && k < e->n; k++) e->x[k] = ad_constant(point[k]);
  adf_host_check(call, run(call, e, &at));

  *result = at.y_array;
  call->inputs[0] = e->shape ? (adf_host_operand){.array = result} : adf_host_scalars(e->n, e->y);
  adf_host_read(call, &call->inputs[0], "the result of the equations");
  if (e->shape) ad_array_release(unknowns);
  if (e->shape && call->status == AD_OK && !is_parameter(e, *result)) ad_array_release(*result);

  /* The call records these results, so later evaluations need room of their own. */
  if (!e->shape) e->y = adf_host_scratch(call, e->n, sizeof *e->y);
  return call->status == AD_OK;
}

/* The private tape is in no team: each process solves alone, and sweeps as often as it needs. */
static bool open_tape(adf_host_call *call, adf_equations *e) {
  if (e->tape) {
    if (adf_is_in_use(e->tape)) ad_tape_reset(e->tape);
    return true;
  }
  ad_tape *parent = call->tape;
  size_t limit = parent ? adf_pool_limit(&parent->pool) : SIZE_MAX;
  size_t used = parent ? adf_pool_used(&parent->pool) : 0;
  e->tape =
      parent ? adf_private_tape(parent, limit > used ? limit - used : 1) : ad_tape_create(NULL);
  if (!e->tape)
    return adf_host_fail(call, AD_ERROR_MEMORY,
                         "there is no memory for the tape of the Jacobian, or too many tapes are "
                         "alive; put a long run of large systems in a checkpointed loop");
  e->tape->team = NULL;
  return true;
}

/* Counts the private tape's memory as the user's tape's. */
static bool charge(adf_host_call *call, adf_equations *e) {
  size_t bytes = call->tape && e->tape ? ad_tape_peak_bytes(e->tape) : 0;
  if (bytes <= e->charged) return true;
  if (!adf_pool_charge(&call->tape->pool, bytes - e->charged))
    return adf_host_check(call, AD_ERROR_MEMORY);
  e->charged = bytes;
  return true;
}

/* Returns an id with which every result must belong. */
static uint64_t set_unknowns(const adf_equations *e, adf_unknowns unknowns, const double *point,
                             const double *tangents) {
  if (unknowns == ADF_AS_INPUTS) {
    ad_inputs(e->tape, e->n, point, e->x);
    return e->x[0].id;
  }
  uint64_t id = unknowns == ADF_AS_DUALS ? adf_new_direction() : 0;
  for (int64_t k = 0; k < e->n; k++) e->x[k] = (ad_real){point[k], id ? tangents[k] : 0, id};
  return id;
}

static ad_status check_results(const adf_equations *e, uint64_t like) {
  adf_mode found = adf_mode_of_all(e->n, e->y);
  if (adf_is_error(found.id)) return adf_mode_status(found);
  return adf_mode_covers(adf_mode_of(like), found.id) ? AD_OK : AD_ERROR_TAPE;
}

static bool explain(adf_host_call *call, const adf_equations *e, ad_status status) {
  const char *alone =
      call->tape && call->tape->team ? " (they cannot communicate through MPI)" : "";
  if (status == AD_ERROR_TAPE || status == AD_ERROR_MODE) {
    /* The operation that met the value has left a vaguer note. */
    if (call->tape) adf_forget_cause(call->tape, AD_ERROR_TAPE);
    adf_host_fail(call, AD_ERROR_TAPE,
                  "the equations used a value or an array from outside%s; list it among the "
                  "parameters, and make ranges on the evaluation's tape",
                  alone);
    adf_show(call->tape, AD_ERROR_TAPE);
    return false;
  }
  if (status == AD_OK || !e->tape) return adf_host_check(call, status);
  status = adf_show(e->tape, status);
  return adf_host_fail(call, status, "in the Jacobian of the equations%s: %s", alone,
                       ad_tape_message(e->tape));
}

bool adf_equations_evaluate(adf_host_call *call, adf_equations *e, adf_unknowns unknowns,
                            const double *point, const double *tangents, bool may_decline) {
  bool is_private = e->tape || unknowns != ADF_AS_DUALS || !adf_equations_are_few(e);
  if (call->status != AD_OK || (is_private && !open_tape(call, e))) return false;
  if (unknowns == ADF_AS_INPUTS) { /* sweeps will need these */
    e->x = adf_host_keep(call, e->n, sizeof *e->x);
    e->y = adf_host_keep(call, e->n, sizeof *e->y);
    if (!e->y) return false;
  }
  uint64_t like = set_unknowns(e, unknowns, point, tangents);
  ad_evaluation at = {.tape = is_private ? e->tape : call->tape, .parameters = e->frozen};
  lend_frozen_arrays(e);
  if (e->shape) at.x_array = ad_array_pack(e->tape, *e->shape, e->x);

  ad_status status = run(call, e, &at);
  if (status == AD_OK && e->shape) status = ad_array_unpack(at.y_array, e->y);
  if (status == AD_OK) status = check_results(e, like);
  if (status == AD_OK && is_private) status = adf_check_open(e->tape, call->caller);
  if (status == AD_ERROR_UNSUPPORTED && may_decline) return false;
  return explain(call, e, status) && charge(call, e);
}

bool adf_equations_sweep(adf_host_call *call, adf_equations *e, const double *seeds,
                         double *product) {
  ad_status status = ad_backward_seeded(e->tape, e->n, e->y, seeds);
  if (status == AD_OK) status = ad_adjoints(e->tape, e->n, e->x, product);
  return explain(call, e, status) && charge(call, e);
}

void adf_equations_close(adf_host_call *call, adf_equations *e) {
  ad_tape_destroy(e->tape);
  if (e->charged > 0) adf_pool_refund(&call->tape->pool, e->charged);
  e->tape = NULL;
  e->charged = 0;
}
