/* See verification.h. */
#include "runtime/verification.h"

#include "arrays/gradients.h"
#include "runtime/invocation.h"
#include "tape/base/mix.h"

/* Hashing an element in a pass over its array costs about this much less than in a kernel's loop.
 */
enum { ELEMENTS_FOR_A_READ = 2 };

/* A comparison of digests would make the host wait for a device in the middle of a time loop. A
 * copy does not, and gives the right gradient whatever the user does to the original. */
static void copy_borrowed(adf_data *data) {
  double *copy = adf_buffer_clone(data, &data->shape, data->values);
  if (data->workspace->status != AD_OK) {
    adf_buffer_release(data, copy);
    return;
  }
  data->values = copy;
  data->shape = adf_dense(data->shape);
}

static void note_arrays(adf_kernel *kernel, const adf_function *digest, int64_t *reads,
                        bool *calls) {
  for (const adf_term *t = digest->terms; t < digest->terms + digest->signature.term_count; t++) {
    *calls |= t->kind == ADF_TERM_CALL;
    if (t->kind != ADF_TERM_READ || !digest->arrays[t->detail].is_borrowed) continue;
    kernel->is_reread[t->detail] = true;
    ++*reads;
  }
}

void adf_choose_verification(adf_kernel *kernel) {
  const adf_function *digest = adf_digest_function(kernel);
  if (!digest) return;
  int64_t reads = 0, elements = 0;
  bool calls = false, are_dense = true, on_host = kernel->workspace->engine.executor->on_host;
  note_arrays(kernel, digest, &reads, &calls);
  for (int k = 0; k < kernel->source_count; k++) {
    if (!kernel->is_reread[k]) continue;
    elements += kernel->arrays[k]->size;
    are_dense &= digest->arrays[k].is_dense;
  }
  if (!on_host && !calls && kernel->target_count > 0) {
    for (int k = 0; k < kernel->source_count; k++)
      if (kernel->is_reread[k]) copy_borrowed(kernel->arrays[k]);
  } else if (on_host && !calls && are_dense && reads > 0 &&
             elements / ELEMENTS_FOR_A_READ / reads <= adf_points(&kernel->box)) {
    kernel->verification = ADF_BY_ARRAYS;
    kernel->digest_of_arrays = adf_digest_of_arrays(kernel);
  } else {
    kernel->verification = ADF_BY_POINTS;
  }
}

uint64_t adf_digest_of_arrays(adf_kernel *kernel) {
  uint64_t digest = 0;
  for (int k = 0; k < kernel->source_count; k++)
    if (kernel->is_reread[k]) digest = adf_digest_word(digest, adf_checksum(kernel->arrays[k]));
  return digest;
}

void adf_refuse_change(const adf_kernel *kernel) {
  adf_refuse(kernel->workspace, AD_ERROR_CHANGED,
             "a borrowed array that %s read has changed since, or the data of a primitive that it "
             "called; leave those alone until the last sweep, or copy the array with "
             "ad_array_input",
             kernel->name);
}
