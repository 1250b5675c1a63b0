/* See invocation.h. */
#include "runtime/invocation.h"

#include <string.h>

#include "runtime/launch.h"
#include "runtime/passes.h"
#include "tape/base/mix.h"

/* Frees both parts. Null, for a lack of memory, goes through. */
static adf_function *fused(adf_pool *pool, adf_function *first, adf_function *second) {
  adf_function *both = first && second ? adf_fuse(pool, first, second) : NULL;
  adf_give(pool, first);
  adf_give(pool, second);
  return both;
}

/* The digest covers every output, so that it is the same whichever of them a sweep has seeded. */
static adf_function *digest_for(adf_pool *pool, const adf_function *f, adf_selection selection,
                                bool on_host, uint64_t skipped) {
  selection.used = NULL;
  selection.stored = 0;
  adf_function *adjoint = adf_adjoint(pool, f, selection);
  if (selection.max == ADF_NONE) adjoint = fused(pool, adjoint, adf_erasure(pool, f, selection));
  adf_function *digest =
      adjoint ? adf_digest_of_inputs(pool, &f->signature, adjoint, on_host, skipped) : NULL;
  adf_give(pool, adjoint);
  return digest;
}

static adf_function *derivative_of(adf_pool *pool, const adf_function *f, adf_derivative kind,
                                   adf_selection selection) {
  if (kind == ADF_PARTIALS) return adf_partials(pool, f);
  if (kind == ADF_ERASURE) return adf_erasure(pool, f, selection);
  return (kind == ADF_TANGENT ? adf_tangent : adf_adjoint)(pool, f, selection);
}

static adf_function *derive(adf_pool *pool, const adf_function *f, adf_recipe recipe,
                            const bool *used, bool on_host) {
  adf_selection selection = {recipe.max, recipe.has_ties, used, (uint32_t)recipe.stored};
  adf_function *parts[3];
  int count = 0;
  if (recipe.has_values) parts[count++] = adf_simplify(pool, f, used);
  if (recipe.derivative) parts[count++] = derivative_of(pool, f, recipe.derivative, selection);
  if (recipe.has_digest)
    parts[count++] = digest_for(pool, f, selection, on_host, recipe.skipped_inputs);
  for (int k = 1; k < count; k++) parts[0] = fused(pool, parts[0], parts[k]);
  return count > 0 ? parts[0] : NULL;
}

/* The key is a recipe, and then perhaps a flag for each output. */
static adf_cached *find_or_derive(adf_kernel *kernel, const adf_recipe *key, size_t key_bytes) {
  adf_cached *cached = adf_cached_find_derived(kernel->cached, key, key_bytes);
  if (cached) return cached;
  adf_pool *pool = &kernel->workspace->tape->pool;
  adf_function *function =
      derive(pool, kernel->function, *key, key_bytes > sizeof *key ? (const bool *)(key + 1) : NULL,
             kernel->workspace->engine.executor->on_host);
  if (function) cached = adf_cached_add_derived(kernel->cached, key, key_bytes, function);
  adf_give(pool, function);
  if (!cached) adf_check(kernel->workspace, AD_ERROR_MEMORY);
  return cached;
}

const adf_function *adf_digest_function(adf_kernel *kernel) {
  if (!kernel->has_outside_inputs) return NULL;
  const adf_recipe recipe = {.has_digest = true, .max = ADF_NONE};
  const adf_cached *digest = find_or_derive(kernel, &recipe, sizeof recipe);
  return digest && digest->function->signature.output_count > 0 ? digest->function : NULL;
}

/* A max without ties needs only the point that won it. */
static adf_box box_for(const adf_kernel *kernel, adf_recipe recipe) {
  adf_box box = kernel->box;
  if (recipe.max == ADF_NONE || recipe.has_ties || adf_points(&box) == 1) return box;
  int64_t position = kernel->results[recipe.max].total.position;
  for (int axis = 0; axis < box.rank; axis++) {
    box.begin[axis] = position / kernel->weights[axis];
    box.end[axis] = box.begin[axis] + 1;
    position %= kernel->weights[axis];
  }
  return box;
}

/* The bits of a sum must not depend on whether tangents or a digest are computed beside it. Its
 * count of outputs is the one measure of a kernel that is the same in every mode. */
static int32_t stated_cost_of(const adf_kernel *kernel, adf_recipe recipe) {
  enum { INSTRUCTIONS_FOR_AN_OUTPUT = 16 };
  if (!recipe.has_values || recipe.derivative == ADF_PARTIALS) return 0;
  for (int32_t k = 0; k < adf_output_count(kernel); k++)
    if (adf_output_at(kernel, k)->code == ADF_ADD ||
        adf_output_at(kernel, k)->code == ADF_TOTAL_SUM)
      return INSTRUCTIONS_FOR_AN_OUTPUT * adf_output_count(kernel);
  return 0;
}

static void bind_numbers(const adf_kernel *kernel, adf_recipe recipe, adf_binding *binding) {
  const adf_signature *s = &kernel->function->signature;
  double *numbers = binding->numbers;
  for (int32_t k = 0; k < s->number_count; k++) {
    numbers[k] = kernel->scalars[k].value;
    numbers[adf_slot_of_tangent(s, k)] = kernel->scalars[k].scale;
  }
  for (int32_t k = 0; k < s->total_count; k++) {
    const adf_result *result = &kernel->results[k];
    double seed = recipe.derivative == ADF_TANGENT ? 1 : result->seed;
    numbers[adf_slot_of_seed(s, k)] =
        adf_is_active_max(kernel, k) ? adf_winners_share(result->total, seed) : seed;
    numbers[adf_slot_of_top(s, k)] = result->total.value;
  }
  if (recipe.has_digest)
    numbers[adf_slot_of_digest_mask(s)] = adf_digest_mask(adf_points(&binding->box));
}

static void bind_arrays(const adf_kernel *kernel, adf_bound_array *arrays) {
  const adf_signature *s = &kernel->function->signature;
  for (int32_t k = 0; k < s->array_count; k++) {
    const adf_data *data = kernel->arrays[k];
    arrays[k] =
        (adf_bound_array){.buffer = data->values,
                          .extents = data->shape.extents,
                          .strides = data->shape.strides,
                          .size = data->size,
                          .summary = data->summary,
                          .map = data->map,
                          .fresh = k >= kernel->source_count &&
                                   kernel->targets[k - kernel->source_count].starts_at_zero};
    arrays[adf_slot_of_derivative(s, k)] =
        (adf_bound_array){.buffer = adf_is_forward(kernel->mode) ? data->tangents : data->adjoint,
                          .size = data->size};
  }
}

bool adf_invocation_begin(adf_invocation *invocation, adf_kernel *kernel, adf_recipe recipe,
                          bool (*uses)(const adf_kernel *, const adf_output *)) {
  const adf_signature *s = &kernel->function->signature;
  size_t parameters = recipe.derivative == ADF_PARTIALS ? (size_t)s->output_count : 1;
  size_t slots = (size_t)adf_slot_of_parameter(s, 0) + parameters * (size_t)kernel->parameter_count;
  size_t numbers = (size_t)adf_slot_of_digest_mask(s) + 1, arrays = 2 * (size_t)s->array_count;
  size_t key_bytes = sizeof recipe + (uses ? (size_t)s->output_count : 0);

  /* One piece holds the totals by slot and by the plan's numbers, the binding and the key. */
  *invocation = (adf_invocation){.kernel = kernel};
  invocation->totals = adf_workspace_take(kernel->workspace,
                                          2 * slots * sizeof(adf_total) + numbers * sizeof(double) +
                                              arrays * sizeof(adf_bound_array) + key_bytes,
                                          1);
  if (!invocation->totals) return false;
  memset(invocation->totals, 0, slots * sizeof(adf_total));
  adf_binding *binding = &invocation->binding;
  *binding = (adf_binding){.box = box_for(kernel, recipe),
                           .weights = kernel->weights,
                           .kept = recipe.has_values ? kernel->kept : (adf_kept){0},
                           .stated_cost = stated_cost_of(kernel, recipe),
                           .numbers = (double *)(invocation->totals + 2 * slots),
                           .primitives = kernel->primitives};
  invocation->plan_totals = invocation->totals + slots;
  binding->arrays = (adf_bound_array *)(binding->numbers + numbers);
  bind_numbers(kernel, recipe, binding);
  bind_arrays(kernel, binding->arrays);

  adf_recipe *key = (adf_recipe *)(binding->arrays + arrays);
  *key = recipe;
  for (int32_t k = 0; uses && k < s->output_count; k++)
    ((bool *)(key + 1))[k] = uses(kernel, adf_output_at(kernel, k));
  invocation->cached = find_or_derive(kernel, key, key_bytes);
  return invocation->cached != NULL;
}

void adf_bind_adjoints(adf_invocation *invocation, double *(*begin)(adf_kernel *, int, bool *)) {
  const adf_function *f = invocation->cached->function;
  int32_t first = adf_slot_of_derivative(&invocation->kernel->function->signature, 0);
  for (int32_t k = 0; k < f->signature.output_count; k++) {
    int32_t slot = f->outputs[k].place.detail;
    if (adf_writes_total(&f->outputs[k]) || slot < first) continue;
    adf_bound_array *array = &invocation->binding.arrays[slot];
    if (!array->buffer) array->buffer = begin(invocation->kernel, slot - first, &array->fresh);
  }
}

static void collect_total(adf_invocation *invocation, int32_t slot, adf_total total) {
  const adf_kernel *kernel = invocation->kernel;
  invocation->totals[slot] = total;
  if (slot != adf_slot_of_digest(&kernel->function->signature)) return;
  uint64_t bits = (uint64_t)total.position;
  if (!kernel->workspace->engine.executor->on_host) memcpy(&bits, &total.value, sizeof bits);
  invocation->digest = adf_digest_word(invocation->digest, bits);
}

bool adf_invocation_run(adf_invocation *invocation, const char *what) {
  adf_workspace *workspace = invocation->kernel->workspace;
  const adf_kernel *kernel = invocation->kernel;
  char title[128];
  if (workspace->explanation && kernel->fused_calls > 0)
    snprintf(title, sizeof title, "%s, fused with %d before it, %s", kernel->name,
             kernel->fused_calls, what);
  else if (workspace->explanation)
    snprintf(title, sizeof title, "%s, %s", kernel->name, what);
  const adf_lowered *lowered =
      adf_run_function(workspace, invocation->cached, &invocation->binding,
                       workspace->explanation ? title : what, invocation->plan_totals);
  for (int k = 0; lowered && k < lowered->plan.total_count; k++)
    collect_total(invocation, lowered->total_slots[k], invocation->plan_totals[k]);
  return workspace->status == AD_OK;
}

void adf_invocation_end(adf_invocation *invocation) {
  adf_workspace_give(invocation->kernel->workspace, invocation->totals);
}
