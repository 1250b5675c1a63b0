/* Branches that were taken because two numbers were exactly equal.
 *
 * If the two have different derivatives, the branch is taken on a set of measure zero, and its
 * derivative says nothing of the function's. Their ids cannot tell: x * y made twice has two ids
 * and one derivative. So a tie is kept as its difference, a linear form in the tape's variables.
 * The sweep then pushes a pseudo-random tangent forward through the statements, and fails if any
 * form has a slope along it. Callbacks are not run for that, since they may
 * have effects; so the outputs of most external functions count as independent inputs, which errs
 * towards refusing.
 *
 * A search for the winner of a max compares it with its terms. That is harmless, but tied terms
 * share the max's derivative, and a kernel's result is an external function's output. So such
 * an extreme is marked, and its ties with other active values pass. */
#ifndef ADFOLD_TAPE_TIES_H
#define ADFOLD_TAPE_TIES_H

#include <adfold/detail/strong.h>
#include <math.h>

#include "tape/branches.h"
#include "tape/ids.h"
#include "tape/statement.h"

typedef struct adf_tie_term {
  double coefficient;
  uint32_t index;
  uint8_t excuse; /* the mark by which its variable would make the tie harmless, or 0 */
  const adf_branch_site *site; /* on the last term of each tie, and else null */
} adf_tie_term;

typedef struct adf_ties {
  adf_tie_term *terms;
  size_t term_count;
  _Atomic(const adf_branch_site *)
      harmful; /* the first that is known to be; no more are kept after it */
} adf_ties;

/* a + b, or 0 if they cancel to within the rounding of a long sum. */
static inline double adf_net_slope(double a, double b) {
  double sum = a + b;
  return isless(fabs(sum), 0x1p-40 * fabs(a)) ? 0 : sum;
}

/* A partial times a slope. An infinite one counts as merely large, so that two equal ones cancel.
 */
static inline double adf_slope_through(double partial, double slope) {
  return ad_detail_strong(isinf(partial) ? copysign(0x1p200, partial) : partial, slope);
}

/* A dual is marked as an extreme by lacking the derived bit, which every operation sets. */
static inline bool adf_is_extreme_dual(uint64_t id) {
  return adf_kind(id) == AD_DETAIL_KIND_DUAL && (id & AD_DETAIL_DERIVED) == 0;
}

/* A variable is marked by being a copy whose unused second partial is -0. */
static inline bool adf_marks_extreme(const adf_statement *statement) {
  return statement->operand[0] == statement->operand[1] && statement->partial[1] == 0 &&
         signbit(statement->partial[1]);
}

/* x, marked as the result of a max or a min. Anything but a dual or a variable stays as it is. */
ad_real adf_as_extreme(ad_real x);

/* Keeps a tie whose operands are constants, or variables that the calling thread may use on the
 * tape. With `is_difference`, x is a statement that subtracts the true operands. Traps must be
 * masked. */
void adf_keep_tie(ad_tape *tape, adf_source_line where, ad_real x, ad_real y, bool is_difference);

/* Keeps one that is known to be harmful. */
void adf_keep_harmful_tie(ad_tape *tape, adf_source_line where);

/* AD_ERROR_BRANCH, with its cause noted, if a kept tie is harmful. The lanes must be paused if any
 * tie is on variables. */
ad_status adf_judge_ties(ad_tape *tape);

/* Forgets the ties of a recording, and its sites. */
void adf_ties_clear(ad_tape *tape);

#endif
