/* A kernel's forward passes. */
#include "arrays/data.h"
#include "runtime/invocation.h"
#include "runtime/passes.h"
#include "runtime/verification.h"

enum { POINTS_FOR_AN_ELEMENT = 8, MOST_CACHED_ELEMENTS = 1 << 17 };

/* True if taking a sum's gradients now, and scaling them in the sweep, is cheaper than an adjoint
 * pass. It is where that pass would repeat much work for each element of the gradients: many
 * points, or on the host a costly one. It also is where they fit in the processor's cache, and the
 * pass would have to be verified. */
static bool gradients_are_cheap(adf_kernel *kernel, int64_t elements) {
  int64_t points = adf_points(&kernel->box);
  if (elements <= points / POINTS_FOR_AN_ELEMENT) return true;
  if (elements > 2 * points + 2) return false;
  if (kernel->cached->is_costly && kernel->workspace->engine.executor->on_host) return true;
  return elements <= MOST_CACHED_ELEMENTS && adf_digest_function(kernel);
}

/* A kernel of sums may compute its derivatives in the forward pass, so that the sweep only scales
 * them. That changes its tiles, and so the last bits of its sums. So a checkpointed step never does
 * it: a replay must give the same bits whether it is recorded or not. */
static bool takes_partials_eagerly(adf_kernel *kernel, bool *has_arrays) {
  if (!adf_is_reverse(kernel->mode) || kernel->target_count > 0 || kernel->workspace->is_replayed ||
      (int64_t)adf_output_count(kernel) * kernel->parameter_count > ADF_MOST_EAGER_PARTIALS)
    return false;
  int active_sums = 0;
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (!adf_has_active_value(kernel->function, adf_output_at(kernel, k))) continue;
    if (adf_output_at(kernel, k)->code != ADF_TOTAL_SUM) return false;
    active_sums++;
  }
  int64_t elements = 0;
  for (int k = 0; k < kernel->source_count; k++) {
    *has_arrays |= kernel->arrays[k]->mode.id != 0;
    if (kernel->arrays[k]->mode.id != 0) elements += kernel->arrays[k]->size;
  }
  return !*has_arrays ||
         (active_sums == 1 && elements > 0 && gradients_are_cheap(kernel, elements));
}

static double *begin_gradient(adf_kernel *kernel, int source, bool *fresh) {
  adf_data *gradient = kernel->gradients[source] =
      adf_data_create(kernel->workspace, adf_dense(kernel->arrays[source]->shape), ADF_FLOAT64);
  *fresh = true;
  return gradient ? gradient->values = adf_buffer_create(gradient) : NULL;
}

/* The partials and the gradients share a piece. */
static void make_room_for_partials(adf_invocation *invocation, bool has_arrays) {
  adf_kernel *kernel = invocation->kernel;
  size_t sources = (size_t)kernel->source_count;
  kernel->partials = adf_workspace_take(
      kernel->workspace, ADF_MOST_EAGER_PARTIALS * sizeof(double) + sources * sizeof(void *), 1);
  if (!kernel->partials || !has_arrays) return;
  kernel->gradients = (adf_data **)(kernel->partials + ADF_MOST_EAGER_PARTIALS);
  for (int k = 0; k < kernel->source_count; k++) {
    kernel->gradients[k] = NULL;
    invocation->binding.arrays[adf_slot_of_derivative(&kernel->function->signature, k)].buffer =
        NULL;
  }
  adf_bind_adjoints(invocation, begin_gradient);
}

static void collect(adf_kernel *kernel, const adf_total *totals) {
  const adf_signature *s = &kernel->function->signature;
  for (int k = 0; k < s->output_count; k++) {
    if (!adf_writes_total(adf_output_at(kernel, k))) continue;
    kernel->results[k].total = totals[k];
    kernel->results[k].tangent = totals[adf_slot_of_total_tangent(s, k)].value;
  }
  for (int k = 0; kernel->partials && k < s->output_count * kernel->parameter_count; k++)
    kernel->partials[k] = totals[adf_slot_of_parameter(s, k)].value;
}

static bool is_wanted(const adf_kernel *kernel, const adf_output *output) {
  if (adf_writes_total(output)) return output->code == ADF_TOTAL_SUM;
  return !adf_is_unwanted(&kernel->targets[adf_target_of(kernel, output)]);
}

static bool has_unwanted_target(const adf_kernel *kernel) {
  for (int k = 0; k < kernel->target_count; k++)
    if (adf_is_unwanted(&kernel->targets[k])) return true;
  return false;
}

static void run_values(adf_kernel *kernel) {
  bool has_arrays = false, forward = adf_is_forward(kernel->mode);
  bool eager = takes_partials_eagerly(kernel, &has_arrays);
  if (!eager) adf_choose_verification(kernel);
  adf_recipe recipe = adf_recipe_for(kernel,
                                     eager     ? ADF_PARTIALS
                                     : forward ? ADF_TANGENT
                                               : ADF_NO_DERIVATIVE,
                                     ADF_NONE);
  recipe.has_values = !kernel->only_derivatives;
  recipe.has_digest = kernel->verification.by_points;
  if (!recipe.has_values && !recipe.derivative && !recipe.has_digest) return;
  adf_invocation invocation;
  if (adf_invocation_begin(&invocation, kernel, recipe,
                           has_unwanted_target(kernel) ? is_wanted : NULL) &&
      eager)
    make_room_for_partials(&invocation, has_arrays);
  const char *what = eager ? "values and partials" : forward ? "values and tangents" : "values";
  if (adf_invocation_run(&invocation, what)) collect(kernel, invocation.totals);
  kernel->verification.of_points = invocation.digest;
  adf_invocation_end(&invocation);
}

/* Runs a recipe, and gives one total. */
static double total_of(adf_kernel *kernel, adf_recipe recipe, const char *what, int32_t slot) {
  adf_invocation invocation;
  bool ran = adf_invocation_begin(&invocation, kernel, recipe, NULL) &&
             adf_invocation_run(&invocation, what);
  double total = ran ? invocation.totals[slot].value : 0;
  adf_invocation_end(&invocation);
  return total;
}

uint64_t adf_take_digest(adf_kernel *kernel, int32_t max) {
  adf_recipe recipe = adf_recipe_for(kernel, ADF_NO_DERIVATIVE, max);
  recipe.has_digest = true;
  adf_invocation invocation;
  if (adf_invocation_begin(&invocation, kernel, recipe, NULL))
    adf_invocation_run(&invocation, "digest of what the adjoint reads");
  adf_invocation_end(&invocation);
  return invocation.digest;
}

bool adf_run_forward(adf_kernel *kernel) {
  run_values(kernel);
  for (int k = 0; k < adf_output_count(kernel); k++) {
    if (!adf_is_active_max(kernel, k)) continue;
    if (adf_is_forward(kernel->mode))
      kernel->results[k].tangent =
          total_of(kernel, adf_recipe_for(kernel, ADF_TANGENT, k), "tangent of the winners",
                   adf_slot_of_total_tangent(&kernel->function->signature, k));
    else if (kernel->has_outside_inputs)
      kernel->results[k].digest = adf_take_digest(kernel, k);
  }
  return kernel->workspace->status == AD_OK;
}
