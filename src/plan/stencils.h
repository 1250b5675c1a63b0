/* Stencils: stores into one buffer that are shifts of each other, as x[i - 1], x[i] and x[i + 1].
 * They depend on the accesses, so they are found for each binding of a plan. */
#ifndef ADFOLD_PLAN_STENCILS_H
#define ADFOLD_PLAN_STENCILS_H

#include "plan/plan.h"

/* True if two stores differ only in their values, offsets, periods and phases. */
bool adf_is_shift_of(const adf_plan *plan, const adf_instruction *a, const adf_instruction *b);

/* The first element, as it would be if no period ever wrapped. */
int64_t adf_start_of(const adf_access *access);

/* Where a store stands among those into its buffer. Any other instruction has ADF_NONE for all. */
typedef struct adf_store_order {
  int32_t first, next; /* in the order in which they run */
  int32_t lowest;      /* of a stencil of additions, or ADF_NONE if it is in none */
  int32_t distance;    /* in elements, beyond the lowest */
} adf_store_order;

/* Orders the stores into each buffer, with a record for every instruction. They keep the plan's
 * order, except for stencils of additions that are contiguous along `axis`, with gaps of less than
 * `reach`. Such a stencil runs from its highest element to its lowest. Each element then gets its
 * terms in the order of their points, however many points are taken at once. The additions of a
 * record (records.h) run one after another, in the place of the first.
 *
 * False if memory ran out. */
bool adf_order_stores(const adf_plan *plan, int axis, int reach, adf_store_order *orders);

#endif
