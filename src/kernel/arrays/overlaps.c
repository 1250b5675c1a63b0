/* Finds gradient buffers that overlap each other, or borrowed values. They would come out wrong, so
 * they are never written, and the tape fails until it is reset. */
#include <stdlib.h>
#include <string.h>

#include "kernel/arrays/gradients.h"

/* A user's buffer. Its bounds count doubles from address 0. */
typedef struct {
  uintptr_t origin, begin, end;
  adf_data *data;
  bool is_gradient;
} span;

static span span_of(adf_data *data, const double *buffer, bool is_gradient) {
  uintptr_t origin = (uintptr_t)buffer / sizeof *buffer;
  span made = {origin, origin, origin + 1, data, is_gradient};
  for (int d = 0; d < data->user_shape.rank; d++) {
    int64_t reach = (data->user_shape.extents[d] - 1) * data->user_shape.strides[d];
    *(reach < 0 ? &made.begin : &made.end) += (uintptr_t)reach;
  }
  return made;
}

static int by_beginning(const void *a, const void *b) {
  uintptr_t x = ((const span *)a)->begin, y = ((const span *)b)->begin;
  return (x > y) - (x < y);
}

/* Counts the spans, and writes them unless `spans` is null. */
static size_t list_spans(const adf_workspace *workspace, span *spans) {
  size_t count = 0;
  for (adf_data *data = workspace->listed; data; data = data->next_listed) {
    if (data->size == 0) continue;
    if (data->lent && spans) spans[count] = span_of(data, data->lent, false);
    count += data->lent != NULL;
    if (data->gradient && spans) spans[count] = span_of(data, data->gradient, true);
    count += data->gradient != NULL;
  }
  return count;
}

/* Sets the bit of each of a span's elements, and tells if any was set before. */
static bool mark(const span *s, uintptr_t first, uint8_t *bits) {
  bool was_set = false;
  const ad_shape *shape = &s->data->user_shape;
  int64_t length = shape->rank ? shape->extents[shape->rank - 1] : 1;
  uintptr_t stride = shape->rank ? (uintptr_t)shape->strides[shape->rank - 1] : 0;
  for (int64_t row = 0; row < s->data->size; row += length) {
    uintptr_t bit = s->origin + (uintptr_t)adf_user_offset(s->data, row) - first;
    for (int64_t k = 0; k < length; k++, bit += stride) {
      was_set |= bits[bit / 8] >> bit % 8 & 1;
      bits[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
  }
  return was_set;
}

/* Strided buffers may interleave, so spans whose bounds meet are compared element by element. */
static void check_cluster(adf_workspace *workspace, size_t count, const span *spans,
                          uintptr_t end) {
  bool has_gradient = false, overlaps = false;
  for (size_t k = 0; k < count; k++) has_gradient |= spans[k].is_gradient;
  if (count == 1 || !has_gradient) return;
  size_t bytes = (end - spans->begin) / 8 + 1;
  uint8_t *bits = adf_workspace_take(workspace, bytes, 1);
  if (!bits) return;
  memset(bits, 0, bytes);
  for (size_t k = 0; k < count; k++)
    if (!spans[k].is_gradient) mark(&spans[k], spans->begin, bits);
  for (size_t k = 0; k < count; k++)
    if (spans[k].is_gradient) overlaps |= mark(&spans[k], spans->begin, bits);
  adf_workspace_give(workspace, bits);
  if (!overlaps) return;
  for (size_t k = 0; k < count; k++)
    if (spans[k].is_gradient) spans[k].data->gradient = NULL;
  adf_break(workspace->tape,
            adf_fail(workspace->tape, AD_ERROR_ARGUMENT,
                     "ad_backward: an array's gradient buffer overlaps another's, or a borrowed "
                     "array; give each input a gradient of its own"));
}

void adf_check_overlaps(adf_workspace *workspace) {
  size_t count = workspace->overlaps_checked ? 0 : list_spans(workspace, NULL);
  span *spans = count > 1 ? adf_workspace_take(workspace, count, sizeof *spans) : NULL;
  if (!spans) return;
  list_spans(workspace, spans);
  qsort(spans, count, sizeof *spans, by_beginning);
  for (size_t first = 0, last = 0; first < count; first = last) {
    uintptr_t end = spans[first].end;
    for (; last < count && spans[last].begin < end; last++)
      if (spans[last].end > end) end = spans[last].end;
    check_cluster(workspace, last - first, spans + first, end);
  }
  workspace->overlaps_checked = workspace->status == AD_OK;
  adf_check(workspace, workspace->tape->broken);
  adf_workspace_give(workspace, spans);
}
