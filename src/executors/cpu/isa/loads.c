/* The loads of a block. Only its real points touch memory, never the padding of its last group. */
#include <stdlib.h>
#include <string.h>

#include "executors/cpu/isa/elements.h"

/* Adds one axis's part to the start of each run, whose counters follow each other or are picked. */
static void add_axis(int64_t *restrict starts, const adf_interpreter *state,
                     const adf_access *access, int axis, const int64_t *counters,
                     const int32_t *picks) {
  const int64_t stride = access->strides[axis];
  const int runs = state->runs;
  if (access->periods[axis]) {
    for (int r = 0; r < runs; r++)
      starts[r] += adf_step_along(access, axis, counters[picks ? picks[r] : r]);
  } else if (picks) {
    for (int r = 0; r < runs; r++) starts[r] += stride * counters[picks[r]];
  } else if (stride == (int32_t)stride && llabs(state->pass->plan->box.begin[axis]) <= INT32_MAX &&
             llabs(state->pass->plan->box.end[axis]) <= INT32_MAX) {
    for (int r = 0; r < runs; r++) /* which vectors can multiply */
      starts[r] += (int64_t)(int32_t)stride * (int32_t)counters[r];
  } else {
    for (int r = 0; r < runs; r++) starts[r] += stride * counters[r];
  }
}

static int64_t start_of_sole_run(const adf_access *access, const adf_interpreter *state) {
  const int column = state->pass->column_axis;
  int64_t start = state->is_batch ? 0 : adf_step_along(access, column, state->columns[0]);
  for (int axis = 0; axis < state->pass->plan->box.rank; axis++)
    if (axis != column)
      start += adf_step_along(access, axis, state->counters[axis][state->rows[0]]);
  return start;
}

/* The input is an address that is the same along a row, if there is one. */
static void find_starts(const adf_step *step, adf_interpreter *state) {
  const adf_access *access = adf_access_in(step, state);
  const int64_t *addresses = adf_integers(state, step->inputs[0]);
  int64_t *found = (int64_t *)adf_output(step, state, 0), *starts = found + ADF_STARTS_AT;
  const int32_t *rows = state->rows, *places = state->places;
  const int runs = state->runs, column = state->pass->column_axis;
  found[ADF_STRIDE_AT] = access->strides[column];
  found[ADF_IS_AFFINE_AT] = true;
  if (runs == 1) {
    starts[0] = start_of_sole_run(access, state) + (addresses ? addresses[rows[0]] : 0);
    return;
  }

  for (int r = 0; r < runs; r++) starts[r] = addresses ? addresses[rows[r]] : 0;
  bool are_consecutive = state->steps->periodic_count == 0 && rows[runs - 1] - rows[0] == runs - 1;
  for (int axis = 0; axis < state->pass->plan->box.rank; axis++) {
    if (access->strides[axis] == 0) continue;
    if (axis == column)
      add_axis(starts, state, access, axis, state->columns, NULL);
    else if (are_consecutive)
      add_axis(starts, state, access, axis, state->counters[axis] + rows[0], NULL);
    else
      add_axis(starts, state, access, axis, state->counters[axis], rows);
  }

  const int64_t stride = state->is_batch ? starts[1] - starts[0] : access->strides[column];
  bool is_affine = starts[runs - 1] == starts[0] + places[runs - 1] * stride;
  for (int r = 1; r < runs && is_affine; r++)
    is_affine = starts[r] == starts[0] + places[r] * stride;
  found[ADF_STRIDE_AT] = stride;
  found[ADF_IS_AFFINE_AT] = is_affine;
}

/* A run's last vector spills into the next run, which is written afterwards, or into padding. */
static void load_runs(double *restrict z, const double *origin, const int64_t *starts,
                      const adf_interpreter *state) {
  const int32_t *places = state->places;
  for (int r = 0, runs = state->runs; r < runs; r++) {
    const double *from = origin + starts[r];
    int k = places[r], end = places[r + 1];
    for (; k + LANES <= end; k += LANES, from += LANES) put_vector(z + k, vector_at(from));
    if (k < end) put_vector(z + k, load_first(from, end - k));
  }
}

static void load_doubles(const adf_step *step, adf_interpreter *state) {
  double *buffer = state->buffers[step->instruction->detail];
  double *restrict z = adf_output(step, state, 0);
  const adf_elements e = adf_elements_of(step, state);
  state->values[step->outputs[0]].at = z;
  if (adf_is_contiguous(&e) && e.is_affine) {
    double *run = buffer + (e.offset + e.starts[0]);
    adf_prefetch_after(step, state, run);
    if (state->count % ADF_GROUP == 0)
      state->values[step->outputs[0]].at = run;
    else
      memcpy(z, run, (size_t)state->count * sizeof *run);
  } else if (adf_is_contiguous(&e) && state->runs < state->count) {
    adf_prefetch_runs(step, state, buffer + e.offset, &e);
    load_runs(z, buffer + e.offset, e.starts, state);
  } else {
    ADF_FOR_EACH_ELEMENT(state, e, z[k] = buffer[element]);
  }
}

#define DEFINE_INTEGER_LOAD(name, from, to)                                 \
  static void name(const adf_step *step, adf_interpreter *state) {          \
    const from *buffer = state->buffers[step->instruction->detail];         \
    to *restrict z = (to *)adf_output(step, state, 0);                      \
    const adf_elements e = adf_elements_of(step, state);                    \
    if (adf_is_contiguous(&e) && e.is_affine) {                             \
      const from *run = buffer + (e.offset + e.starts[0]);                  \
      int count = state->count;                                             \
      if (step->prefetches) adf_prefetch(run, (size_t)count * sizeof *run); \
      for (int k = 0; k < count; k++) z[k] = (to)run[k];                    \
    } else {                                                                \
      ADF_FOR_EACH_ELEMENT(state, e, z[k] = (to)buffer[element]);           \
    }                                                                       \
  }
DEFINE_INTEGER_LOAD(load_int32, int32_t, double)
DEFINE_INTEGER_LOAD(load_int64, int64_t, double)
DEFINE_INTEGER_LOAD(load_int32_address, int32_t, int64_t)
DEFINE_INTEGER_LOAD(load_int64_address, int64_t, int64_t)

adf_step_function adf_resolve_load(const adf_step *step) {
  if (step->kind == ADF_STEP_STARTS) return find_starts;
  if (step->type == ADF_FLOAT64) return load_doubles;
  if (step->kind == ADF_STEP_LOAD_ADDRESS)
    return step->type == ADF_INT32 ? load_int32_address : load_int64_address;
  return step->type == ADF_INT32 ? load_int32 : load_int64;
}
