/* The inline half of a decision: a comparison or a condition that steers the user's own control
 * flow. The library sees it only at an exact tie, for a special operand, or while it is counted. */
#ifndef ADFOLD_DETAIL_DECISION_H
#define ADFOLD_DETAIL_DECISION_H

#include <adfold/detail/intrinsics.h>
#include <adfold/real.h>

/* The outcome of one of the six comparisons, or of a condition. `file` may be null for the latter,
 * and the caller's address then stands for it. Fields go one by one, to stay in registers. */
AD_API bool ad_detail_compare_v2(int operation, double x_value, double x_scale, uint64_t x_id,
                                 double y_value, double y_scale, uint64_t y_id, const char *file,
                                 int line);
AD_API bool ad_detail_branch_v2(double value, double scale, uint64_t id, const char *file,
                                int line);

/* A comparison for a language whose operators cannot learn their line. `caller` is the address in
 * the user's code to which the operator returns. */
AD_API bool ad_detail_compare_from_v2(int operation, ad_real x, ad_real y, const void *caller);

/* For a decision that could not be taken, whose outcome can carry no error: fails every sweep of
 * the tape of the value with this id until its next reset, or else the direction of that dual. */
AD_API void ad_detail_refuse_decision_v2(uint64_t source, ad_status status, const char *cause);

/* A comparison in Eigen's own files, whose short cuts stay under this bound. It may give x an
 * error.
 */
#define AD_DETAIL_EIGEN_FOLDER "Eigen/src/"
#define AD_DETAIL_EIGEN_TOLERANCE 1e-8
AD_API bool ad_detail_compare_in_eigen_v2(int operation, ad_real *x, const ad_real *y,
                                          const char *file, int line);

/* A comparison or a logical operation as a value, whose number is z. That is a constant, and its
 * unused scale tells ad_branch of a tie that went into it. */
AD_API ad_real ad_detail_condition_v2(int operation, double z, double x_value, double x_scale,
                                      uint64_t x_id, double y_value, double y_scale, uint64_t y_id);

/* True once the thread's tracing has been given up. The body must then be left before it uses a
 * number that it asked for. The library does that with longjmp, unless the loop `unwinds`. */
AD_API bool ad_detail_is_abandoned_v2(void);

AD_DETAIL_INLINE bool ad_detail_is_equality(int operation) {
  return operation == AD_DETAIL_OP_equal || operation == AD_DETAIL_OP_not_equal;
}

AD_DETAIL_INLINE bool ad_detail_is_logical(int operation) {
  return operation == AD_DETAIL_OP_logical_and || operation == AD_DETAIL_OP_logical_or ||
         operation == AD_DETAIL_OP_logical_not;
}

AD_DETAIL_INLINE bool ad_detail_is_decided_by_library(uint64_t ids) {
  return (ids & __atomic_load_n(&ad_detail_deciding_bits_v2, __ATOMIC_RELAXED)) != 0;
}

AD_DETAIL_INLINE bool ad_detail_comparison_matters(int operation, ad_real x, ad_real y) {
  if (ad_detail_is_equality(operation) && x.value == y.value) return (x.id | y.id) != 0;
  return ad_detail_is_decided_by_library(x.id | y.id);
}

AD_DETAIL_INLINE bool ad_detail_condition_matters(ad_real x) {
  if (x.id == 0) return x.scale != 0;
  return x.value == 0 || ad_detail_is_decided_by_library(x.id);
}

/* Decides a comparison whose numbers give `outcome`. */
AD_DETAIL_INLINE bool ad_detail_compare(int operation, bool outcome, ad_real x, ad_real y,
                                        const char *file, int line) {
  if (AD_DETAIL_LIKELY(!ad_detail_comparison_matters(operation, x, y))) return outcome;
  return ad_detail_compare_v2(operation, x.value, x.scale, x.id, y.value, y.scale, y.id, file,
                              line);
}

AD_DETAIL_INLINE bool ad_detail_branch(ad_real x, const char *file, int line) {
  if (AD_DETAIL_LIKELY(!ad_detail_condition_matters(x))) return x.value != 0;
  bool outcome = ad_detail_branch_v2(x.value, x.scale, x.id, file, line);
  AD_DETAIL_KEEP_BRANCH(); /* a tail call would hide the caller's address */
  return outcome;
}

AD_DETAIL_INLINE ad_real ad_detail_condition(int operation, double z, ad_real x, ad_real y) {
  bool matters = ad_detail_is_logical(operation)
                     ? ad_detail_condition_matters(x) || ad_detail_condition_matters(y)
                     : ad_detail_comparison_matters(operation, x, y);
  if (AD_DETAIL_LIKELY(!matters)) return ad_constant(z);
  return ad_detail_condition_v2(operation, z, x.value, x.scale, x.id, y.value, y.scale, y.id);
}

#endif
