/* The products in a plan's derivatives.
 *
 * A strong product is zero if either factor is, even if the other is infinite or NaN. It differs
 * from the plain product only where that is NaN. So an executor may speculate: it multiplies with
 * no guard, tests the results for NaN before any effect happens, and computes those points again
 * with the guards if it finds one. Nothing shows whether it did. A max's share of a derivative may
 * be speculated too, by any formula that is either right or NaN. */
#ifndef ADFOLD_PLAN_PRODUCTS_H
#define ADFOLD_PLAN_PRODUCTS_H

#include "plan/plan.h"

/* True for a strong product, fused or not. */
bool adf_is_strong(const adf_instruction *i);

/* These are the last steps of adf_plan_end. Each needs scratch for every instruction. */

/* Turns a derivative's a * b + c into ADF_MULTIPLY_ADD, which leaves the product unused. Values are
 * never fused, since a max must find the same bits in another plan. True if it changed anything. */
bool adf_fuse_products(adf_plan *plan, int32_t *scratch);

/* Sets each instruction's `is_speculative`. */
void adf_mark_speculation(adf_plan *plan, int32_t *scratch);

#endif
