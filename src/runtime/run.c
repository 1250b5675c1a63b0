/* Runs a request, and puts it on the tape as an external function. */
#include "arrays/gradients.h"
#include "kernel/capture.h"
#include "kernel/rewrites/fusion.h"
#include "kernel/second/second.h"
#include "runtime/batch.h"
#include "runtime/evaluation.h"
#include "runtime/origins/origins.h"
#include "runtime/passes.h"
#include "runtime/retention.h"
#include "runtime/waiting.h"
#include "tape/base/threads.h"
#include "tape/entry.h"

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
  adf_digest_apart(kernel, true);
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

/* `data` is null if the kernel was withdrawn: see waiting.h. */
static ad_status reverse(ad_sweep *sweep, void *data) {
  adf_kernel *kernel = data;
  if (!kernel || !take_seeds(kernel, adf_output_adjoints(sweep))) return AD_OK;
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

/* Returns null if the tape did not take the kernel. One that waits keeps all its sources so far. */
static adf_entry *record(adf_kernel *kernel, bool waits) {
  adf_workspace *workspace = kernel->workspace;
  int64_t outputs = 0;
  if (!needs_recording(kernel, &outputs) || !(waits || adf_plan_retention(kernel))) return NULL;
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
  if (!waits) adf_retain_sources(kernel);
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

static adf_kernel *capture(adf_workspace *workspace, const adf_request *request) {
  adf_kernel *fused = adf_capture_fused(workspace, request);
  if (!fused) return adf_run_waiting(workspace) ? adf_capture(workspace, request) : NULL;
  fused->fused_calls = workspace->waiting->fused_calls + 1;
  adf_withdraw_waiting(workspace);
  return fused;
}

bool adf_run(adf_workspace *workspace, const adf_request *request) {
  if (adf_has_directed(workspace->tape) && !request->is_undirected) {
    adf_run_waiting(workspace);
    return (adf_finds_pattern(workspace->tape) ? adf_run_for_pattern : adf_run_with_slopes)(
        workspace, request);
  }
  fenv_t traps = adf_mask_traps();
  const adf_profile_part timed = adf_profile_begin(workspace->tape, workspace->caller);
  adf_kernel *kernel = capture(workspace, request);
  adf_entry *entry = NULL;
  const bool waits = workspace->status == AD_OK && adf_can_wait(request, kernel);
  if (workspace->status == AD_OK && !waits) adf_evaluate(kernel, request);
  if (workspace->status == AD_OK) report_failures(kernel, request);
  if (workspace->status == AD_OK) entry = record(kernel, waits);
  if (workspace->status == AD_OK) report_totals(kernel, entry, request);
  if (workspace->status == AD_OK && workspace->tape->trace) adf_trace_kernel(kernel, request);
  if (workspace->status == AD_OK && waits) adf_begin_waiting(kernel, entry);
  if (workspace->status != AD_OK && kernel && kernel->fused_calls > 0) adf_spoil_targets(kernel);
  publish(workspace, kernel, request);
  if (!entry && kernel != workspace->waiting) adf_kernel_free(kernel);
  adf_profile_end(&timed);
  adf_restore_traps(&traps);

  for (int k = 0; k < request->write_count && workspace->status != AD_OK; k++)
    request->writes[k].result = adf_error_value(NAN, workspace->status);
  return workspace->status == AD_OK;
}
