/* Checks the arguments of a reduction, and holds what it needs while it runs. */
#include "reducers/arrays/call.h"

#include <adfold/operations.h>
#include <stdlib.h>
#include <string.h>

#include "tape/lane.h"

static bool fits_memory(int64_t count, int width) {
  return count >= 0 && count <= INT64_MAX / (AD_MAX_WIDTH * (int64_t)sizeof(ad_real)) && width > 0;
}

static void open_call(adf_call *call, const char *caller, int64_t count, const ad_real *x) {
  call->caller = caller;
  call->count = count;
  call->x = x;
  call->first_id = 0;
  call->tape = NULL;
  call->is_directed = false;
  call->scratch_count = 0;
}

/* Messages go to the tape of the first value that has one, so that is found before any check. */
static void find_first_id(adf_call *call, int width) {
  if (!call->x || call->count <= 0) return;
  int64_t values = fits_memory(call->count, width) ? call->count * width : 1, first = 0;
  while (first < values && call->x[first].id == 0) first++;
  call->first_id = first < values ? call->x[first].id : 0;
  if (adf_is_variable(call->first_id) || ad_detail_is_node(call->first_id) ||
      adf_is_directed(call->first_id))
    call->tape = adf_tape_of(call->first_id);
}

static ad_status check_array(const adf_call *call, const char *what, int64_t count,
                             const ad_real *array) {
  if (count < 0 || (count > 0 && !array))
    return adf_fail(call->tape, AD_ERROR_ARGUMENT,
                    "%s: the array of %" PRId64 " %s is null, or its count is negative",
                    call->caller, count, what);
  if (!fits_memory(count, call->reducer.width))
    return adf_fail(call->tape, AD_ERROR_OVERFLOW,
                    "%s: %" PRId64 " %s are more than memory can hold", call->caller, count, what);
  return AD_OK;
}

/* A reducer's rules and its adjoint give only first derivatives, so its join takes their place. A
 * lone term is never joined, and a norm's is not its own result. */
static ad_status use_join(adf_call *call) {
  call->is_directed = true;
  call->reducer.detail = NULL;
  call->reducer.adjoint = NULL;
  if (call->reducer.join != AD_NORM2->join) return AD_OK;
  ad_real *sizes = adf_call_take(call, call->count, sizeof *sizes);
  if (!sizes) return adf_note(call->tape, AD_ERROR_MEMORY);
  for (int64_t k = 0; k < call->count; k++) sizes[k] = (ad_abs)(call->x[k]);
  call->x = sizes;
  return AD_OK;
}

static ad_status check_elements(adf_call *call) {
  ad_status status = check_array(call, "elements", call->count, call->x);
  if (status != AD_OK || !adf_has_directed(call->tape)) return status;
  for (int64_t k = 0; k < call->count * call->reducer.width; k++)
    if (adf_may_be_directed(call->x[k].id)) return use_join(call);
  return AD_OK;
}

ad_status adf_call_begin(adf_call *call, const char *caller, const ad_reducer *reducer,
                         int64_t count, const ad_real *x) {
  open_call(call, caller, count, x);
  bool sound = adf_check_reducer(NULL, caller, reducer, &call->reducer) == AD_OK;
  find_first_id(call, sound ? call->reducer.width : 1);
  if (sound) return check_elements(call);
  ad_status status = adf_check_reducer(call->tape, caller, reducer, &call->reducer);
  call->reducer.width = 0;
  return status;
}

ad_status adf_call_begin_wide(adf_call *call, const char *caller, int width, int64_t count,
                              const ad_real *x) {
  open_call(call, caller, count, x);
  bool sound = width >= 1 && width <= AD_MAX_WIDTH;
  call->reducer.width = sound ? width : 0;
  find_first_id(call, sound ? width : 1);
  if (sound) return check_array(call, "elements", count, x);
  return adf_fail(call->tape, width < 1 ? AD_ERROR_ARGUMENT : AD_ERROR_LIMIT,
                  "%s: the width is %d; give 1 to %d", caller, width, AD_MAX_WIDTH);
}

ad_status adf_call_results(adf_call *call, int64_t count, const ad_real *results) {
  ad_status status = check_array(call, "results", count, results);
  if (status != AD_OK || count == 0 || call->count == 0) return status;
  size_t element = (size_t)call->reducer.width * sizeof(ad_real);
  uintptr_t from = (uintptr_t)call->x, to = (uintptr_t)results;
  if (from >= to + (size_t)count * element || to >= from + (size_t)call->count * element)
    return AD_OK;
  ad_real *copy = adf_call_take(call, call->count, element);
  if (!copy) return adf_note(call->tape, AD_ERROR_MEMORY);
  call->x = memcpy(copy, call->x, (size_t)call->count * element);
  return AD_OK;
}

ad_status adf_call_box(const adf_call *call, int rank, const int64_t *extents) {
  if (rank < 1 || rank > AD_MAX_RANK || !extents)
    return adf_fail(call->tape, rank > AD_MAX_RANK ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                    "%s: the rank is %d, or the extents are null; give 1 to %d extents",
                    call->caller, rank, AD_MAX_RANK);
  int64_t size = 1;
  bool empty = false;
  for (int axis = 0; axis < rank; axis++) {
    if (extents[axis] < 0)
      return adf_fail(call->tape, AD_ERROR_ARGUMENT, "%s: axis %d has the negative extent %" PRId64,
                      call->caller, axis, extents[axis]);
    empty = empty || extents[axis] == 0;
    if (__builtin_mul_overflow(size, adf_greater(extents[axis], 1), &size))
      return adf_fail(call->tape, AD_ERROR_OVERFLOW,
                      "%s: the box's size overflows 64 bits at axis %d, of extent %" PRId64,
                      call->caller, axis, extents[axis]);
  }
  if (empty) size = 0;
  if (size == call->count) return AD_OK;
  return adf_fail(call->tape, AD_ERROR_SHAPE,
                  "%s: the box has %" PRId64 " elements, but the array has %" PRId64, call->caller,
                  size, call->count);
}

void *adf_call_take(adf_call *call, int64_t count, size_t size) {
  size_t bytes;
  if (call->scratch_count == ADF_SCRATCH_PIECES ||
      __builtin_mul_overflow((size_t)adf_greater(count, 1), size, &bytes))
    return NULL;
  void *memory = call->tape ? adf_take(&call->tape->pool, bytes, 1) : malloc(bytes);
  call->scratch[call->scratch_count++] = memory;
  return memory;
}

void adf_call_end(adf_call *call) {
  for (int k = 0; k < call->scratch_count; k++)
    if (call->tape)
      adf_give(&call->tape->pool, call->scratch[k]);
    else
      free(call->scratch[k]);
}

ad_status adf_call_refuse(const adf_call *call, ad_status status, int64_t count, ad_real *results) {
  /* Whatever width a bad reducer was meant to have, an element has at least one value. */
  int width = call->reducer.width > 0 ? call->reducer.width : 1;
  if (results && fits_memory(count, width))
    for (int64_t k = 0; k < count * width; k++) results[k] = adf_error_value(NAN, status);
  return status;
}

bool adf_call_mode(const adf_call *call, adf_mode *mode) {
  *mode = (adf_mode){call->first_id, call->tape};
  if (adf_is_forward(*mode)) mode->id |= AD_DETAIL_DERIVED;
  if (!adf_is_reverse(*mode)) return mode->id == 0 || adf_is_forward(*mode);

  /* An entry would hide which term a NaN came from. */
  if (adf_is_traced(mode->id)) return false;

  /* The body of a loop's reduction is swept at once, so an entry would save nothing there. */
  const adf_lane *lent = adf_lent_lane();
  if (lent && lent->role == ADF_SCRATCH_LANE) return false;
  return call->tape && adf_owns(call->tape, call->first_id);
}

ad_status adf_first_error(int64_t count, const ad_real *results) {
  adf_mode sound = {0};
  for (int64_t k = 0; k < count; k++) {
    uint64_t id = results[k].id;
    if (adf_is_error(id)) return adf_error_status(id);
    if (!adf_is_variable(id) || adf_mode_covers(sound, id)) continue;
    sound = adf_mode_of(id);
    if (adf_is_error(sound.id)) return adf_mode_status(sound);
  }
  return AD_OK;
}

bool adf_gather(adf_mode mode, int64_t count, adf_terms terms, double *values) {
  /* The ids that a mode covers are one range, and the constant's. */
  bool reverse = adf_is_reverse(mode), misfit = false;
  uint64_t lowest =
      reverse ? adf_variable_id(mode.tape, 0) : mode.id & ~(uint64_t)AD_DETAIL_DERIVED;
  uint64_t span = AD_DETAIL_ID_STEP * (reverse ? mode.tape->id_count : 1);
  for (int64_t k = 0; k < count; k++) {
    const ad_real *term = adf_term(terms, k);
    values[k] = term->value;
    if (AD_DETAIL_UNLIKELY(term->id - lowest >= span) && term->id != 0) misfit = true;
  }
  return !misfit;
}

bool adf_has_node(int64_t count, adf_terms terms) {
  for (int64_t k = 0; k < count; k++)
    if (ad_detail_is_node(adf_term(terms, k)->id)) return true;
  return false;
}

static bool run_range(int64_t begin, int64_t end, bool (*task)(int64_t, void *), void *data) {
  fenv_t traps = adf_mask_traps();
  while (begin < end && task(begin, data)) begin++;
  adf_restore_traps(&traps);
  return begin == end;
}

bool adf_run_tasks(int threads, int64_t count, bool (*task)(int64_t number, void *data),
                   void *data) {
  if (threads == 1) return run_range(0, count, task, data);
  bool done = true;
#pragma omp parallel for num_threads(threads) reduction(&& : done)
  for (int part = 0; part < threads; part++)
    done = run_range(count * part / threads, count * (part + 1) / threads, task, data) && done;
  return done;
}
