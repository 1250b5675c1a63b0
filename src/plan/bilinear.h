/* Bilinear additions: stores that add products of two loads. A matrix product is one, dense or
 * sparse, and so are its tangent and its adjoints. An executor may have a better routine for those
 * than its general one, so they can be taken out of a plan. */
#ifndef ADFOLD_PLAN_BILINEAR_H
#define ADFOLD_PLAN_BILINEAR_H

#include "plan/plan.h"

/* A tangent has two. */
enum { ADF_MOST_PRODUCTS = 2 };

typedef struct adf_product {
  int32_t factors[2]; /* loads of doubles */
  bool is_strong, is_negative;
} adf_product;

typedef struct adf_bilinear {
  int count;
  adf_product products[ADF_MOST_PRODUCTS];
} adf_bilinear;

/* True if an instruction is such a store. Unless `mask` is ADF_NONE, it must add zero wherever that
 * instruction is 0, and the products hold elsewhere. No access may be periodic. */
bool adf_find_bilinear(const adf_plan *plan, int32_t number, int32_t mask, adf_bilinear *found);

/* A plan with only those effects for which `picks` gives `wanted`. It has the same totals, by
 * number. The part that is not `wanted` is to run second, so no buffer that the other writes is
 * fresh in it. False if memory ran out. Either way, the part must be freed. */
bool adf_part_of_plan(const adf_plan *plan, bool (*picks)(const adf_plan *plan, int32_t number),
                      bool wanted, adf_plan *part);

#endif
