/* Builds a plan. Equal instructions are shared, and those on known numbers alone are computed at
 * once. When memory runs out the functions go on returning instruction 0, and the plan says so. */
#ifndef ADFOLD_PLAN_BUILDER_H
#define ADFOLD_PLAN_BUILDER_H

#include <adfold/operations.h>

#include "plan/plan.h"

/* False if memory ran out. Either way, the plan must be freed. */
bool adf_plan_begin(adf_plan *plan, adf_pool *pool, const adf_box *box);
void adf_plan_free(adf_plan *plan);

/* Drops what no effect needs, settles the products (products.h), and ends the building. */
void adf_plan_end(adf_plan *plan);

int32_t adf_literal(adf_plan *plan, double number);
int32_t adf_number(adf_plan *plan, double number);

/* A number that is not known yet, and so is neither folded nor shared with an equal one. Whoever
 * runs the plan writes its `number`, and knows it by a name that is not negative. */
int32_t adf_unknown_number(adf_plan *plan, int32_t name);

static inline bool adf_is_unknown_number(const adf_instruction *i) {
  return i->code == ADF_NUMBER && i->detail > 0;
}
static inline int32_t adf_name_of_number(const adf_instruction *i) { return i->detail - 1; }

int32_t adf_counter(adf_plan *plan, int axis);
int32_t adf_address(adf_plan *plan, int32_t offset);
int32_t adf_load(adf_plan *plan, const adf_access *access, int32_t address);
int32_t adf_operate(adf_plan *plan, int operation, const int32_t *operands);
int32_t adf_call(adf_plan *plan, const ad_primitive *primitive, int partial,
                 const int32_t *operands);

#define ADF_OPERATE(plan, name, ...) \
  adf_operate(plan, AD_DETAIL_OP_##name, (const int32_t[3]){__VA_ARGS__})

/* The mask and the address may be ADF_NONE. */
void adf_store(adf_plan *plan, adf_code code, const adf_access *access, int32_t address,
               int32_t value, int32_t mask);

/* Returns the number of the new total. */
int adf_add_total(adf_plan *plan, adf_code code, int32_t value, int32_t mask);

#endif
