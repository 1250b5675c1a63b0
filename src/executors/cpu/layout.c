/* How vectors lie in memory: the choice of the column axis, and what follows for each access. */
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

static int cheapest_axis(const adf_plan *plan) {
  int best = ADF_NONE;
  double lowest = HUGE_VAL;
  for (int axis = plan->box.rank - 1; axis >= (plan->order != 0); axis--) {
    double cost = cost_along(plan, axis);
    if (cost < lowest) best = axis, lowest = cost;
  }
  return best;
}

/* A long ragged axis is always the column axis, since only there can its padding be skipped. */
int adf_column_axis(const adf_plan *plan) {
  enum { LONGEST_SHORT_AXIS = 64 };
  int ragged = plan->ragged_axis;
  if (ragged != ADF_NONE && adf_extent(&plan->box, ragged) > LONGEST_SHORT_AXIS) return ragged;
  return plan->box.rank == 1 ? 0 : cheapest_axis(plan);
}

/* Accesses that are a few elements apart, as in a stencil, need only one prefetch. It goes with the
 * one that is furthest ahead, since the others come to lines which that one has loaded. */
bool adf_may_prefetch(const adf_plan *plan, int32_t number) {
  enum { COMPARED = 64 };
  const adf_instruction *i = adf_instruction_at(plan, number);
  const adf_access *access = adf_access_of(plan, i);
  if (access->size == 0 || plan->order || adf_address_of(i) != ADF_NONE) return false;
  int32_t first = number > COMPARED ? number - COMPARED : 0;
  for (int32_t k = first; k < plan->instructions.count && k <= number + COMPARED; k++) {
    const adf_instruction *rival = adf_instruction_at(plan, k);
    if (!adf_is_access(rival) || adf_address_of(rival) != ADF_NONE) continue;
    const adf_access *other = adf_access_of(plan, rival);
    if (other->buffer != access->buffer) continue;
    int64_t lead = adf_start_of(other) - adf_start_of(access);
    if (lead == 0 ? k < number : lead > 0 && lead <= ADF_BLOCK) return false;
  }
  return true;
}

adf_layout adf_layout_of(const adf_cpu_pass *pass, const adf_instruction *access) {
  int32_t address = adf_address_of(access);
  int64_t stride = adf_access_of(pass->plan, access)->strides[pass->column_axis];
  if (address != ADF_NONE && adf_is_per_point(pass, address)) return ADF_SCATTERED;
  if (stride == 0 && access->code != ADF_ASSIGN) return ADF_ONE_ELEMENT;
  return stride == 1 ? ADF_CONTIGUOUS : ADF_SCATTERED;
}

static bool is_one_narrow_stencil(const adf_cpu_pass *pass, int32_t first) {
  const adf_store_order *orders = pass->orders;
  for (int32_t k = first; k != ADF_NONE; k = orders[k].next)
    if (orders[k].lowest == ADF_NONE || orders[k].lowest != orders[first].lowest ||
        orders[k].distance > pass->isa->lanes ||
        adf_address_of(adf_instruction_at(pass->plan, k)) != ADF_NONE)
      return false;
  return true;
}

/* In a long plan the zeros take too little of the time to be worth more code. */
int adf_find_swept(const adf_cpu_pass *pass, int32_t firsts[ADF_MOST_SWEPT]) {
  enum { LONGEST_PLAN = 128 };
  const adf_plan *plan = pass->plan;
  if (plan->instructions.count > LONGEST_PLAN || plan->order || pass->transposition) return 0;
  int count = 0;
  for (int32_t k = 0; k < plan->instructions.count && count < ADF_MOST_SWEPT; k++)
    if (pass->orders[k].first == k &&
        adf_instruction_at(plan, k)->axes + 1 == 1 << plan->box.rank &&
        is_one_narrow_stencil(pass, k))
      firsts[count++] = k;
  return count;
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
