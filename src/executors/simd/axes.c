/* Chooses the axes along which blocks lie, by a rough count of cycles for each point. */
#include <stdlib.h>

#include "executors/simd/code.h"

static double cost_of_access(const adf_program *program, const adf_instruction *i, int axis) {
  const double contiguous = 0.25, scattered = 1.5, per_row = 6;
  int64_t stride = adf_access_of(program, i)->strides[axis];
  int32_t address = adf_address_of(i);
  bool computed = address != ADF_NONE && (adf_instruction_at(program, address)->axes >> axis & 1);
  double cost = computed || llabs(stride) > 1 ? scattered : contiguous;
  if (llabs(stride) > ADF_GROUP) cost += 1; /* a cache line for each point */
  return cost + per_row / (double)adf_extent(&program->box, axis);
}

static double cost_along(const adf_program *program, int axis) {
  double cost = 1 / (double)adf_extent(&program->box, axis);
  for (int32_t k = 0; k < program->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(program, k);
    if (i->code == ADF_LOAD || adf_is_store(i)) cost += cost_of_access(program, i, axis);
  }
  return cost;
}

static int cheapest(const adf_program *program, int other_than) {
  int best = ADF_NONE;
  double lowest = HUGE_VAL;
  for (int axis = program->box.rank - 1; axis >= (program->order != 0); axis--) {
    double cost = axis == other_than ? HUGE_VAL : cost_along(program, axis);
    if (cost < lowest) best = axis, lowest = cost;
  }
  return best;
}

/* A long ragged axis is always the column axis, since only there can its padding be skipped. */
void adf_choose_axes(adf_steps *steps) {
  const adf_program *program = steps->program;
  int column = program->ragged_axis;
  if (column == ADF_NONE) column = program->box.rank == 1 ? 0 : cheapest(program, ADF_NONE);
  steps->column_axis = column;
  steps->row_axis = program->box.rank == 1 ? ADF_NONE : cheapest(program, column);
  steps->has_long_rows =
      steps->row_axis == ADF_NONE || adf_extent(&program->box, column) > ADF_BLOCK / 2;
}
