/* What the interpreter and the compiled code decide alike. */
#include "executors/cpu/pass.h"

#include <stdlib.h>

/* A rough count of cycles for each point. */
static double cost_of_access(const adf_plan *plan, const adf_instruction *i, int axis) {
  const double contiguous = 0.25, scattered = 1.5, per_row = 6;
  int64_t stride = adf_access_of(plan, i)->strides[axis];
  int32_t address = adf_address_of(i);
  bool computed = address != ADF_NONE && (adf_instruction_at(plan, address)->axes >> axis & 1);
  double cost = computed || llabs(stride) > 1 ? scattered : contiguous;
  if (llabs(stride) > 16) cost += 1; /* a cache line for each point */
  return cost + per_row / (double)adf_extent(&plan->box, axis);
}

static double cost_along(const adf_plan *plan, int axis) {
  double cost = 1 / (double)adf_extent(&plan->box, axis);
  for (int32_t k = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (adf_is_access(i)) cost += cost_of_access(plan, i, axis);
  }
  return cost;
}

int adf_best_axis(const adf_plan *plan, int other_than) {
  int best = ADF_NONE;
  double lowest = HUGE_VAL;
  for (int axis = plan->box.rank - 1; axis >= (plan->order != 0); axis--) {
    double cost = axis == other_than ? HUGE_VAL : cost_along(plan, axis);
    if (cost < lowest) best = axis, lowest = cost;
  }
  return best;
}

/* A long ragged axis is always the column axis, since only there can its padding be skipped. */
int adf_column_axis(const adf_plan *plan) {
  enum { LONGEST_SHORT_AXIS = 64 };
  int ragged = plan->ragged_axis;
  if (ragged != ADF_NONE && adf_extent(&plan->box, ragged) > LONGEST_SHORT_AXIS) return ragged;
  return plan->box.rank == 1 ? 0 : adf_best_axis(plan, ADF_NONE);
}

/* Accesses that are a few elements apart, as in a stencil, need only one prefetch. */
bool adf_prefetches(const adf_plan *plan, int32_t number) {
  enum { COMPARED = 64 };
  const adf_instruction *i = adf_instruction_at(plan, number);
  const adf_access *access = adf_access_of(plan, i);
  if (access->size < ADF_PREFETCHED_ELEMENTS || plan->order || adf_address_of(i) != ADF_NONE)
    return false;
  for (int32_t k = number - 1; k >= 0 && k >= number - COMPARED; k--) {
    const adf_instruction *earlier = adf_instruction_at(plan, k);
    if (earlier->code != ADF_LOAD && !adf_is_store(earlier)) continue;
    const adf_access *other = adf_access_of(plan, earlier);
    if (other->buffer == access->buffer && llabs(other->offset - access->offset) <= ADF_BLOCK &&
        adf_address_of(earlier) == ADF_NONE)
      return false;
  }
  return true;
}

bool adf_passes_nan(const adf_instruction *i, int operand) {
  if (i->code != ADF_OPERATION)
    return adf_is_effect(i) && i->code != ADF_TOTAL_MAX && operand == ADF_VALUE;
  return i->detail == AD_DETAIL_OP_add || i->detail == AD_DETAIL_OP_sub ||
         i->detail == AD_DETAIL_OP_mul || i->detail == AD_DETAIL_OP_neg ||
         i->detail == AD_DETAIL_OP_strong || (i->detail == AD_DETAIL_OP_choose && operand > 0);
}

void adf_redirect(adf_worker *worker, const void *buffer, void *other) {
  const adf_set *accesses = &worker->pass->plan->accesses;
  for (int32_t k = 0; k < accesses->count; k++)
    if (((const adf_access *)accesses->records)[k].buffer == buffer) worker->buffers[k] = other;
}

double adf_call_primitive(const adf_instruction *call, const double *operands) {
  const ad_primitive *primitive = call->primitive;
  double value = primitive->value(operands, primitive->data), partials[AD_MAX_OPERANDS];
  if (call->detail == ADF_NONE) return value;
  partials[call->detail] = NAN; /* shows, if the callback leaves it out */
  primitive->partials(operands, value, partials, primitive->data);
  return partials[call->detail];
}
