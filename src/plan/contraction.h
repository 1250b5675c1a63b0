/* A contraction is a sum of products over some axes, in which each factor lacks an axis that the
 * other has: a matrix product, with any strides, batched or not, and with any number of axes in
 * each role. */
#ifndef ADFOLD_PLAN_CONTRACTION_H
#define ADFOLD_PLAN_CONTRACTION_H

#include "plan/bilinear.h"

enum { ADF_TARGET, ADF_LEFT, ADF_RIGHT, ADF_MATRICES };
enum { ADF_BATCH, ADF_ROWS, ADF_COLUMNS, ADF_DEPTH, ADF_ROLES };

/* The axes that have one role, with the innermost last. */
typedef struct adf_role {
  int rank;
  int64_t count, extents[ADF_MAX_AXES], strides[ADF_MAX_AXES][ADF_MATRICES];
} adf_role;

/* One product of a store. The target's innermost axis is among the columns, if it can be. */
typedef struct adf_contraction {
  adf_role roles[ADF_ROLES];
  double *starts[ADF_MATRICES];
  adf_product product;
} adf_contraction;

/* True if an instruction is a store whose products are contractions, large enough for a routine of
 * their own. */
bool adf_is_contraction(const adf_plan *plan, int32_t number);

adf_contraction adf_contraction_of(const adf_plan *plan, int32_t store, adf_product product);

/* Of the target. */
static inline int64_t adf_elements_of(const adf_contraction *c) {
  return c->roles[ADF_BATCH].count * c->roles[ADF_ROWS].count * c->roles[ADF_COLUMNS].count;
}

/* Adds a line to the plan's explanation, if it has one. */
void adf_explain_contraction(const adf_plan *plan, const adf_contraction *c);

#endif
