/* See evaluation.h. */
#include "runtime/evaluation.h"

#include "arrays/history.h"
#include "arrays/margins.h"
#include "kernel/requests/places.h"
#include "runtime/passes.h"

/* If only recorded kernels still read a target's old version, and the store is small, it saves the
 * elements that it will overwrite and works in place, instead of copying the array. */
static void patch_target(const adf_kernel *kernel, const adf_request *request, int target) {
  adf_workspace *workspace = kernel->workspace;
  adf_data *old = kernel->targets[target].old, *next = kernel->targets[target].next;
  if (adf_can_hand_on_buffers(old) || !adf_can_patch(old) || adf_is_forward(next->mode) ||
      request->fills_padding || workspace->tape->trace)
    return;
  int64_t points = 0;
  for (int k = 0; k < request->write_count; k++)
    if (request->writes[k].place && adf_target_of(kernel, adf_output_at(kernel, k)) == target)
      points += adf_points(&kernel->box);
  if (!adf_is_small_store(points, old->size) || !adf_history_extend(old, next)) return;
  for (int k = 0; k < request->write_count && points > 0; k++) {
    const adf_node *place = request->writes[k].place;
    if (!place || adf_target_of(kernel, adf_output_at(kernel, k)) != target) continue;
    const adf_node *positions = adf_positions_of(workspace, request, place);
    if (positions) adf_history_save(next, positions->data);
  }
}

/* Gives a new version the old one's values, at least where the kernel will not assign. `values` is
 * the old buffer, which may be the new one's now. */
static void inherit_values(const adf_target *target, const double *values) {
  const adf_data *old = target->old, *next = target->next;
  bool has_margins = target->region.size > 0;
  if (old->is_unfilled && has_margins)
    adf_margins_fill(next, &target->region, next->values, old->filler);
  else if (old->is_unfilled)
    adf_buffer_fill(next, next->values, old->filler);
  else if (values != next->values && has_margins && adf_is_dense(&old->shape))
    adf_margins_copy(next, &target->region, next->values, values);
  else if (values != next->values)
    adf_buffer_copy(next, next->values, &old->shape, values);
}

/* A kernel that has waited may run under another label than its call's. */
static double *new_buffer(const adf_target *target) {
  adf_workspace *workspace = target->next->workspace;
  double *buffer = adf_buffer_create(target->next);
  if (buffer && target->reads_old && workspace->engine.executor->on_host)
    adf_pool_charge_like(&workspace->tape->pool, buffer, target->next);
  return buffer;
}

/* Gives a new version its buffers: the old one's if nothing else reads those, and else a copy.
 * Elements that nothing has set may stay uninitialised, except for trace_origins, which reads even
 * the rows that a recurrence has not reached. */
static void start_target(const adf_target *target, bool is_traced) {
  adf_data *old = target->old, *next = target->next;
  const double *values = old->values;
  bool is_unset = !values || target->is_overwritten;
  if (adf_can_hand_on_buffers(old)) {
    next->values = old->values;
    next->tangents = old->tangents;
    old->values = old->tangents = NULL;
  }
  if (!next->values) {
    next->values = new_buffer(target);
    if (next->values && is_unset && is_traced) adf_buffer_fill(next, next->values, 0);
  }
  if (next->values && !is_unset) inherit_values(target, values);
  old->is_unfilled &= old->values != NULL;
  if (next->tangents || !adf_is_forward(next->mode)) return;
  next->tangents = new_buffer(target);
  if (next->tangents && old->tangents && !is_unset)
    adf_buffer_copy(next, next->tangents, NULL, old->tangents);
  else if (next->tangents && (!is_unset || is_traced))
    adf_buffer_fill(next, next->tangents, 0);
}

void adf_digest_apart(adf_kernel *kernel, bool verifies) {
  for (int32_t max = ADF_NONE; max < adf_output_count(kernel) && kernel->has_outside_inputs;
       max++) {
    if (max != ADF_NONE && !adf_is_active_max(kernel, max)) continue;
    uint64_t digest = adf_take_digest(kernel, max);
    if (verifies)
      adf_verify_digest(kernel, max, digest);
    else
      *(max == ADF_NONE ? &kernel->verification.of_points : &kernel->results[max].digest) = digest;
  }
}

static void run_passes(adf_kernel *kernel) {
  adf_engine *engine = adf_engine_of(kernel->workspace);
  if (!engine || adf_points(&kernel->box) == 0) return;
  if (!engine->executor->evaluate)
    adf_run_forward(kernel);
  else if (adf_check_engine(kernel->workspace, engine->executor->evaluate(engine, kernel)))
    adf_digest_apart(kernel, false);
}

void adf_evaluate(adf_kernel *kernel, const adf_request *request) {
  for (int k = 0; k < kernel->source_count; k++) adf_finish_fill(kernel->arrays[k]);
  for (int k = 0; k < kernel->target_count; k++) {
    const adf_target *target = &kernel->targets[k];
    if (adf_is_unwanted(target)) continue;
    if (!target->reads_old) patch_target(kernel, request, k);
    start_target(target, kernel->workspace->tape->trace != NULL);
    if (target->starts_at_zero && target->next->tangents)
      adf_buffer_fill(target->next, target->next->tangents, 0);
  }
  run_passes(kernel);
  for (adf_target *t = kernel->targets; t < kernel->targets + kernel->target_count; t++) {
    adf_history_commit(t->old, t->next);
    if (t->reads_old) adf_data_drop_reader(t->old);
    t->reads_old = false;
  }
}
