/* The values of a kernel's terms, as instructions. */
#include "kernel/lowering/lowering.h"

#include "runtime/launch.h"

#include <string.h>

static void operands_of(const adf_lowering *lowering, const adf_term *term, int32_t *operands) {
  for (int k = 0; k < AD_MAX_OPERANDS; k++)
    operands[k] = k < term->count ? lowering->values[term->operands[k]] : 0;
}

static int32_t lower_term(adf_lowering *lowering, const adf_term *term) {
  adf_plan *plan = &lowering->plan;
  int32_t x[AD_MAX_OPERANDS];
  operands_of(lowering, term, x);
  switch (term->kind) {
    case ADF_NODE_SCALAR:
      return adf_number(plan, term->scalar.value);
    case ADF_NODE_AXIS:
      return adf_counter(plan, term->detail);
    case ADF_NODE_READ: {
      const adf_data *source = adf_source_of(lowering->kernel, term);
      return adf_lower_load(lowering, term, source, source->values, false);
    }
    case ADF_NODE_WRAP: {
      int32_t period = adf_number(plan, term->scalar.value);
      int32_t turns = ADF_OPERATE(plan, floor, ADF_OPERATE(plan, div, x[0], period));
      return ADF_OPERATE(plan, sub, x[0], ADF_OPERATE(plan, mul, turns, period));
    }
    case ADF_NODE_PRIMITIVE:
      return adf_call(plan, adf_primitive_of(lowering->kernel, term), ADF_NONE, x);
    default:
      return adf_operate(plan, term->detail, x);
  }
}

static adf_box box_of(const adf_kernel *kernel, const adf_output *winner) {
  adf_box box = kernel->box;
  if (!winner || winner->total.count > 1 || adf_points(&box) == 1) return box;
  int64_t position = winner->total.position;
  for (int axis = 0; axis < box.rank; axis++) {
    box.begin[axis] = position / kernel->weights[axis];
    box.end[axis] = box.begin[axis] + 1;
    position %= kernel->weights[axis];
  }
  return box;
}

bool adf_lower(adf_lowering *lowering, adf_kernel *kernel, const adf_output *winner) {
  adf_workspace *workspace = kernel->workspace;
  adf_plan *plan = &lowering->plan;
  adf_box box = box_of(kernel, winner);
  size_t terms = (size_t)kernel->terms.count;
  *lowering = (adf_lowering){.kernel = kernel};
  if (!adf_plan_begin(plan, &workspace->tape->pool, &box)) adf_check(workspace, AD_ERROR_MEMORY);
  lowering->values = adf_workspace_take(workspace, 2 * terms, sizeof *lowering->values);
  if (!lowering->values) {
    adf_plan_free(plan);
    return false;
  }
  lowering->derivatives = lowering->values + terms;
  for (int32_t k = 0; k < kernel->terms.count; k++) {
    lowering->values[k] = lower_term(lowering, adf_term_at(kernel, k));
    lowering->derivatives[k] = ADF_NONE;
  }

  memcpy(plan->weights, kernel->weights, sizeof plan->weights);
  plan->order = kernel->order;
  plan->kept = kernel->kept;
  if (kernel->live != ADF_NONE) plan->live = lowering->values[kernel->live];
  if (kernel->ragged_axis != ADF_NONE) {
    plan->ragged_axis = kernel->ragged_axis;
    plan->ragged_first = lowering->values[kernel->ragged_first];
    plan->ragged_last = lowering->values[kernel->ragged_last];
  }
  return true;
}

bool adf_lowering_run(adf_lowering *lowering, const char *what) {
  adf_workspace *workspace = lowering->kernel->workspace;
  char title[96] = "";
  if (workspace->explanation) snprintf(title, sizeof title, "%s, %s", lowering->kernel->name, what);
  lowering->totals =
      adf_workspace_take(workspace, (size_t)lowering->plan.total_count, sizeof *lowering->totals);
  return adf_run_plan(workspace, &lowering->plan, title, lowering->totals);
}

void adf_lowering_free(adf_lowering *lowering) {
  adf_workspace_give(lowering->kernel->workspace, lowering->values);
  adf_workspace_give(lowering->kernel->workspace, lowering->totals);
}

/* An empty array can only be used under a mask that is false everywhere. */
int32_t adf_lower_load(adf_lowering *lowering, const adf_term *element, const adf_data *data,
                       void *buffer, bool dense) {
  if (data->size == 0) return adf_literal(&lowering->plan, 0);
  adf_access access;
  int32_t address = adf_lower_access(lowering, element, data, buffer, dense, &access);
  return adf_load(&lowering->plan, &access, address);
}

int32_t adf_lower_mask(const adf_lowering *lowering, const adf_output *output) {
  return output->mask == ADF_NONE ? ADF_NONE : lowering->values[output->mask];
}

void adf_lower_store(adf_lowering *lowering, const adf_output *output, adf_code code, void *buffer,
                     int32_t value) {
  const adf_data *target = adf_written_by(lowering->kernel, output);
  if (target->size == 0) return;
  adf_access access;
  int32_t address = adf_lower_access(lowering, &output->place, target, buffer, true, &access);
  adf_store(&lowering->plan, code, &access, address, value, adf_lower_mask(lowering, output));
}

int32_t adf_lower_winners(adf_lowering *lowering, const adf_output *winner) {
  adf_plan *plan = &lowering->plan;
  if (winner->total.count == 1) return ADF_NONE;
  int32_t mask = adf_lower_mask(lowering, winner);
  int32_t ties = ADF_OPERATE(plan, equal, lowering->values[winner->value],
                             adf_number(plan, winner->total.value));
  return mask == ADF_NONE ? ties : ADF_OPERATE(plan, logical_and, ties, mask);
}

int32_t adf_lower_chain(adf_lowering *lowering, int32_t term, int operand, int32_t derivative) {
  const adf_kernel *kernel = lowering->kernel;
  const adf_term *result = adf_term_at(kernel, term);
  if (derivative == ADF_NONE || !adf_term_at(kernel, result->operands[operand])->is_active ||
      !(adf_differentiable_operands(result->kind, result->detail) >> operand & 1))
    return ADF_NONE;
  adf_plan *plan = &lowering->plan;
  int32_t x[AD_MAX_OPERANDS];
  operands_of(lowering, result, x);
  if (result->kind == ADF_NODE_OPERATION)
    return adf_chain(plan, result->detail, operand, x, lowering->values[term], derivative);
  return adf_derivative_product(plan, derivative,
                                adf_call(plan, adf_primitive_of(kernel, result), operand, x));
}
