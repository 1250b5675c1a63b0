/* The plans for a kernel's values and tangents. */
#include "kernel/lowering/lowering.h"

enum { MOST_EAGER_PARTIALS = 16, FEWEST_EAGER_POINTS = 1024, POINTS_FOR_AN_ELEMENT = 8 };

static void lower_tangents(adf_lowering *lowering) {
  const adf_kernel *kernel = lowering->kernel;
  adf_plan *plan = &lowering->plan;
  int32_t *tangents = lowering->derivatives;
  for (int32_t k = 0; k < kernel->terms.count; k++) {
    const adf_term *term = adf_term_at(kernel, k);
    if (!term->is_active) continue;
    if (term->kind == ADF_NODE_SCALAR) {
      tangents[k] = adf_number(plan, term->scalar.scale);
    } else if (term->kind == ADF_NODE_READ) {
      const adf_data *source = adf_source_of(kernel, term);
      tangents[k] = adf_lower_load(lowering, term, source, source->tangents, true);
    } else {
      for (int n = 0; n < term->count; n++)
        tangents[k] = adf_derivative_sum(
            plan, tangents[k], adf_lower_chain(lowering, k, n, tangents[term->operands[n]]));
    }
  }
}

/* Adds a total, or returns ADF_NONE for a derivative that is zero. */
static int add_sum(adf_lowering *lowering, int32_t derivative, int32_t mask) {
  if (derivative == ADF_NONE) return ADF_NONE;
  return adf_add_total(&lowering->plan, ADF_TOTAL_SUM, derivative, mask);
}

static double sum_at(const adf_lowering *lowering, int total) {
  return total == ADF_NONE ? 0 : lowering->totals[total].value;
}

/* An output's totals in the plan: of its value, and of its tangent. */
typedef struct {
  int value, tangent;
} output_totals;

static output_totals lower_output(adf_lowering *lowering, const adf_output *output) {
  int32_t value = lowering->values[output->value], tangent = lowering->derivatives[output->value];
  int32_t mask = adf_lower_mask(lowering, output);
  if (adf_writes_total(output)) {
    int total = adf_add_total(&lowering->plan, output->code, value, mask);
    return (output_totals){
        total, add_sum(lowering, output->code == ADF_TOTAL_SUM ? tangent : ADF_NONE, mask)};
  }
  const adf_data *target = adf_written_by(lowering->kernel, output);
  if (!lowering->kernel->only_derivatives)
    adf_lower_store(lowering, output, output->code, target->values, value);
  if (tangent == ADF_NONE && output->code == ADF_ASSIGN) tangent = adf_literal(&lowering->plan, 0);
  if (target->tangents && tangent != ADF_NONE)
    adf_lower_store(lowering, output, output->code, target->tangents, tangent);
  return (output_totals){ADF_NONE, ADF_NONE};
}

/* The list of intrinsics has two runs of cheap ones, and any that is added counts as dear. */
static bool is_transcendental(int operation) {
  return operation >= AD_DETAIL_OP_cbrt &&
         (operation < AD_DETAIL_OP_floor || operation > AD_DETAIL_OP_fraction);
}

/* Beside a host's pass over memory, a gather or a function such as exp is slow. */
static bool is_dear(const adf_instruction *i) {
  if (i->code == ADF_ADDRESS) return true;
  if (i->axes == 0) return false;
  return i->code == ADF_CALL || (i->code == ADF_OPERATION && is_transcendental(i->detail));
}

/* True if the adjoint pass would mostly repeat work that is dear beside the size of the gradients:
 * many points for each element, or a slow operation at each. */
static bool gradients_are_cheap(const adf_lowering *lowering, int64_t elements) {
  bool on_host = lowering->kernel->workspace->engine.executor->on_host, dear = false;
  for (int32_t k = 0; k < lowering->plan.instructions.count && on_host; k++)
    dear |= is_dear(adf_instruction_at(&lowering->plan, k));
  int64_t points = adf_points(&lowering->kernel->box);
  return points >= FEWEST_EAGER_POINTS &&
         elements <= (dear ? 2 * points : points / POINTS_FOR_AN_ELEMENT);
}

/* Sums may take their derivatives as they go, and need no pass in the sweep. That changes their
 * tiles, and so their last bits, which a replayed step must keep whether it is recorded or not. */
static bool takes_partials_eagerly(const adf_lowering *lowering, int64_t *elements) {
  const adf_kernel *kernel = lowering->kernel;
  if (!adf_is_reverse(kernel->mode) || kernel->target_count > 0 || kernel->workspace->is_replayed)
    return false;
  int active_sums = 0;
  for (int k = 0; k < kernel->output_count; k++) {
    if (!adf_has_active_value(kernel, &kernel->outputs[k])) continue;
    if (kernel->outputs[k].code != ADF_TOTAL_SUM) return false;
    active_sums++;
  }
  bool has_arrays = false;
  for (int32_t k = 0; k < kernel->sources.count; k++) {
    has_arrays |= adf_source_at(kernel, k)->mode.id != 0;
    if (adf_source_at(kernel, k)->mode.id != 0) *elements += adf_source_at(kernel, k)->size;
  }
  if (has_arrays &&
      (active_sums != 1 || *elements == 0 || !gradients_are_cheap(lowering, *elements)))
    return false;
  return (int64_t)kernel->output_count * kernel->parameter_count <= MOST_EAGER_PARTIALS;
}

/* Each gets its buffer when the plan first adds to it. */
static void make_gradients(adf_kernel *kernel) {
  size_t count = (size_t)kernel->sources.count;
  kernel->gradients = adf_workspace_take(kernel->workspace, count, sizeof(adf_data *));
  for (int32_t k = 0; k < kernel->sources.count && kernel->gradients; k++) {
    const adf_data *source = adf_source_at(kernel, k);
    kernel->gradients[k] =
        source->mode.id ? adf_data_create(kernel->workspace, adf_dense(source->shape), ADF_FLOAT64)
                        : NULL;
  }
}

static void lower_partials(adf_lowering *lowering, int *totals) {
  const adf_kernel *kernel = lowering->kernel;
  for (int k = 0; k < kernel->output_count; k++) {
    const adf_output *output = &kernel->outputs[k];
    for (int32_t term = 0; term < kernel->terms.count; term++)
      lowering->derivatives[term] = ADF_NONE;
    lowering->derivatives[output->value] = adf_derivative_where(
        &lowering->plan, adf_lower_mask(lowering, output), adf_literal(&lowering->plan, 1));
    adf_lower_adjoints(lowering);
    for (int n = 0; n < kernel->parameter_count; n++)
      *totals++ = add_sum(lowering, lowering->derivatives[kernel->parameters[n].term], ADF_NONE);
  }
}

static void run_values(adf_kernel *kernel, output_totals *totals) {
  adf_lowering lowering;
  if (!adf_lower(&lowering, kernel, NULL)) return;
  int64_t gradient_elements = 0;
  bool eager = takes_partials_eagerly(&lowering, &gradient_elements),
       forward = adf_is_forward(kernel->mode);
  int partials[MOST_EAGER_PARTIALS] = {0};
  if (forward) lower_tangents(&lowering);
  for (int k = 0; k < kernel->output_count; k++)
    totals[k] = lower_output(&lowering, &kernel->outputs[k]);
  if (eager && gradient_elements > 0) make_gradients(kernel);
  if (eager && kernel->workspace->status == AD_OK) {
    lower_partials(&lowering, partials);
    adf_assign_where_possible(&lowering.plan);
    kernel->partials = adf_workspace_take(kernel->workspace, MOST_EAGER_PARTIALS, sizeof(double));
  }

  if (adf_lowering_run(&lowering, eager     ? "values and partials"
                                  : forward ? "values and tangents"
                                            : "values")) {
    for (int k = 0; k < kernel->output_count; k++) {
      if (totals[k].value != ADF_NONE) kernel->outputs[k].total = lowering.totals[totals[k].value];
      kernel->outputs[k].tangent = sum_at(&lowering, totals[k].tangent);
    }
    for (int k = 0; eager && k < kernel->output_count * kernel->parameter_count; k++)
      kernel->partials[k] = sum_at(&lowering, partials[k]);
  }
  adf_lowering_free(&lowering);
}

/* The tangent of a max is the mean of its winners'. */
static void run_winners(adf_kernel *kernel, adf_output *output) {
  adf_lowering lowering;
  if (!adf_lower(&lowering, kernel, output)) return;
  lower_tangents(&lowering);
  int32_t share = adf_number(&lowering.plan, 1 / (double)output->total.count);
  int total = add_sum(
      &lowering, adf_derivative_product(&lowering.plan, lowering.derivatives[output->value], share),
      adf_lower_winners(&lowering, output));
  if (adf_lowering_run(&lowering, "tangent of the winners"))
    output->tangent = sum_at(&lowering, total);
  adf_lowering_free(&lowering);
}

bool adf_plan_forward(adf_kernel *kernel) {
  adf_workspace *workspace = kernel->workspace;
  output_totals *totals =
      adf_workspace_take(workspace, (size_t)kernel->output_count, sizeof *totals);
  if (totals) run_values(kernel, totals);
  adf_workspace_give(workspace, totals);
  for (int k = 0; k < kernel->output_count && adf_is_forward(kernel->mode); k++) {
    adf_output *output = &kernel->outputs[k];
    if (output->code == ADF_TOTAL_MAX && output->total.count > 0 &&
        adf_has_active_value(kernel, output))
      run_winners(kernel, output);
  }
  return workspace->status == AD_OK;
}
