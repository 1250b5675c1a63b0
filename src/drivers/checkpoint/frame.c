/* See frame.h. */
#include "drivers/checkpoint/frame.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "drivers/parts.h"
#include "tape/base/threads.h"
#include "tape/tape.h"

#define MOST_ELEMENTS (INT64_C(1) << 40)

ad_buffer ad_buffer_scalars(int64_t count, const ad_real *scalars) {
  return (ad_buffer){.count = count, .scalars = (ad_real *)scalars};
}

ad_buffer ad_buffer_arrays(int64_t count, const ad_array *arrays) {
  return (ad_buffer){.count = count, .arrays = (ad_array *)arrays};
}

ad_buffer ad_buffer_bytes(int64_t count, const void *bytes) {
  return (ad_buffer){.count = count, .bytes = (void *)bytes};
}

/* Each buffer of bytes starts on a cache line, which suits any type. */
static void count_in(adf_counts *counts, ad_buffer buffer) {
  if (buffer.scalars) counts->scalars += buffer.count;
  if (buffer.arrays) counts->arrays += buffer.count;
  if (buffer.bytes) counts->bytes += adf_pieces(buffer.count, ADF_CACHE_LINE) * ADF_CACHE_LINE;
}

static ad_status measure(ad_tape *tape, const char *what, int64_t count, const ad_buffer *buffers,
                         adf_counts *counts) {
  if (count < 0 || (count > 0 && !buffers))
    return adf_fail(tape, AD_ERROR_ARGUMENT,
                    "ad_checkpoint_loop: the list of %s buffers is a null pointer, or its count "
                    "(%" PRId64 ") is negative",
                    what, count);
  for (int64_t k = 0; k < count; k++) {
    if (!adf_is_sound_buffer(buffers[k]))
      return adf_fail(tape, buffers[k].count > MOST_ELEMENTS ? AD_ERROR_LIMIT : AD_ERROR_ARGUMENT,
                      "ad_checkpoint_loop: %s buffer %" PRId64 " has a count of %" PRId64
                      "; give 0 to 2^40 elements, and exactly one pointer that is not null",
                      what, k, buffers[k].count);
    count_in(counts, buffers[k]);
    if (counts->scalars + counts->arrays + counts->bytes > MOST_ELEMENTS)
      return adf_fail(tape, AD_ERROR_LIMIT,
                      "ad_checkpoint_loop: the buffers hold more than 2^40 elements in all");
  }
  return AD_OK;
}

ad_status adf_step_buffers_measure(adf_step_buffers *frame, ad_tape *tape,
                                   const ad_time_loop *loop) {
  ad_status status = measure(tape, "state", loop->state_count, loop->state, &frame->state);
  if (status != AD_OK) return status;
  frame->all = frame->state;
  frame->all.scalars++;
  return measure(tape, "parameter", loop->parameter_count, loop->parameters, &frame->all);
}

static void copy(ad_buffer to, ad_buffer from) {
  size_t count = (size_t)from.count;
  if (to.scalars && from.scalars) memcpy(to.scalars, from.scalars, count * sizeof *to.scalars);
  if (to.arrays && from.arrays) memcpy(to.arrays, from.arrays, count * sizeof *to.arrays);
  if (to.bytes && from.bytes) memcpy(to.bytes, from.bytes, count);
}

static ad_buffer copy_in(const adf_step_buffers *frame, adf_counts *used, ad_buffer given) {
  ad_buffer own = {given.count, given.scalars ? frame->scalars + used->scalars : NULL,
                   given.arrays ? frame->arrays + used->arrays : NULL,
                   given.bytes ? frame->bytes + used->bytes : NULL};
  copy(own, given);
  count_in(used, given);
  return own;
}

bool adf_step_buffers_fill(adf_step_buffers *frame, adf_pool *pool, const ad_time_loop *loop) {
  frame->buffers =
      adf_take(pool, (size_t)(loop->state_count + loop->parameter_count), sizeof *frame->buffers);
  frame->scalars = adf_take(pool, (size_t)frame->all.scalars, sizeof *frame->scalars);
  frame->arrays = adf_take(pool, (size_t)frame->all.arrays, sizeof *frame->arrays);
  frame->bytes = adf_take(pool, (size_t)frame->all.bytes, 1);
  if (!frame->buffers || !frame->scalars || !frame->arrays || !frame->bytes) return false;

  memset(frame->bytes, 0, (size_t)frame->all.bytes);
  adf_counts used = {0};
  ad_buffer *next = frame->buffers;
  for (int64_t k = 0; k < loop->state_count; k++) *next++ = copy_in(frame, &used, loop->state[k]);
  frame->scalars[used.scalars++] = ad_constant(0);
  for (int64_t k = 0; k < loop->parameter_count; k++)
    *next++ = copy_in(frame, &used, loop->parameters[k]);
  return true;
}

void adf_step_buffers_deliver(const adf_step_buffers *frame, const ad_time_loop *loop) {
  for (int64_t k = 0; k < loop->state_count; k++) copy(loop->state[k], frame->buffers[k]);
}

void adf_step_buffers_free(adf_step_buffers *frame, adf_pool *pool) {
  void *owned[] = {frame->buffers, frame->scalars, frame->arrays, frame->bytes};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) adf_give(pool, owned[k]);
}

void adf_spoil_state(const ad_time_loop *loop, ad_status status) {
  for (int64_t k = 0; loop->state && k < loop->state_count; k++) {
    ad_buffer buffer = loop->state[k];
    if (!adf_is_sound_buffer(buffer)) continue;
    for (int64_t n = 0; buffer.scalars && n < buffer.count; n++)
      buffer.scalars[n] = adf_error_value(NAN, status);
    for (int64_t n = 0; buffer.arrays && n < buffer.count; n++)
      buffer.arrays[n] = (ad_array){adf_error_id(status)};
  }
}

ad_status adf_refuse_parameter_write(ad_tape *tape, const char *what) {
  return adf_fail(tape, AD_ERROR_ARGUMENT,
                  "it changed a parameter's %s; move that buffer into the state", what);
}
