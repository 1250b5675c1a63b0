/* What can be said of a plan without running it. */
#include "plan/plan.h"

#include <stdlib.h>

int64_t adf_points(const adf_box *box) {
  int64_t points = 1;
  for (int axis = 0; axis < box->rank; axis++) points *= adf_extent(box, axis);
  return points;
}

/* -0 is the identity of addition: +0 would change a lone -0. */
adf_total adf_no_total(adf_code code) {
  return (adf_total){code == ADF_TOTAL_SUM ? -0.0 : -HUGE_VAL, 0, 0};
}

adf_total adf_join_totals(adf_code code, adf_total a, adf_total b) {
  if (code == ADF_TOTAL_SUM) return (adf_total){a.value + b.value, 0, 0};
  if (code == ADF_TOTAL_DIGEST)
    return (adf_total){0, (int64_t)((uint64_t)a.position + (uint64_t)b.position), 0};
  adf_join_max(&a, b.value, b.position, b.count);
  return a;
}

int64_t adf_common_divisor(int64_t a, int64_t b) {
  for (int64_t rest; b != 0; a = b, b = rest) rest = a % b;
  return llabs(a);
}

/* Each stride must exceed the reach of all the smaller ones together. */
bool adf_is_one_to_one(const adf_access *access, const adf_box *box) {
  for (int axis = 0; axis < box->rank; axis++) {
    int64_t stride = llabs(access->strides[axis]), reach = 0;
    if (stride == 0 || adf_extent(box, axis) == 1) continue;
    if (access->periods[axis] && adf_extent(box, axis) > access->periods[axis]) return false;
    for (int other = 0; other < box->rank; other++) {
      int64_t smaller = llabs(access->strides[other]);
      if (other == axis || smaller > stride || adf_extent(box, other) == 1) continue;
      int64_t span = access->periods[other] ? access->periods[other] : adf_extent(box, other);
      reach += smaller * (span - 1);
    }
    if (reach >= stride) return false;
  }
  return true;
}

bool adf_covers(const adf_plan *plan, const adf_instruction *store) {
  const adf_access *access = adf_access_of(plan, store);
  if (store->operands[ADF_MASK] != ADF_NONE || store->operands[ADF_PLACE] != ADF_NONE ||
      plan->ragged_axis != ADF_NONE || adf_points(&plan->box) != access->size)
    return false;
  for (int axis = 0; axis < plan->box.rank; axis++)
    if (access->strides[axis] == 0 && adf_extent(&plan->box, axis) > 1) return false;
  return adf_is_one_to_one(access, &plan->box);
}
