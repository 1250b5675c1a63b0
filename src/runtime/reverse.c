/* A kernel's passes in a sweep: one for its sums and stores, one for each max, and one that erases
 * the adjoints of overwritten elements. */
#include <adfold/operations.h>

#include "arrays/gradients.h"
#include "arrays/margins.h"
#include "runtime/invocation.h"
#include "runtime/launch.h"
#include "runtime/passes.h"
#include "runtime/verification.h"

void adf_verify_digest(adf_kernel *kernel, int32_t max, uint64_t digest) {
  if (digest != (max == ADF_NONE ? kernel->verification.of_points : kernel->results[max].digest))
    adf_refuse_change(kernel);
}

static bool has_seed(const adf_kernel *kernel, const adf_output *output) {
  if (!adf_has_active_value(kernel->function, output)) return false;
  return adf_writes_total(output) ? adf_result_of(kernel, output)->seed != 0
                                  : adf_written_by(kernel, output)->adjoint != NULL;
}

/* The adjoint of a max with ties visits every point, so it shares the pass of the sums and stores,
 * unless it has a digest of its own. */
static bool shares_pass(const adf_kernel *kernel, const adf_output *output) {
  return output->code != ADF_TOTAL_MAX ||
         (adf_result_of(kernel, output)->total.count > 1 && !kernel->has_outside_inputs);
}

/* A sum's seed is an argument, and stays in the function even where it is 0. */
static bool is_differentiated(const adf_kernel *kernel, const adf_output *output) {
  return output->code == ADF_TOTAL_SUM || (shares_pass(kernel, output) && has_seed(kernel, output));
}

static bool needs_erasure(const adf_kernel *kernel, const adf_output *output) {
  return adf_erases(kernel, output) && adf_written_by(kernel, output)->adjoint;
}

static double *begin_adjoint(adf_kernel *kernel, int source, bool *fresh) {
  return adf_adjoint_begin(kernel->arrays[source], fresh) ? kernel->arrays[source]->adjoint : NULL;
}

/* The kernel does not keep what it stored, but a handle or a later kernel mostly does. */
static uint32_t stores_at_hand(const adf_kernel *kernel) {
  uint32_t stores = kernel->costly_stores;
  for (int32_t k = 0; kernel->costly_stores >> k != 0; k++) {
    const adf_data *next =
        stores >> k & 1 ? adf_written_by(kernel, adf_output_at(kernel, k)) : NULL;
    if (next && (!next->values || next->history)) stores ^= UINT32_C(1) << k;
  }
  return stores;
}

static void run_adjoint(adf_kernel *kernel, int32_t max) {
  const adf_signature *s = &kernel->function->signature;
  adf_recipe recipe = adf_recipe_for(kernel, ADF_ADJOINT, max);
  recipe.has_digest = max == ADF_NONE ? kernel->verification.by_points : kernel->has_outside_inputs;
  if (max == ADF_NONE) recipe.stored = stores_at_hand(kernel);
  adf_invocation invocation;
  if (adf_invocation_begin(&invocation, kernel, recipe, max == ADF_NONE ? is_differentiated : NULL))
    adf_bind_adjoints(&invocation, begin_adjoint);
  if (adf_invocation_run(&invocation, max == ADF_NONE ? "adjoint" : "adjoint of the winners")) {
    adf_verify_digest(kernel, max, invocation.digest);
    for (int k = 0; k < kernel->parameter_count; k++)
      kernel->parameters[k].adjoint += invocation.totals[adf_slot_of_parameter(s, k)].value;
  }
  adf_invocation_end(&invocation);
}

static void run_erasure(adf_kernel *kernel) {
  adf_invocation invocation;
  if (adf_invocation_begin(&invocation, kernel, adf_recipe_for(kernel, ADF_ERASURE, ADF_NONE),
                           needs_erasure))
    adf_invocation_run(&invocation, "adjoint of the overwritten elements");
  adf_invocation_end(&invocation);
}

/* a1[i0] += n0 * a0[i0] */
static const adf_function scaled_addition = {
    .signature = {.array_count = 2,
                  .number_count = 1,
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
            {.kind = ADF_TERM_NUMBER},
            {.kind = ADF_TERM_READ, .count = 1, .traits = ADF_USES_AXIS | ADF_USES_ARRAY},
            {.kind = ADF_TERM_OPERATION,
             .count = 2,
             .traits = ADF_USES_AXIS | ADF_USES_ARRAY,
             .detail = AD_DETAIL_OP_strong,
             .operands = {1, 2}}},
    .outputs =
        &(const adf_output){ADF_ADD, 3, ADF_NONE, {.kind = ADF_TERM_READ, .count = 1, .detail = 1}},
    .arrays =
        (const adf_array_class[]){{.rank = 1, .is_dense = true}, {.rank = 1, .is_dense = true}}};

void adf_add_scaled_gradient(const adf_data *gradient, double seed, double *to, bool is_fresh) {
  adf_workspace *workspace = gradient->workspace;
  adf_bound_array arrays[] = {
      {.buffer = gradient->values, .extents = &gradient->size, .size = gradient->size},
      {.buffer = to, .size = gradient->size, .fresh = is_fresh}};
  adf_binding binding = {.box = {.rank = 1, .end = {gradient->size}},
                         .weights = (const int64_t[ADF_MAX_AXES]){1},
                         .numbers = &seed,
                         .arrays = arrays};
  adf_cached *cached = adf_hold_function(workspace, &scaled_addition);
  adf_run_function(workspace, cached, &binding,
                   "adjoint, from the gradient that the forward pass took", NULL);
  adf_cached_drop(cached);
}

/* The forward pass has taken the derivatives, so nothing is computed again. */
static void scale_partials(adf_kernel *kernel) {
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (!has_seed(kernel, adf_output_at(kernel, k))) continue;
    double seed = kernel->results[k].seed;
    for (int n = 0; n < kernel->parameter_count; n++)
      kernel->parameters[n].adjoint +=
          ad_detail_strong(seed, kernel->partials[k * kernel->parameter_count + n]);
    for (int n = 0; kernel->gradients && n < kernel->source_count; n++) {
      bool is_fresh;
      if (kernel->gradients[n] && adf_adjoint_begin(kernel->arrays[n], &is_fresh))
        adf_add_scaled_gradient(kernel->gradients[n], seed, kernel->arrays[n]->adjoint, is_fresh);
    }
  }
}

/* If the old version has an adjoint already, adding the margins of the new one's does the work of
 * an erasure and of a sum of the whole arrays. */
static void pass_on_margins(const adf_target *target) {
  adf_data *old = target->old, *next = target->next;
  if (target->region.size == 0 || !adf_keeps_old_adjoint(target) || !old->adjoint || !next->adjoint)
    return;
  adf_margins_add(old, &target->region, old->adjoint, next->adjoint);
  adf_adjoint_pass_on(next, NULL);
}

static bool has_erasure(const adf_kernel *kernel) {
  for (int k = 0; k < adf_output_count(kernel); k++)
    if (needs_erasure(kernel, adf_output_at(kernel, k))) return true;
  return false;
}

static void recompute(adf_kernel *kernel) {
  bool is_seeded = false, erases = has_erasure(kernel);
  for (int k = 0; k < adf_output_count(kernel); k++) {
    const adf_output *output = adf_output_at(kernel, k);
    is_seeded |= shares_pass(kernel, output) && has_seed(kernel, output);
  }
  if (is_seeded || erases) adf_verify_arrays(kernel);
  /* The adjoint's digest also covers the indices that the erasure computes. */
  if (is_seeded || (erases && kernel->verification.by_points)) run_adjoint(kernel, ADF_NONE);
  for (int k = 0; k < adf_output_count(kernel); k++)
    if (adf_is_active_max(kernel, k) && kernel->results[k].seed != 0 &&
        !shares_pass(kernel, adf_output_at(kernel, k)))
      run_adjoint(kernel, k);
  for (int k = 0; k < kernel->target_count && kernel->workspace->status == AD_OK; k++)
    pass_on_margins(&kernel->targets[k]);
  if (erases && has_erasure(kernel)) run_erasure(kernel);
}

bool adf_run_reverse(adf_kernel *kernel) {
  (kernel->partials ? scale_partials : recompute)(kernel);
  return kernel->workspace->status == AD_OK;
}
