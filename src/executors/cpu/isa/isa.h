/* The files of this folder are built once for each instruction set, which ADF_ISA names. LANES is
 * the count of doubles in its vectors. */
#ifndef ADFOLD_EXECUTORS_CPU_ISA_ISA_H
#define ADFOLD_EXECUTORS_CPU_ISA_ISA_H

/* Traps are masked here, so the helpers' branches may become vector selects. */
#define AD_DETAIL_KEEP_BRANCH() ((void)0)

#include "executors/cpu/interpreter/steps.h"
#include "executors/cpu/vectors.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define ADF_JOIN_NAMES(name, isa) name##_##isa
#define ADF_NAME_FOR(name, isa) ADF_JOIN_NAMES(name, isa)
#define ADF_FOR_ISA(name) ADF_NAME_FOR(name, ADF_ISA)

#define adf_resolve_arithmetic ADF_FOR_ISA(adf_resolve_arithmetic)
#define adf_resolve_vector_math ADF_FOR_ISA(adf_resolve_vector_math)
#define adf_resolve_load ADF_FOR_ISA(adf_resolve_load)
#define adf_resolve_store ADF_FOR_ISA(adf_resolve_store)
#define adf_resolve_total ADF_FOR_ISA(adf_resolve_total)
#define adf_run_chain ADF_FOR_ISA(adf_run_chain)
#define adf_stream_zeros ADF_FOR_ISA(adf_stream_zeros)
#define adf_vector_functions ADF_FOR_ISA(adf_vector_functions)

extern const adf_any_function adf_vector_functions[AD_DETAIL_OPERATIONS];

void adf_stream_zeros(double *run, int64_t count);
void adf_run_chain(const adf_step *step, adf_interpreter *state);

/* Each gives the function for a step of its kind. That for vector math is null if there is none. */
adf_step_function adf_resolve_arithmetic(const adf_step *step);
adf_step_function adf_resolve_vector_math(const adf_step *step);
adf_step_function adf_resolve_load(const adf_step *step);
adf_step_function adf_resolve_store(const adf_step *step);
adf_step_function adf_resolve_total(const adf_step *step);

enum { ADF_GROUP = ADF_GROUP_VECTORS * LANES };

/* x where it is larger, and else y. */
static inline vector adf_larger(vector x, vector y) {
#if LANES == 8
  return _mm512_max_pd(x, y);
#elif LANES == 4
  return _mm256_max_pd(x, y);
#else
  return pick((mask)(x > y), x, y);
#endif
}

/* Asks for what lies some way beyond a run. */
static inline void adf_prefetch(const void *run, size_t bytes) {
  enum { AHEAD = 4 << 10 };
#pragma GCC unroll 4
  for (size_t k = 0; k < bytes; k += ADF_CACHE_LINE)
    __builtin_prefetch((const char *)run + AHEAD + k);
}

static inline adf_operand adf_input(const adf_step *step, const adf_interpreter *state, int k) {
  return state->values[step->inputs[k]];
}

/* Where an operand's number for a point of the block is. */
static inline double *adf_lane(adf_operand x, ptrdiff_t point) { return x.at + (point & x.wrap); }

static inline double *adf_output(const adf_step *step, const adf_interpreter *state, int k) {
  return state->registers + state->steps->homes[step->outputs[k]];
}

static inline double *adf_accumulator(const adf_step *step, const adf_interpreter *state) {
  return state->accumulators + (ptrdiff_t)step->accumulator * LANES;
}

/* Joins the points [first, end) of one run, times a sign, to an accumulator. */
AD_DETAIL_INLINE vector adf_accumulate(int effect, vector sum, adf_operand x, double sign,
                                       int first, int end) {
  for (; first + LANES <= end; first += LANES)
    sum = join_all(effect, sum, sign * vector_at(adf_lane(x, first)));
  if (first >= end) return sum;
  return join_first(effect, sum, sign * load_first(adf_lane(x, first), end - first), end - first);
}

#endif
