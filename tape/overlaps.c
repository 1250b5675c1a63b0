/* Finds gradient buffers that overlap each other, or borrowed values. */
#include "tape/overlaps.h"

#include <adfold/limits.h>
#include <stdlib.h>
#include <string.h>

#include "tape/tape.h"

/* Addresses here count doubles. */
static uintptr_t origin_of(const adf_user_buffer *buffer) {
  return (uintptr_t)buffer->origin / sizeof(double);
}

/* The lowest element's address for a side of -1, and the highest's for 1. */
static uintptr_t bound_of(const adf_user_buffer *buffer, int side) {
  uintptr_t bound = origin_of(buffer);
  for (int d = 0; d < buffer->rank; d++)
    if (buffer->strides[d] * side > 0)
      bound += (uintptr_t)((buffer->extents[d] - 1) * buffer->strides[d]);
  return bound;
}

static int by_beginning(const void *a, const void *b) {
  uintptr_t x = bound_of(a, -1), y = bound_of(b, -1);
  return (x > y) - (x < y);
}

/* Counts the buffers, and writes them unless `buffers` is null. */
static size_t list_buffers(ad_tape *tape, adf_user_buffer *buffers) {
  adf_attachment *attachment = tape->attachment;
  size_t count = adf_list_outlets(tape, buffers);
  if (attachment) count += attachment->list_buffers(attachment, buffers ? buffers + count : NULL);
  return count;
}

/* Sets the bit of each of a buffer's elements, and tells if any was set before. */
static bool mark(const adf_user_buffer *buffer, uintptr_t first, uint8_t *bits) {
  bool was_set = false;
  int64_t index[AD_MAX_RANK] = {0};
  uintptr_t bit = origin_of(buffer) - first;
  for (int d = 0; d >= 0;) {
    was_set |= bits[bit / 8] >> bit % 8 & 1;
    bits[bit / 8] |= (uint8_t)(1 << bit % 8);
    for (d = buffer->rank - 1; d >= 0 && ++index[d] == buffer->extents[d]; d--) {
      bit -= (uintptr_t)((index[d] - 1) * buffer->strides[d]);
      index[d] = 0;
    }
    if (d >= 0) bit += (uintptr_t)buffer->strides[d];
  }
  return was_set;
}

/* Strided buffers may interleave, so those whose bounds meet are compared element by element. */
static ad_status check_cluster(ad_tape *tape, size_t count, const adf_user_buffer *buffers,
                               uintptr_t last) {
  bool has_gradient = false, overlaps = false;
  for (size_t k = 0; k < count; k++) has_gradient |= buffers[k].gradient != NULL;
  if (count == 1 || !has_gradient) return AD_OK;
  uintptr_t first = bound_of(buffers, -1);
  size_t bytes = (last - first) / 8 + 1;
  uint8_t *bits = adf_take(&tape->pool, bytes, 1);
  if (!bits) return adf_note(tape, AD_ERROR_MEMORY);
  memset(bits, 0, bytes);
  for (size_t k = 0; k < count; k++)
    if (!buffers[k].gradient) mark(&buffers[k], first, bits);
  for (size_t k = 0; k < count; k++)
    if (buffers[k].gradient) overlaps |= mark(&buffers[k], first, bits);
  adf_give(&tape->pool, bits);
  if (!overlaps) return AD_OK;
  for (size_t k = 0; k < count; k++)
    if (buffers[k].gradient) *buffers[k].gradient = NULL;
  adf_break(tape, adf_fail(tape, AD_ERROR_ARGUMENT,
                           "ad_backward: an input's gradient buffer overlaps another's, or a "
                           "borrowed array; give each input a gradient of its own"));
  return AD_OK;
}

ad_status adf_check_overlaps(ad_tape *tape) {
  size_t count = tape->overlaps_checked ? 0 : list_buffers(tape, NULL);
  if (count <= 1) return AD_OK;
  adf_user_buffer *buffers = adf_take(&tape->pool, count, sizeof *buffers);
  if (!buffers) return adf_note(tape, AD_ERROR_MEMORY);
  list_buffers(tape, buffers);
  qsort(buffers, count, sizeof *buffers, by_beginning);
  ad_status status = AD_OK;
  for (size_t first = 0, end = 0; first < count && status == AD_OK; first = end) {
    uintptr_t last = bound_of(&buffers[first], 1);
    for (; end < count && bound_of(&buffers[end], -1) <= last; end++)
      if (bound_of(&buffers[end], 1) > last) last = bound_of(&buffers[end], 1);
    status = check_cluster(tape, end - first, buffers + first, last);
  }
  adf_give(&tape->pool, buffers);
  tape->overlaps_checked = status == AD_OK;
  return status;
}
