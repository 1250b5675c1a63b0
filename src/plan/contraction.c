/* See contraction.h. */
#include "plan/contraction.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A smaller product gains nothing from blocks. */
enum { SHORTEST_SIDE = 4, FEWEST_POINTS = 1 << 15 };

static void add_axis(adf_role *r, int64_t extent, const int64_t *strides, int leading) {
  int place = r->rank++;
  for (; place > 0 && llabs(r->strides[place - 1][leading]) < llabs(strides[leading]); place--) {
    r->extents[place] = r->extents[place - 1];
    memcpy(r->strides[place], r->strides[place - 1], sizeof r->strides[place]);
  }
  r->extents[place] = extent;
  memcpy(r->strides[place], strides, sizeof r->strides[place]);
  r->count *= extent;
}

adf_contraction adf_contraction_of(const adf_plan *plan, int32_t store, adf_product product) {
  const int32_t numbers[ADF_MATRICES] = {store, product.factors[0], product.factors[1]};
  const adf_access *accesses[ADF_MATRICES];
  for (int k = 0; k < ADF_MATRICES; k++)
    accesses[k] = adf_access_of(plan, adf_instruction_at(plan, numbers[k]));
  for (int axis = 0; axis < plan->box.rank; axis++) {
    const adf_access *right = accesses[ADF_RIGHT];
    if (accesses[ADF_TARGET]->strides[axis] != 1 || right->strides[axis] != 0) continue;
    accesses[ADF_RIGHT] = accesses[ADF_LEFT];
    accesses[ADF_LEFT] = right;
  }

  adf_contraction c = {.product = product};
  for (int k = 0; k < ADF_ROLES; k++) c.roles[k].count = 1;
  for (int k = 0; k < ADF_MATRICES; k++)
    c.starts[k] = (double *)accesses[k]->buffer + accesses[k]->offset;
  for (int axis = 0; axis < plan->box.rank; axis++) {
    int64_t strides[ADF_MATRICES], extent = adf_extent(&plan->box, axis);
    for (int k = 0; k < ADF_MATRICES; k++) {
      strides[k] = accesses[k]->strides[axis];
      c.starts[k] += strides[k] * plan->box.begin[axis];
    }
    int kind = !strides[ADF_TARGET]  ? ADF_DEPTH
               : !strides[ADF_RIGHT] ? ADF_ROWS
               : !strides[ADF_LEFT]  ? ADF_COLUMNS
                                     : ADF_BATCH;
    if (extent > 1)
      add_axis(&c.roles[kind], extent, strides, kind == ADF_DEPTH ? ADF_LEFT : ADF_TARGET);
  }
  return c;
}

static bool is_affine(const adf_plan *plan, int32_t number) {
  return adf_address_of(adf_instruction_at(plan, number)) == ADF_NONE;
}

bool adf_is_contraction(const adf_plan *plan, int32_t number) {
  adf_bilinear found;
  if (plan->box.rank < 3 || !adf_find_bilinear(plan, number, ADF_NONE, &found) ||
      !adf_rewrites(plan->rewriting, adf_points(&plan->box) >= FEWEST_POINTS) ||
      !is_affine(plan, number) ||
      !adf_is_one_to_one(adf_access_of(plan, adf_instruction_at(plan, number)), &plan->box))
    return false;
  for (const adf_product *p = found.products; p < found.products + found.count; p++) {
    if (!is_affine(plan, p->factors[0]) || !is_affine(plan, p->factors[1])) return false;
    adf_contraction c = adf_contraction_of(plan, number, *p);
    for (int kind = ADF_ROWS; kind < ADF_ROLES; kind++)
      if (!adf_rewrites(plan->rewriting, c.roles[kind].count >= SHORTEST_SIDE)) return false;
  }
  return true;
}

void adf_explain_contraction(const adf_plan *plan, const adf_contraction *c) {
  if (!plan->explanation) return;
  fprintf(plan->explanation,
          "  a matrix product of %" PRId64 " x %" PRId64 " by %" PRId64 " x %" PRId64
          ", in a batch of %" PRId64 "\n",
          c->roles[ADF_ROWS].count, c->roles[ADF_DEPTH].count, c->roles[ADF_DEPTH].count,
          c->roles[ADF_COLUMNS].count, c->roles[ADF_BATCH].count);
}
