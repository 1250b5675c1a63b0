/* A lowering under way, and its arithmetic, which goes into the prologue wherever it can. */
#ifndef ADFOLD_PLAN_LOWERING_VALUES_H
#define ADFOLD_PLAN_LOWERING_VALUES_H

#include "ir/builder.h"
#include "plan/builder.h"
#include "plan/lowering/lowering.h"

/* A term of the prologue, or an instruction of the plan. All-zero bytes stand for none at all. */
typedef struct adf_value {
  enum { ADF_ABSENT, ADF_IN_PROLOGUE, ADF_IN_PLAN } place;
  int32_t number;
} adf_value;

typedef struct adf_lowering {
  const adf_function *function;
  adf_builder prologue;
  adf_plan plan;
  adf_value *values; /* by term */
  adf_access_source *accesses;
} adf_lowering;

static inline adf_value adf_uniform_value(adf_lowering *l, adf_term term) {
  return (adf_value){ADF_IN_PROLOGUE, adf_build(&l->prologue, term)};
}

static inline adf_value adf_literal_value(adf_lowering *l, double literal) {
  return (adf_value){ADF_IN_PROLOGUE, adf_build_literal(&l->prologue, literal)};
}

/* The instruction that gives a value, or ADF_NONE for none. */
int32_t adf_instruction_of(adf_lowering *l, adf_value value);

adf_value adf_apply(adf_lowering *l, int operation, const adf_value *operands);

#define ADF_APPLY(l, name, ...) adf_apply(l, AD_DETAIL_OP_##name, (const adf_value[3]){__VA_ARGS__})

/* Notes the sources of the plan's next access, to the element that a read or a place names. Gives
 * a stand-in for that access, and returns its computed address, or ADF_NONE. */
int32_t adf_lower_access(adf_lowering *l, const adf_term *element, adf_access *access);

#endif
