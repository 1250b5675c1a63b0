/* The values of a kernel's terms, as instructions. */
#include "kernel/lowering/lowering.h"

#include "kernel/launch.h"

#include <string.h>

static void operands_of(const adf_lowering *lowering, const adf_term *term, int32_t *operands) {
  for (int k = 0; k < AD_MAX_OPERANDS; k++)
    operands[k] = k < term->count ? lowering->values[term->operands[k]] : 0;
}

static int32_t lower_term(adf_lowering *lowering, const adf_term *term) {
  adf_program *program = &lowering->program;
  int32_t x[AD_MAX_OPERANDS];
  operands_of(lowering, term, x);
  switch (term->kind) {
    case ADF_NODE_SCALAR:
      return adf_number(program, term->scalar.value);
    case ADF_NODE_AXIS:
      return adf_counter(program, term->detail);
    case ADF_NODE_READ: {
      const adf_data *source = adf_source_of(lowering->kernel, term);
      return adf_lower_load(lowering, term, source, source->values, false);
    }
    case ADF_NODE_WRAP: {
      int32_t period = adf_number(program, term->scalar.value);
      int32_t turns = ADF_OPERATE(program, floor, ADF_OPERATE(program, div, x[0], period));
      return ADF_OPERATE(program, sub, x[0], ADF_OPERATE(program, mul, turns, period));
    }
    case ADF_NODE_PRIMITIVE:
      return adf_call(program, adf_primitive_of(lowering->kernel, term), ADF_NONE, x);
    default:
      return adf_operate(program, term->detail, x);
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
  adf_program *program = &lowering->program;
  adf_box box = box_of(kernel, winner);
  size_t terms = (size_t)kernel->terms.count;
  *lowering = (adf_lowering){.kernel = kernel};
  if (!adf_program_begin(program, &workspace->tape->pool, &box))
    adf_check(workspace, AD_ERROR_MEMORY);
  lowering->values = adf_workspace_take(workspace, 2 * terms, sizeof *lowering->values);
  if (!lowering->values) {
    adf_program_free(program);
    return false;
  }
  lowering->derivatives = lowering->values + terms;
  for (int32_t k = 0; k < kernel->terms.count; k++) {
    lowering->values[k] = lower_term(lowering, adf_term_at(kernel, k));
    lowering->derivatives[k] = ADF_NONE;
  }

  memcpy(program->weights, kernel->weights, sizeof program->weights);
  program->order = kernel->order;
  program->kept = kernel->kept;
  if (kernel->live != ADF_NONE) program->live = lowering->values[kernel->live];
  if (kernel->ragged_axis != ADF_NONE) {
    program->ragged_axis = kernel->ragged_axis;
    program->ragged_first = lowering->values[kernel->ragged_first];
    program->ragged_last = lowering->values[kernel->ragged_last];
  }
  return true;
}

bool adf_lowering_run(adf_lowering *lowering, const char *what) {
  adf_workspace *workspace = lowering->kernel->workspace;
  char title[96] = "";
  if (workspace->explanation) snprintf(title, sizeof title, "%s, %s", lowering->kernel->name, what);
  lowering->totals = adf_workspace_take(workspace, (size_t)lowering->program.total_count,
                                        sizeof *lowering->totals);
  return adf_run_program(workspace, &lowering->program, title, lowering->totals);
}

void adf_lowering_free(adf_lowering *lowering) {
  adf_workspace_give(lowering->kernel->workspace, lowering->values);
  adf_workspace_give(lowering->kernel->workspace, lowering->totals);
}

/* An empty array can only be used under a mask that is false everywhere. */
int32_t adf_lower_load(adf_lowering *lowering, const adf_term *element, const adf_data *data,
                       void *buffer, bool dense) {
  if (data->size == 0) return adf_literal(&lowering->program, 0);
  adf_access access;
  int32_t address = adf_lower_access(lowering, element, data, buffer, dense, &access);
  return adf_load(&lowering->program, &access, address);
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
  adf_store(&lowering->program, code, &access, address, value, adf_lower_mask(lowering, output));
}

int32_t adf_lower_winners(adf_lowering *lowering, const adf_output *winner) {
  adf_program *program = &lowering->program;
  if (winner->total.count == 1) return ADF_NONE;
  int32_t mask = adf_lower_mask(lowering, winner);
  int32_t ties = ADF_OPERATE(program, equal, lowering->values[winner->value],
                             adf_number(program, winner->total.value));
  return mask == ADF_NONE ? ties : ADF_OPERATE(program, logical_and, ties, mask);
}

int32_t adf_lower_chain(adf_lowering *lowering, int32_t term, int operand, int32_t derivative) {
  const adf_kernel *kernel = lowering->kernel;
  const adf_term *result = adf_term_at(kernel, term);
  if (derivative == ADF_NONE || !adf_term_at(kernel, result->operands[operand])->is_active ||
      !(adf_differentiable_operands(result->kind, result->detail) >> operand & 1))
    return ADF_NONE;
  adf_program *program = &lowering->program;
  int32_t x[AD_MAX_OPERANDS];
  operands_of(lowering, result, x);
  if (result->kind == ADF_NODE_OPERATION)
    return adf_chain(program, result->detail, operand, x, lowering->values[term], derivative);
  return adf_derivative_product(program, derivative,
                                adf_call(program, adf_primitive_of(kernel, result), operand, x));
}
