/* Runs a request, and puts it on the tape as an external function. */
#include "arrays/gradients.h"
#include "arrays/history.h"
#include "arrays/margins.h"
#include "kernel/capture.h"
#include "kernel/requests/places.h"
#include "kernel/second/second.h"
#include "runtime/batch.h"
#include "runtime/origins/origins.h"
#include "runtime/passes.h"
#include "runtime/retention.h"
#include "tape/base/threads.h"
#include "tape/entry.h"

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
    next->values = adf_buffer_create(next);
    if (next->values && is_unset && is_traced) adf_buffer_fill(next, next->values, 0);
  }
  if (next->values && !is_unset) inherit_values(target, values);
  old->is_unfilled &= old->values != NULL;
  if (next->tangents || !adf_is_forward(next->mode)) return;
  next->tangents = adf_buffer_create(next);
  if (next->tangents && old->tangents && !is_unset)
    adf_buffer_copy(next, next->tangents, NULL, old->tangents);
  else if (next->tangents && (!is_unset || is_traced))
    adf_buffer_fill(next, next->tangents, 0);
}

/* The reference executor has no plan to fuse a digest into, so there each digest is a pass of its
 * own. */
static void digest_apart(adf_kernel *kernel, bool verifies) {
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
    digest_apart(kernel, false);
}

static void evaluate(adf_kernel *kernel, const adf_request *request) {
  for (int k = 0; k < kernel->source_count; k++) adf_finish_fill(kernel->arrays[k]);
  for (int k = 0; k < kernel->target_count; k++) {
    patch_target(kernel, request, k);
    start_target(&kernel->targets[k], kernel->workspace->tape->trace != NULL);
    adf_data *next = kernel->targets[k].next;
    if (request->starts_at_zero && next->tangents) adf_buffer_fill(next, next->tangents, 0);
  }
  run_passes(kernel);
  for (int k = 0; k < kernel->target_count; k++)
    adf_history_commit(kernel->targets[k].old, kernel->targets[k].next);
}

/* Returns false if nothing that the kernel gave has an adjoint. */
static bool take_seeds(adf_kernel *kernel, const double *adjoints) {
  bool seeded = false;
  for (int k = 0; k < adf_output_count(kernel); k++) {
    kernel->results[k].seed =
        adf_has_derivative(kernel, adf_output_at(kernel, k)) ? *adjoints++ : 0;
    seeded |= kernel->results[k].seed != 0;
  }
  for (int k = 0; k < kernel->target_count; k++) seeded |= kernel->targets[k].next->adjoint != NULL;
  return seeded;
}

static void differentiate_whole(adf_kernel *kernel, adf_engine *engine) {
  for (int32_t k = 0; k < kernel->source_count; k++) {
    adf_data *source = kernel->arrays[k];
    if (adf_is_reverse(source->mode) && !adf_adjoint_of(source)) return;
  }
  digest_apart(kernel, true);
  if (kernel->workspace->status == AD_OK)
    adf_check_engine(kernel->workspace, engine->executor->differentiate(engine, kernel));
}

static void differentiate(adf_kernel *kernel) {
  adf_engine *engine = adf_engine_of(kernel->workspace);
  if (!engine || adf_points(&kernel->box) == 0) return;
  /* A recurrence's steps pass adjoints on through every one of its arrays. */
  for (int k = 0; k < kernel->target_count && kernel->function->signature.order; k++)
    if (!adf_adjoint_of(kernel->targets[k].next)) return;

  if (!adf_recall_sources(kernel)) return;

  if (engine->executor->differentiate)
    differentiate_whole(kernel, engine);
  else
    adf_run_reverse(kernel);
}

static ad_status reverse(ad_sweep *sweep, void *data) {
  adf_kernel *kernel = data;
  if (!take_seeds(kernel, adf_output_adjoints(sweep))) return AD_OK;
  adf_visit visit = adf_enter_unchecked(kernel->workspace, "ad_backward");
  for (int k = 0; k < kernel->parameter_count; k++) kernel->parameters[k].adjoint = 0;
  if (kernel->workspace->tape->trace)
    adf_trace_differentiate(kernel, differentiate);
  else
    differentiate(kernel);
  for (int k = 0; k < kernel->parameter_count; k++)
    ad_sweep_add_input_adjoint(sweep, k, kernel->parameters[k].adjoint);
  for (int k = 0; k < kernel->target_count; k++) {
    const adf_target *target = &kernel->targets[k];
    adf_adjoint_pass_on(target->next, adf_keeps_old_adjoint(target) ? target->old : NULL);
  }
  return adf_leave(&visit);
}

static void destroy(void *kernel) { adf_kernel_free(kernel); }

static bool needs_recording(const adf_kernel *kernel, int64_t *scalar_outputs) {
  bool writes_taped = false;
  for (int k = 0; k < kernel->target_count; k++)
    writes_taped |= adf_is_reverse(kernel->targets[k].next->mode);
  for (int k = 0; k < adf_output_count(kernel); k++)
    *scalar_outputs += adf_has_derivative(kernel, adf_output_at(kernel, k));
  return adf_is_reverse(kernel->mode) && (writes_taped || *scalar_outputs > 0);
}

/* Returns null if the tape did not take the kernel. */
static const adf_entry *record(adf_kernel *kernel) {
  adf_workspace *workspace = kernel->workspace;
  int64_t outputs = 0;
  if (!needs_recording(kernel, &outputs) || !adf_plan_retention(kernel)) return NULL;
  ad_external function = {.name = kernel->name, .reverse = reverse, .destroy = destroy};
  adf_entry *entry = NULL;
  ad_real *inputs = adf_workspace_take(workspace, (size_t)kernel->parameter_count, sizeof *inputs);
  if (inputs && adf_check(workspace, adf_entry_create(workspace->tape, &function, kernel,
                                                      kernel->parameter_count, &entry))) {
    for (int k = 0; k < kernel->parameter_count; k++)
      inputs[k] = adf_scalar_of(kernel, adf_term_at(kernel, kernel->parameters[k].term));
    entry->batch_rules = &adf_rules_of_kernels;
    adf_entry_bind_all(entry, inputs);
    adf_check(workspace, adf_entry_commit(entry, outputs));
  }
  adf_workspace_give(workspace, inputs);
  if (workspace->status != AD_OK) return NULL;

  for (int k = 0; k < kernel->target_count; k++) adf_gradients_list(kernel->targets[k].next);
  for (int32_t k = 0; k < kernel->source_count; k++) adf_gradients_list(kernel->arrays[k]);
  adf_retain_sources(kernel);
  return entry;
}

static void report_totals(const adf_kernel *kernel, const adf_entry *entry,
                          const adf_request *request) {
  int64_t recorded = 0;
  for (int k = 0; k < request->write_count; k++) {
    const adf_output *output = adf_output_at(kernel, k);
    const adf_result *result = &kernel->results[k];
    adf_write *write = &request->writes[k];
    bool is_empty_sum = output->code == ADF_TOTAL_SUM && adf_points(&kernel->box) == 0;
    write->result = ad_constant(is_empty_sum ? 0 : result->total.value);
    write->position = result->total.position;
    write->winners = result->total.count;
    if (!adf_has_derivative(kernel, output)) continue;
    write->result = entry ? adf_entry_output(entry, recorded++, result->total.value)
                          : (ad_real){result->total.value, result->tangent, kernel->mode.id};
  }
}

/* Each handle takes its new version. After a failure it carries the error, since its old buffers
 * may have been written to. */
static void publish(adf_workspace *workspace, const adf_kernel *kernel,
                    const adf_request *request) {
  for (int k = 0; k < request->write_count; k++) {
    adf_node *handle = request->writes[k].place ? request->writes[k].place->array : NULL;
    if (handle && workspace->status != AD_OK) handle->status = workspace->status;
    if (!handle || handle->status != AD_OK) continue;
    adf_data *next = adf_written_by(kernel, adf_output_at(kernel, k));
    adf_data_add_reader(next);
    adf_array_renew(workspace, handle, next);
  }
  for (int k = 0; kernel && k < kernel->target_count; k++)
    adf_data_drop_reader(kernel->targets[k].next);
}

/* A requirement may be there to guard a read, so it comes before the faults, which are last. */
static void report_failures(const adf_kernel *kernel, const adf_request *request) {
  adf_workspace *workspace = kernel->workspace;
  for (int k = 0; k < adf_output_count(kernel) && workspace->status == AD_OK; k++) {
    adf_total total = kernel->results[k].total;
    if (k == request->write_count && total.value > 0) adf_report_fault(workspace, request, total);
    if (k < request->write_count && request->writes[k].requirement && total.value > 0)
      adf_report_requirement(workspace, request, &request->writes[k], total);
  }
}

bool adf_run(adf_workspace *workspace, const adf_request *request) {
  if (adf_has_directed(workspace->tape) && !request->is_undirected)
    return (adf_finds_pattern(workspace->tape) ? adf_run_for_pattern : adf_run_with_slopes)(
        workspace, request);
  fenv_t traps = adf_mask_traps();
  const adf_profile_part timed = adf_profile_begin(workspace->tape, workspace->caller);
  adf_kernel *kernel = adf_capture(workspace, request);
  const adf_entry *entry = NULL;
  if (workspace->status == AD_OK) evaluate(kernel, request);
  if (workspace->status == AD_OK) report_failures(kernel, request);
  if (workspace->status == AD_OK) entry = record(kernel);
  if (workspace->status == AD_OK) report_totals(kernel, entry, request);
  if (workspace->status == AD_OK && workspace->tape->trace) adf_trace_kernel(kernel, request);
  publish(workspace, kernel, request);
  if (!entry) adf_kernel_free(kernel);
  adf_profile_end(&timed);
  adf_restore_traps(&traps);

  for (int k = 0; k < request->write_count && workspace->status != AD_OK; k++)
    request->writes[k].result = adf_error_value(NAN, workspace->status);
  return workspace->status == AD_OK;
}
