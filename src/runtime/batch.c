/* See batch.h. */
#include "runtime/batch.h"

#include <string.h>

#include "runtime/launch.h"
#include "runtime/passes.h"
#include "runtime/retention.h"
#include "runtime/verification.h"

/* Brings back the elements that the kernel read. No wide pass has a digest in it, so those are
 * taken apart, once for all the directions. */
static bool recall_and_verify(adf_kernel *kernel) {
  adf_workspace *workspace = kernel->workspace;
  if (!adf_recall_sources(kernel)) return false;
  if (!kernel->has_outside_inputs) return true;
  adf_verify_arrays(kernel);
  if (kernel->verification.by_points || workspace->engine.executor->evaluate)
    adf_verify_digest(kernel, ADF_NONE, adf_take_digest(kernel, ADF_NONE));
  for (int32_t k = 0; k < adf_output_count(kernel); k++)
    if (adf_is_active_max(kernel, k)) adf_verify_digest(kernel, k, adf_take_digest(kernel, k));
  return workspace->status == AD_OK;
}

/* Forward */

/* total 0 += a0[i0] * a1[i0] */
static const adf_function dot_product = {
    .signature = {.array_count = 2,
                  .total_count = 1,
                  .rank = 1,
                  .ragged_axis = ADF_NONE,
                  .ragged_first = ADF_NONE,
                  .ragged_last = ADF_NONE,
                  .live = ADF_NONE,
                  .term_count = 4,
                  .output_count = 1},
    .terms =
        (const adf_term[]){
            {.kind = ADF_TERM_AXIS, .traits = ADF_USES_AXIS},
            {.kind = ADF_TERM_READ, .count = 1, .traits = ADF_USES_AXIS | ADF_USES_ARRAY},
            {.kind = ADF_TERM_READ,
             .count = 1,
             .traits = ADF_USES_AXIS | ADF_USES_ARRAY,
             .detail = 1},
            {.kind = ADF_TERM_OPERATION,
             .count = 2,
             .traits = ADF_USES_AXIS | ADF_USES_ARRAY,
             .detail = AD_DETAIL_OP_strong,
             .operands = {1, 2}}},
    .outputs = &(const adf_output){ADF_TOTAL_SUM, 3, ADF_NONE, {.detail = 0}},
    .arrays =
        (const adf_array_class[]){{.rank = 1, .is_dense = true}, {.rank = 1, .is_dense = true}}};

static double slope_along(const adf_data *gradient, double *tangents) {
  const adf_binding binding = {
      .box = {.rank = 1, .end = {gradient->size}},
      .weights = (const int64_t[ADF_MAX_AXES]){1},
      .arrays = (adf_bound_array[]){
          {.buffer = gradient->values, .extents = &gradient->size, .size = gradient->size},
          {.buffer = tangents, .size = gradient->size}}};
  adf_total total = {0};
  adf_cached *cached = adf_hold_function(gradient->workspace, &dot_product);
  adf_run_function(gradient->workspace, cached, &binding,
                   "tangent, from the gradient that the forward pass took", &total);
  adf_cached_drop(cached);
  return total.value;
}

static void push_by_partials(const adf_wide_kernel *wide) {
  const adf_kernel *kernel = wide->kernel;
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (!adf_has_derivative(kernel, adf_output_at(kernel, k))) continue;
    for (int n = 0; n < kernel->parameter_count; n++)
      adf_add_multiple(&wide->results[k], kernel->partials[k * kernel->parameter_count + n],
                       &wide->parameters[n]);
    for (int n = 0; kernel->gradients && n < kernel->source_count; n++)
      for (int d = 0; d < wide->width && kernel->gradients[n] && kernel->arrays[n]->planes; d++)
        wide->results[k].at[d] += slope_along(kernel->gradients[n], kernel->arrays[n]->planes[d]);
  }
}

static bool is_source(const adf_kernel *kernel, const adf_data *data) {
  for (int k = 0; k < kernel->source_count; k++)
    if (kernel->arrays[k] == data) return true;
  return false;
}

/* A new version starts with the old one's tangents, and takes them over if nothing else reads them.
 * Where the tangent assigns every element, they may start unset. */
static void start_target(const adf_wide_kernel *wide, const adf_entry *entry, adf_target target) {
  const bool inherits = adf_keeps_old_adjoint(&target) && target.old->planes;
  bool fresh;
  if (!adf_is_reverse(target.next->mode)) return;
  if (inherits && target.old->last_reader == entry && !is_source(wide->kernel, target.old))
    adf_planes_pass_on(target.old, target.next, wide->width);
  else if (!inherits && !target.is_overwritten)
    adf_planes_of(target.next, wide->width);
  else if (adf_planes_begin(target.next, wide->width, &fresh))
    for (int d = 0; d < wide->width && inherits; d++)
      adf_buffer_copy(target.next, target.next->planes[d], NULL, target.old->planes[d]);
}

static void push_passes(const adf_wide_kernel *wide, const adf_entry *entry) {
  adf_kernel *kernel = wide->kernel;
  for (int k = 0; k < kernel->target_count; k++) start_target(wide, entry, kernel->targets[k]);
  if (adf_points(&kernel->box) == 0 || kernel->workspace->status != AD_OK) return;
  if (kernel->partials) {
    push_by_partials(wide);
  } else if (recall_and_verify(kernel)) {
    adf_run_wide(wide, ADF_TANGENT, ADF_NONE, NULL);
    for (int32_t k = 0; k < adf_output_count(kernel); k++)
      if (adf_is_active_max(kernel, k)) adf_run_wide(wide, ADF_TANGENT, k, NULL);
  }
}

static bool begin(adf_wide_kernel *wide, adf_kernel *kernel, const adf_batch *batch) {
  const size_t count = (size_t)kernel->parameter_count + (size_t)adf_output_count(kernel);
  adf_bundle *bundles = adf_workspace_take(kernel->workspace, count, sizeof *bundles);
  if (!bundles) return false;
  memset(bundles, 0, count * sizeof *bundles);
  *wide = (adf_wide_kernel){kernel, batch->width, bundles, bundles + kernel->parameter_count};
  return true;
}

/* Here and below, the entry has no kernel if that was withdrawn: see waiting.h. */
static ad_status push(const adf_entry *entry, adf_batch *batch) {
  adf_kernel *kernel = entry->data;
  if (!kernel) return AD_OK;
  const adf_visit visit = adf_enter_unchecked(kernel->workspace, kernel->name);
  adf_wide_kernel wide;
  if (!begin(&wide, kernel, batch)) return adf_leave(&visit);
  for (int k = 0; k < kernel->parameter_count; k++)
    adf_add_input_tangents(batch, entry, k, &wide.parameters[k]);
  push_passes(&wide, entry);
  for (int k = 0, output = 0; k < adf_output_count(kernel); k++)
    if (adf_has_derivative(kernel, adf_output_at(kernel, k)))
      *adf_output_bundle(batch, entry, output++) = wide.results[k];
  for (int k = 0; k < kernel->source_count + kernel->target_count; k++)
    adf_planes_leave(kernel->arrays[k], entry);
  for (int k = 0; k < kernel->target_count; k++) adf_planes_leave(kernel->targets[k].old, entry);
  adf_workspace_give(kernel->workspace, wide.parameters);
  return adf_leave(&visit);
}

/* Other tapes may be reading an index map or a detached array, so only taped versions are marked.
 */
static void mark_read(adf_data *data, const adf_entry *entry) {
  if (adf_is_reverse(data->mode)) data->last_reader = entry;
}

static void announce(const adf_entry *entry, struct adf_route *route) {
  const adf_kernel *kernel = entry->data;
  (void)route;
  if (!kernel) return;
  for (int k = 0; k < kernel->source_count + kernel->target_count; k++)
    mark_read(kernel->arrays[k], entry);
  for (int k = 0; k < kernel->target_count; k++) mark_read(kernel->targets[k].old, entry);
}

/* In reverse */

static bool is_zero(const adf_bundle *bundle) {
  for (int d = 0; d < ADF_BATCH; d++)
    if (bundle->at[d] != 0) return false;
  return true;
}

static void pull_by_partials(const adf_wide_kernel *wide) {
  const adf_kernel *kernel = wide->kernel;
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (is_zero(&wide->results[k])) continue;
    for (int n = 0; n < kernel->parameter_count; n++)
      adf_add_multiple(&wide->parameters[n], kernel->partials[k * kernel->parameter_count + n],
                       &wide->results[k]);
    for (int n = 0; kernel->gradients && n < kernel->source_count; n++) {
      bool fresh;
      if (!kernel->gradients[n] || !adf_planes_begin(kernel->arrays[n], wide->width, &fresh))
        continue;
      for (int d = 0; d < wide->width; d++)
        adf_add_scaled_gradient(kernel->gradients[n], wide->results[k].at[d],
                                kernel->arrays[n]->planes[d], fresh);
    }
  }
}

static bool is_differentiated(const adf_kernel *kernel, const adf_output *output) {
  if (adf_writes_total(output)) return output->code == ADF_TOTAL_SUM;
  return adf_has_active_value(kernel->function, output) && adf_written_by(kernel, output)->planes;
}

static bool needs_erasure(const adf_kernel *kernel, const adf_output *output) {
  return adf_erases(kernel, output) && adf_written_by(kernel, output)->planes;
}

static void pull_passes(const adf_wide_kernel *wide) {
  adf_kernel *kernel = wide->kernel;
  /* A recurrence's steps pass adjoints on through every one of its arrays. */
  for (int k = 0; k < kernel->target_count && kernel->function->signature.order; k++)
    if (!adf_planes_of(kernel->targets[k].next, wide->width)) return;
  if (!recall_and_verify(kernel)) return;
  adf_run_wide(wide, ADF_ADJOINT, ADF_NONE, is_differentiated);
  bool erases = false;
  for (int32_t k = 0; k < adf_output_count(kernel); k++) {
    if (adf_is_active_max(kernel, k) && !is_zero(&wide->results[k]))
      adf_run_wide(wide, ADF_ADJOINT, k, NULL);
    erases |= needs_erasure(kernel, adf_output_at(kernel, k));
  }
  if (erases) adf_run_wide(wide, ADF_ERASURE, ADF_NONE, needs_erasure);
}

static ad_status pull(const adf_entry *entry, adf_batch *batch) {
  adf_kernel *kernel = entry->data;
  if (!kernel) return AD_OK;
  const adf_visit visit = adf_enter_unchecked(kernel->workspace, kernel->name);
  adf_wide_kernel wide;
  if (!begin(&wide, kernel, batch)) return adf_leave(&visit);
  bool is_seeded = false;
  for (int k = 0, output = 0; k < adf_output_count(kernel); k++) {
    if (adf_has_derivative(kernel, adf_output_at(kernel, k)))
      wide.results[k] = *adf_output_bundle(batch, entry, output++);
    is_seeded |= !is_zero(&wide.results[k]);
  }
  for (int k = 0; k < kernel->target_count; k++)
    is_seeded |= kernel->targets[k].next->planes != NULL;
  if (is_seeded && adf_points(&kernel->box) > 0)
    (kernel->partials ? pull_by_partials : pull_passes)(&wide);
  for (int k = 0; k < kernel->parameter_count; k++)
    adf_add_input_adjoints(batch, entry, k, &wide.parameters[k]);
  for (const adf_target *t = kernel->targets; t < kernel->targets + kernel->target_count; t++)
    adf_planes_pass_on(t->next, adf_keeps_old_adjoint(t) ? t->old : NULL, wide.width);
  adf_workspace_give(kernel->workspace, wide.parameters);
  return adf_leave(&visit);
}

const adf_batch_rules adf_rules_of_kernels = {push, pull, announce, false};
