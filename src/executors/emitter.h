/* Writes a plan's arithmetic as source that is both C and CUDA C++. Only the library's own text and
 * whole numbers go into it: no name or other text of the user's, and nothing that a locale changes.
 */
#ifndef ADFOLD_EXECUTORS_EMITTER_H
#define ADFOLD_EXECUTORS_EMITTER_H

#include "plan/plan.h"

#include <adfold/operations.h>

/* A compiler would take minutes over a plan that is larger than this. */
enum { ADF_MOST_EMITTED = 250000 };

/* True for a quotient whose divisor is the same at every point, but is not known until the code
 * runs. It is worth testing then whether a product gives the same bits. */
static inline bool adf_divides_by_argument(const adf_plan *plan, const adf_instruction *i) {
  if (!adf_is_operation(i, AD_DETAIL_OP_div) || !i->axes) return false;
  const adf_instruction *divisor = adf_instruction_at(plan, i->operands[1]);
  return !divisor->axes && divisor->code != ADF_LITERAL;
}

/* Marks the intrinsics that a plan uses, in a list that has a place for each. */
void adf_mark_intrinsics(const adf_plan *plan, bool *used);

/* The helpers, and a function for each intrinsic that is marked. The target's own preamble must
 * have defined AD_DETAIL_INLINE, AD_DETAIL_FUNCTION, log_gamma and what math.h and float.h do. */
void adf_emit_intrinsics(FILE *source, const bool *used);

/* A literal, or else the variable vN that holds instruction N. */
void adf_emit_operand(FILE *source, const adf_plan *plan, int32_t number);

/* The statement that defines an operation's variable. */
void adf_emit_operation(FILE *source, const adf_plan *plan, int32_t number);

#endif
