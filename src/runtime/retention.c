/* See retention.h. */
#include "runtime/retention.h"

#include <string.h>
#include "arrays/history.h"

#include "arrays/data.h"
#include "runtime/invocation.h"

/* Marks the sources that a derived function reads, and frees it. False if it is null. */
static bool mark_reads(const adf_kernel *kernel, adf_function *derived, bool *is_read) {
  if (!derived) return false;
  for (const adf_term *t = derived->terms; t < derived->terms + derived->signature.term_count; t++)
    if (t->kind == ADF_TERM_READ && t->detail < kernel->source_count) is_read[t->detail] = true;
  adf_workspace_give(kernel->workspace, derived);
  return true;
}

/* A max computes its terms again to find its ties, so a kernel with one keeps everything. */
static bool has_active_max(const adf_function *f) {
  for (int32_t k = 0; k < f->signature.output_count; k++)
    if (f->outputs[k].code == ADF_TOTAL_MAX && adf_has_active_value(f, &f->outputs[k])) return true;
  return false;
}

/* The reference executor and trace_origins evaluate the kernel's own terms in a sweep. */
static bool replays_values(const adf_kernel *kernel) {
  return kernel->workspace->engine.executor->differentiate || kernel->workspace->tape->trace;
}

bool adf_plan_retention(adf_kernel *kernel) {
  adf_cached *cached = kernel->cached;
  if (kernel->partials || replays_values(kernel) || cached->is_read_in_sweeps) return true;
  const adf_function *f = kernel->function;
  const adf_selection all = {.max = ADF_NONE};
  adf_pool *pool = &kernel->workspace->tape->pool;
  bool *is_read = adf_take(cached->home, (size_t)kernel->source_count, sizeof *is_read);
  if (is_read) memset(is_read, has_active_max(f), (size_t)kernel->source_count * sizeof *is_read);
  if (is_read && mark_reads(kernel, adf_adjoint(pool, f, all), is_read) &&
      mark_reads(kernel, adf_erasure(pool, f, all), is_read)) {
    cached->is_read_in_sweeps = is_read;
    return true;
  }
  adf_give(cached->home, is_read);
  return adf_check(kernel->workspace, AD_ERROR_MEMORY);
}

bool adf_retains_source(const adf_kernel *kernel, int source) {
  return replays_values(kernel) || (!kernel->partials && kernel->cached->is_read_in_sweeps[source]);
}

void adf_retain_sources(adf_kernel *kernel) {
  for (int k = 0; k < kernel->source_count; k++) {
    adf_data_hold(kernel->arrays[k]);
    if (adf_retains_source(kernel, k))
      kernel->arrays[k]->recorded_readers++;
    else
      adf_data_drop_reader(kernel->arrays[k]);
  }
  kernel->is_recorded = true;
}

void adf_release_sources(adf_kernel *kernel) {
  for (int k = 0; k < kernel->source_count; k++) {
    bool is_retained = kernel->is_recorded && adf_retains_source(kernel, k);
    if (is_retained) kernel->arrays[k]->recorded_readers--;
    if (is_retained || !kernel->is_recorded) adf_data_drop_reader(kernel->arrays[k]);
    if (kernel->is_recorded) adf_data_drop(kernel->arrays[k]);
  }
}

bool adf_recall_sources(const adf_kernel *kernel) {
  for (int k = 0; k < kernel->source_count; k++)
    if (adf_retains_source(kernel, k) && !adf_history_recall(kernel->arrays[k])) return false;
  return true;
}
