/* Transformations, each of which maps functions to a new function. That is one piece of the pool,
 * or null if memory ran out, and has no dead terms.
 *
 * A derived function keeps its source's slots, and has more after them, in the order of the
 * adf_slot_of functions below. All that derive from one function have the same slots. */
#ifndef ADFOLD_TRANSFORM_TRANSFORM_H
#define ADFOLD_TRANSFORM_TRANSFORM_H

#include "ir/function.h"

/* Arrays: the tangent or the adjoint of each, which is dense. */
static inline int32_t adf_slot_of_derivative(const adf_signature *s, int32_t array) {
  return s->array_count + array;
}

/* Numbers: each number's tangent; each total's seed; what each max came to; the digest's mask. A
 * max's seed, and in a tangent a max's 1, must have been divided by the count of its winners. */
static inline int32_t adf_slot_of_tangent(const adf_signature *s, int32_t number) {
  return s->number_count + number;
}
static inline int32_t adf_slot_of_seed(const adf_signature *s, int32_t total) {
  return 2 * s->number_count + total;
}
static inline int32_t adf_slot_of_top(const adf_signature *s, int32_t total) {
  return 2 * s->number_count + s->total_count + total;
}
static inline int32_t adf_slot_of_digest_mask(const adf_signature *s) {
  return 2 * (s->number_count + s->total_count);
}

/* Totals: each total's tangent; the digest; the adjoints of the active numbers, in their order. */
static inline int32_t adf_slot_of_total_tangent(const adf_signature *s, int32_t total) {
  return s->total_count + total;
}
static inline int32_t adf_slot_of_digest(const adf_signature *s) { return 2 * s->total_count; }
static inline int32_t adf_slot_of_parameter(const adf_signature *s, int32_t parameter) {
  return 2 * s->total_count + 1 + parameter;
}

/* Which outputs a derivative is taken of. A max is mostly taken on its own, since it needs only the
 * points that won it. */
typedef struct adf_selection {
  int32_t max;      /* that output, or ADF_NONE for the sums and stores */
  bool has_ties;    /* of the max. If not, the box must be the one point that won. */
  const bool *used; /* by output, if `max` is ADF_NONE; null for all the sums and stores */
  /* For an adjoint: a bit for each of the first outputs, an assignment, whose element it reads in
   * place of computing that value. */
  uint32_t stored;
} adf_selection;

/* Forward mode: the tangents of the selected outputs. */
adf_function *adf_tangent(adf_pool *pool, const adf_function *f, adf_selection selection);

/* Reverse mode: recomputes the terms that it needs, and adds each read's adjoint to the array's
 * through the read's own indices. */
adf_function *adf_adjoint(adf_pool *pool, const adf_function *f, adf_selection selection);

/* The adjoint of each sum for a seed of 1. The adjoints of output k's active numbers come after
 * those of the k outputs before it. The arrays' adjoints are added up over all the sums. */
adf_function *adf_partials(adf_pool *pool, const adf_function *f);

/* The rest of an adjoint: zeroes the adjoints of the elements that the selected outputs assigned,
 * since their old values were lost. */
adf_function *adf_erasure(adf_pool *pool, const adf_function *f, adf_selection selection);

/* A derived function for so many directions at once, which computes the values and the partials
 * once. Each further direction has its derivatives in slots of its own: arrays lie further on by
 * the source's count of arrays, and numbers and totals by the derived function's counts of those.
 */
adf_function *adf_widen(adf_pool *pool, const adf_signature *source, const adf_function *derived,
                        int32_t directions);

/* The same outputs, with the builder's simplifications. Every other transformation includes them.
 * `used` is null, or tells by output which stores are kept. */
adf_function *adf_simplify(adf_pool *pool, const adf_function *f, const bool *used);

/* The outputs of two functions in one, which computes their common terms once. `second` has all the
 * slots of `first`, and both have the same axes. The order is the first's. */
adf_function *adf_fuse(adf_pool *pool, const adf_function *first, const adf_function *second);

/* A hash of all that a derived function takes from outside the library's control: the elements of
 * borrowed arrays, and the results of primitives. It has no output if there are none. On the host
 * it has one for each input, less those of the first 64 that have a bit in `skipped`. */
adf_function *adf_digest_of_inputs(adf_pool *pool, const adf_signature *source,
                                   const adf_function *derived, bool on_host, uint64_t skipped);

/* The number for adf_slot_of_digest_mask. */
double adf_digest_mask(int64_t points);

#endif
