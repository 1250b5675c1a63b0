/* See batches.h. */
#include "drivers/batches.h"

#include <inttypes.h>
#include <string.h>

#include "tape/team.h"

static void give_rows(const adf_batch *batch, int64_t place, int64_t count, adf_bundle *to,
                      void *data) {
  const adf_matrices *m = data;
  if (m->given && batch->width == ADF_BATCH) {
    const double *rows = m->given + batch->first * m->given_step + place;
    for (int64_t k = 0; k < count; k++)
      for (int d = 0; d < ADF_BATCH; d++) to[k].at[d] = rows[d * m->given_step + k];
    return;
  }
  for (int d = 0; d < batch->width; d++) {
    const int64_t direction = batch->first + d;
    if (m->given) {
      const double *row = m->given + direction * m->given_step + place;
      for (int64_t k = 0; k < count; k++) to[k].at[d] = row[k];
    } else if (direction >= place && direction < place + count) {
      to[direction - place].at[d] = 1;
    }
  }
}

static void take_rows(const adf_batch *batch, int64_t place, int64_t count, const adf_bundle *from,
                      void *data) {
  const adf_matrices *m = data;
  const int64_t step = m->taken_place_step;
  if (m->taken_step == 1 && batch->width == ADF_BATCH) {
    for (int64_t k = 0; k < count; k++)
      memcpy(m->taken + batch->first + (place + k) * step, &from[k], sizeof *from);
    return;
  }
  for (int d = 0; d < batch->width; d++) {
    double *row = m->taken + (batch->first + d) * m->taken_step + place * step;
    for (int64_t k = 0; k < count; k++) row[k * step] = from[k].at[d];
  }
}

adf_batch_job adf_job_for_matrices(int64_t directions, adf_matrices *matrices) {
  return (adf_batch_job){
      .directions = directions, .give = give_rows, .take = take_rows, .data = matrices};
}

ad_status adf_check_matrices(ad_tape *tape, const char *caller, int64_t directions,
                             const double *given, int64_t given_count, const double *taken,
                             int64_t taken_count) {
  const int64_t most = INT64_MAX / (int64_t)sizeof(double) / (directions > 0 ? directions : 1);
  if (directions < 0)
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the count of directions is negative (%" PRId64 ")", caller, directions);
  if (given_count > most || taken_count > most)
    return adf_fail(tape, AD_ERROR_OVERFLOW,
                    "%s: the bytes of %" PRId64 " directions do not fit 64 bits; take fewer",
                    caller, directions);
  if ((directions * given_count > 0 && !given) || (directions * taken_count > 0 && !taken))
    return adf_fail(tape, AD_ERROR_ARGUMENT, "%s: an array is a null pointer", caller);
  if (adf_do_numbers_overlap(given, directions * given_count, taken, directions * taken_count))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "%s: the directions overlap their products; give each an array of its own",
                    caller);
  return AD_OK;
}

/* A team's ranks must sweep in step, and only single passes find the origins of NaNs. */
static bool takes_batches(const ad_tape *tape) { return !tape->team && !tape->trace; }

static bool sweep(const adf_driver_call *call, adf_batch_job job, bool is_forward) {
  const adf_port inputs = {call->n, call->x, 0}, results = {call->m, call->y, 0};
  job.caller = call->caller;
  job.is_forward = is_forward;
  job.source_count = job.sink_count = 1;
  job.sources = is_forward ? &inputs : &results;
  job.sinks = is_forward ? &results : &inputs;
  return !adf_entry_without_batches(call->tape) && adf_sweep_batches(call->tape, &job) == AD_OK;
}

bool adf_pull_products(const adf_driver_call *call, adf_batch_job job) {
  return takes_batches(call->tape) && job.directions >= ADF_FEWEST_PULLED &&
         sweep(call, job, false);
}

/* The values may overwrite the point, which duals would need. So they wait until the end. */
static bool record_and_push(adf_driver_call *call, const double *x, adf_batch_job job,
                            size_t memory_limit) {
  ad_tape *tape = call->tape;
  if (!takes_batches(tape) || job.directions < ADF_FEWEST_PUSHED || call->n == 0) return false;
  double *values = call->values;
  const size_t usual_limit = adf_pool_limit(&tape->pool);
  call->values = NULL;
  if (memory_limit < usual_limit) adf_pool_set_limit(&tape->pool, memory_limit);
  bool is_done = ad_inputs(tape, call->n, x, call->x) == AD_OK &&
                 adf_driver_call_run(call, call->x[0].id) == AD_OK;
  adf_pool_set_limit(&tape->pool, usual_limit);
  is_done = is_done && adf_failure_to_record(tape) == AD_OK && sweep(call, job, true);
  for (int64_t k = 0; k < call->m && is_done && values; k++) values[k] = call->y[k].value;
  call->values = values;
  adf_driver_call_clear(call);
  return is_done;
}

bool adf_push_products(adf_driver_call *call, const double *x, adf_batch_job job) {
  return record_and_push(call, x, job, SIZE_MAX);
}

/* The size of a recording that may stand in for duals: a fixed amount, and some statements for each
 * input and result. */
static size_t allowance(const adf_driver_call *call) {
  return ((size_t)128 << 20) + (size_t)(call->n + call->m) * 256;
}

void adf_begin_probe(ad_tape *tape) {
  tape->has_met_external = false;
  tape->array_bytes_made = 0;
}

bool adf_suits_recording(const adf_driver_call *call) {
  return !call->tape->has_met_external && call->tape->array_bytes_made < allowance(call);
}

bool adf_push_in_place_of_duals(adf_driver_call *call, const double *x, adf_batch_job job) {
  call->tape->stands_in_for_duals = true;
  const bool is_done =
      record_and_push(call, x, job, adf_pool_used(&call->tape->pool) + 2 * allowance(call));
  call->tape->stands_in_for_duals = false;
  return is_done;
}
