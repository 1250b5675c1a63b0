/* Writes a plan's arithmetic as source that is both C and CUDA C++. Only the library's own text and
 * whole numbers go into it: no name or other text of the user's, and nothing that a locale changes.
 */
#ifndef ADFOLD_EXECUTORS_EMITTER_H
#define ADFOLD_EXECUTORS_EMITTER_H

#include "plan/plan.h"

/* Compilers take too long over plans that are larger than this. */
enum { ADF_MOST_EMITTED = 20000 };

/* The helpers, and a function for each intrinsic that the plan uses. The target's own preamble must
 * have defined AD_DETAIL_INLINE, AD_DETAIL_FUNCTION, log_gamma and what math.h and float.h do. */
void adf_emit_intrinsics(FILE *source, const adf_plan *plan);

/* A literal, or else the variable vN that holds instruction N. */
void adf_emit_operand(FILE *source, const adf_plan *plan, int32_t number);

/* The statement that defines an operation's variable. */
void adf_emit_operation(FILE *source, const adf_plan *plan, int32_t number);

#endif
