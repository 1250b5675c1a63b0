/* An input's adjoint is the user's own gradient buffer wherever it can be, so that a sweep writes
 * each gradient once. */
#include "arrays/gradients.h"

#include <inttypes.h>
#include <string.h>

#include "arrays/digest.h"
#include "arrays/history.h"
#include "runtime/origins/origins.h"
#include "tape/base/mix.h"

void adf_gradients_list(adf_data *data) {
  if (data->is_listed || (!adf_is_reverse(data->mode) && !data->lent)) return;
  adf_data_hold(data);
  data->is_listed = true;
  data->next_listed = data->workspace->listed;
  data->workspace->listed = data;
  if (data->lent || data->gradient) data->workspace->tape->overlaps_checked = false;
}

size_t adf_gradients_list_buffers(adf_attachment *attachment, adf_user_buffer *buffers) {
  size_t count = 0;
  for (adf_data *data = ((adf_workspace *)attachment)->listed; data; data = data->next_listed) {
    if (data->size == 0) continue;
    const ad_shape *shape = &data->user_shape;
    if (data->lent && buffers)
      buffers[count] =
          (adf_user_buffer){data->lent, shape->rank, shape->extents, shape->strides, NULL};
    count += data->lent != NULL;
    if (data->gradient && buffers)
      buffers[count] = (adf_user_buffer){data->gradient, shape->rank, shape->extents,
                                         shape->strides, &data->gradient};
    count += data->gradient != NULL;
  }
  return count;
}

static bool sums_in_place(const adf_data *data) {
  return data->gradient && adf_reaches_user(data) && adf_is_dense(&data->user_shape);
}

bool adf_adjoint_begin(adf_data *data, bool *fresh) {
  *fresh = !data->adjoint;
  if (*fresh) data->adjoint = sums_in_place(data) ? data->gradient : adf_buffer_create(data);
  return data->adjoint != NULL;
}

double *adf_adjoint_of(adf_data *data) {
  bool fresh;
  if (!adf_adjoint_begin(data, &fresh)) return NULL;
  return !fresh || adf_buffer_fill(data, data->adjoint, 0) ? data->adjoint : NULL;
}

static void free_adjoint(adf_data *data) {
  if (data->adjoint != data->gradient) adf_buffer_release(data, data->adjoint);
  data->adjoint = NULL;
}

bool adf_adjoint_pass_on(adf_data *from, adf_data *to) {
  bool fresh, passed = true;
  if (from->adjoint && to && !to->adjoint && !sums_in_place(to)) {
    to->adjoint = from->adjoint;
    from->adjoint = NULL;
  } else if (from->adjoint && to) {
    passed = adf_adjoint_begin(to, &fresh) &&
             (fresh ? adf_buffer_copy(to, to->adjoint, NULL, from->adjoint)
                    : adf_buffer_add(to, to->adjoint, from->adjoint));
  }
  free_adjoint(from);
  return passed;
}

uint64_t adf_checksum(const adf_data *data) {
  if (data->user_shape.memory == AD_MEMORY_DEVICE)
    return adf_buffer_digest(data, &data->user_shape, data->lent);
  if (adf_is_dense(&data->user_shape))
    return adf_digest(data->workspace->tape, 0, (size_t)data->size * sizeof(double), data->lent);
  uint64_t sum = 0;
  for (int64_t k = 0; k < data->size; k++) {
    uint64_t bits;
    memcpy(&bits, data->lent + adf_user_offset(data, k), sizeof bits);
    sum = adf_digest_word(sum, bits);
  }
  return sum;
}

ad_status adf_gradients_begin(adf_attachment *attachment) {
  adf_workspace *workspace = (adf_workspace *)attachment;
  adf_visit visit = adf_enter_unchecked(workspace, "ad_backward");
  adf_run_waiting(workspace);
  if (workspace->tape->trace) adf_trace_seeded_arrays(workspace);
  if (workspace->tape->options.check_borrowed)
    for (const adf_data *data = workspace->listed; data; data = data->next_listed)
      if (data->lent && adf_checksum(data) != data->checksum)
        adf_refuse(workspace, AD_ERROR_CHANGED,
                   "a borrowed array of %" PRId64
                   " elements has changed since ad_array_borrow; leave it alone until the last "
                   "sweep, or copy it with ad_array_input",
                   data->size);
  return adf_leave(&visit);
}

/* A device's gradient is filled by a kernel, which runs only in a sound call. */
static void spoil_gradients(adf_workspace *workspace) {
  ad_status failure = workspace->status;
  for (const adf_data *data = workspace->listed; data; data = data->next_listed) {
    workspace->status = AD_OK;
    if (data->gradient) adf_fill_user(data, &data->user_shape, data->gradient, NAN);
  }
  workspace->status = failure;
}

ad_status adf_gradients_end(adf_attachment *attachment, ad_status status) {
  adf_workspace *workspace = (adf_workspace *)attachment;
  adf_visit visit = adf_enter_unchecked(workspace, "ad_backward");
  if (status != AD_OK) workspace->status = status;
  adf_histories_restore(workspace);
  if (workspace->tape->trace) adf_trace_gradients(workspace);
  for (adf_data *data = workspace->listed; data; data = data->next_listed) {
    if (data->gradient && workspace->status == AD_OK && adf_adjoint_of(data) &&
        !sums_in_place(data))
      adf_buffer_download(data, &data->user_shape, data->gradient, data->adjoint);
    free_adjoint(data);
  }
  if (workspace->status != AD_OK) spoil_gradients(workspace);
  workspace->sweeps++;
  return adf_leave(&visit);
}

void adf_gradients_clear(adf_workspace *workspace) {
  for (adf_data *data = workspace->listed, *next; data; data = next) {
    next = data->next_listed;
    adf_data_drop(data);
  }
  workspace->listed = NULL;
}
