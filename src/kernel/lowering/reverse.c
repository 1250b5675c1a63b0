/* The plans for a kernel's adjoints. They recompute the values, and add each read's adjoint through
 * the read's own access. A max visits its winners alone. */
#include "arrays/gradients.h"
#include "runtime/launch.h"
#include "kernel/lowering/lowering.h"

/* Where a source's adjoint is summed: in the forward pass that is the kernel's own gradient. */
static double *adjoint_buffer(const adf_kernel *kernel, const adf_term *read, bool *fresh) {
  adf_data *source = adf_source_of(kernel, read);
  if (!kernel->gradients) return adf_adjoint_begin(source, fresh) ? source->adjoint : NULL;
  adf_data *gradient = kernel->gradients[read->detail];
  *fresh = !gradient->values;
  if (*fresh) gradient->values = adf_buffer_create(gradient);
  return gradient->values;
}

static void add_to_source(adf_lowering *lowering, const adf_term *read, int32_t adjoint) {
  const adf_data *source = adf_source_of(lowering->kernel, read);
  bool fresh = false;
  double *buffer = source->size > 0 ? adjoint_buffer(lowering->kernel, read, &fresh) : NULL;
  if (!buffer) return;
  adf_access access;
  int32_t address = adf_lower_access(lowering, read, source, buffer, true, &access);
  access.fresh = fresh;
  adf_store(&lowering->plan, ADF_ADD, &access, address, adjoint, ADF_NONE);
}

void adf_lower_adjoints(adf_lowering *lowering) {
  int32_t *adjoints = lowering->derivatives;
  for (int32_t k = lowering->kernel->terms.count - 1; k >= 0; k--) {
    const adf_term *term = adf_term_at(lowering->kernel, k);
    if (adjoints[k] == ADF_NONE || !term->is_active) continue;
    if (term->kind == ADF_NODE_READ) add_to_source(lowering, term, adjoints[k]);
    for (int n = 0; n < term->count; n++)
      adjoints[term->operands[n]] =
          adf_derivative_sum(&lowering->plan, adjoints[term->operands[n]],
                             adf_lower_chain(lowering, k, n, adjoints[k]));
  }
}

/* Only the first store into a buffer is fresh, so it is the only one unless a later one is seen. */
void adf_assign_where_possible(adf_plan *plan) {
  adf_set seen = {.pool = plan->instructions.pool, .record_size = sizeof(void *)};
  for (int32_t k = plan->instructions.count - 1; k >= 0; k--) {
    adf_instruction *store = adf_instruction_at(plan, k);
    if (!adf_is_store(store)) continue;
    adf_access *access = adf_access_of(plan, store);
    if (!access->fresh) {
      plan->out_of_memory |= adf_set_add(&seen, &access->buffer) == ADF_NONE;
    } else if (adf_set_find(&seen, &access->buffer) == ADF_NONE && adf_covers(plan, store)) {
      store->code = ADF_ASSIGN;
      access->fresh = false;
    }
  }
  adf_set_free(&seen);
}

static bool has_seed(const adf_kernel *kernel, const adf_output *output) {
  if (!adf_has_active_value(kernel, output)) return false;
  return adf_writes_total(output) ? output->seed != 0
                                  : adf_written_by(kernel, output)->adjoint != NULL;
}

static int32_t lower_seed(adf_lowering *lowering, const adf_output *output) {
  adf_plan *plan = &lowering->plan;
  if (output->code == ADF_TOTAL_MAX)
    return adf_derivative_where(plan, adf_lower_winners(lowering, output),
                                adf_number(plan, output->seed / (double)output->total.count));
  const adf_data *target =
      adf_writes_total(output) ? NULL : adf_written_by(lowering->kernel, output);
  return adf_derivative_where(
      plan, adf_lower_mask(lowering, output),
      target ? adf_lower_load(lowering, &output->place, target, target->adjoint, true)
             : adf_number(plan, output->seed));
}

/* One pass: for a max if `winner` is one, and else for all the other outputs. */
static void run_adjoints(adf_kernel *kernel, const adf_output *winner) {
  adf_lowering lowering;
  if (!adf_lower(&lowering, kernel, winner)) return;
  adf_plan *plan = &lowering.plan;
  plan->order = -kernel->order;
  for (int k = 0; k < kernel->output_count; k++) {
    const adf_output *output = &kernel->outputs[k];
    int32_t *adjoint = &lowering.derivatives[output->value];
    if (has_seed(kernel, output) && (winner ? output == winner : output->code != ADF_TOTAL_MAX))
      *adjoint = adf_derivative_sum(plan, *adjoint, lower_seed(&lowering, output));
  }
  adf_lower_adjoints(&lowering);
  for (int k = 0; k < kernel->parameter_count; k++) {
    int32_t adjoint = lowering.derivatives[kernel->parameters[k].term];
    if (adjoint != ADF_NONE) adf_add_total(plan, ADF_TOTAL_SUM, adjoint, ADF_NONE);
  }
  adf_assign_where_possible(plan);

  bool ran = adf_lowering_run(&lowering, winner ? "adjoint of the winners" : "adjoint");
  for (int k = 0, total = 0; k < kernel->parameter_count && ran; k++)
    if (lowering.derivatives[kernel->parameters[k].term] != ADF_NONE)
      kernel->parameters[k].adjoint += lowering.totals[total++].value;
  adf_lowering_free(&lowering);
}

static void add_scaled_gradient(adf_data *source, const adf_data *gradient, double seed) {
  bool fresh;
  if (!gradient || !gradient->values || !adf_adjoint_begin(source, &fresh)) return;
  adf_access from = {.buffer = gradient->values, .size = source->size, .strides = {1}}, to = from;
  to.buffer = source->adjoint;
  adf_plan plan;
  if (adf_plan_begin(&plan, &source->workspace->tape->pool,
                     &(adf_box){.rank = 1, .end = {source->size}})) {
    int32_t adjoint =
        adf_derivative_product(&plan, adf_number(&plan, seed), adf_load(&plan, &from, ADF_NONE));
    if (!plan.out_of_memory)
      adf_store(&plan, fresh ? ADF_ASSIGN : ADF_ADD, &to, ADF_NONE, adjoint, ADF_NONE);
  }
  adf_run_plan(source->workspace, &plan, "adjoint, from the gradient that the forward pass took",
               NULL);
}

static void scale_gradients(adf_kernel *kernel, int output) {
  double seed = kernel->outputs[output].seed;
  for (int k = 0; k < kernel->parameter_count; k++)
    kernel->parameters[k].adjoint +=
        ad_detail_strong(seed, kernel->partials[output * kernel->parameter_count + k]);
  for (int32_t k = 0; k < kernel->sources.count; k++)
    add_scaled_gradient(adf_source_at(kernel, k), kernel->gradients[k], seed);
}

bool adf_plan_reverse(adf_kernel *kernel) {
  for (int k = 0; k < kernel->output_count && kernel->gradients; k++)
    if (has_seed(kernel, &kernel->outputs[k])) scale_gradients(kernel, k);
  if (kernel->gradients) return kernel->workspace->status == AD_OK;

  bool dense = false;
  for (int k = 0; k < kernel->output_count; k++)
    dense |= kernel->outputs[k].code != ADF_TOTAL_MAX && has_seed(kernel, &kernel->outputs[k]);
  if (dense) run_adjoints(kernel, NULL);
  for (int k = 0; k < kernel->output_count; k++)
    if (kernel->outputs[k].code == ADF_TOTAL_MAX && has_seed(kernel, &kernel->outputs[k]))
      run_adjoints(kernel, &kernel->outputs[k]);
  return kernel->workspace->status == AD_OK;
}

static bool needs_erasure(const adf_kernel *kernel, const adf_output *output) {
  return output->code == ADF_ASSIGN && adf_written_by(kernel, output)->adjoint &&
         adf_is_reverse(kernel->targets[output->place.detail].old->mode);
}

bool adf_plan_erasure(adf_kernel *kernel) {
  bool needed = false;
  for (int k = 0; k < kernel->output_count; k++)
    needed |= needs_erasure(kernel, &kernel->outputs[k]);
  adf_lowering lowering;
  if (!needed || !adf_lower(&lowering, kernel, NULL)) return !needed;
  lowering.plan.order = 0;
  for (int k = 0; k < kernel->output_count; k++) {
    const adf_output *output = &kernel->outputs[k];
    if (needs_erasure(kernel, output))
      adf_lower_store(&lowering, output, ADF_ASSIGN, adf_written_by(kernel, output)->adjoint,
                      adf_literal(&lowering.plan, 0));
  }
  bool ran = adf_lowering_run(&lowering, "adjoint of the overwritten elements");
  adf_lowering_free(&lowering);
  return ran;
}
