/* The files of this folder are built once for each instruction set, which ADF_ISA names. */
#ifndef ADFOLD_EXECUTORS_CPU_ISA_ISA_H
#define ADFOLD_EXECUTORS_CPU_ISA_ISA_H

/* Traps are masked here, so the helpers' branches may become vector selects. */
#define AD_DETAIL_KEEP_BRANCH() ((void)0)

#include "executors/cpu/interpreter/code.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define ADF_JOIN_NAMES(name, isa) name##_##isa
#define ADF_NAME_FOR(name, isa) ADF_JOIN_NAMES(name, isa)
#define ADF_FOR_ISA(name) ADF_NAME_FOR(name, ADF_ISA)

#define adf_resolve_arithmetic ADF_FOR_ISA(adf_resolve_arithmetic)
#define adf_resolve_vector_math ADF_FOR_ISA(adf_resolve_vector_math)
#define adf_resolve_memory ADF_FOR_ISA(adf_resolve_memory)
#define adf_resolve_total ADF_FOR_ISA(adf_resolve_total)
#define adf_run_chain ADF_FOR_ISA(adf_run_chain)
#define adf_clear_sums ADF_FOR_ISA(adf_clear_sums)
#define adf_report_sums ADF_FOR_ISA(adf_report_sums)
#define adf_stream ADF_FOR_ISA(adf_stream)
#define adf_vector_functions ADF_FOR_ISA(adf_vector_functions)

extern const adf_any_function adf_vector_functions[AD_DETAIL_OPERATIONS];

void adf_stream(double *run, const double *source, int64_t count);
void adf_run_chain(const adf_step *step, adf_frame *frame);
void adf_clear_sums(adf_frame *frame);
/* Adds a frame's sums to its totals. */
void adf_report_sums(const adf_frame *frame);

/* Each gives the function for a step of its kind. That for vector math is null if there is none. */
adf_step_function adf_resolve_arithmetic(const adf_step *step);
adf_step_function adf_resolve_vector_math(const adf_step *step);
adf_step_function adf_resolve_memory(const adf_step *step);
adf_step_function adf_resolve_total(const adf_step *step);

#if defined(__AVX512F__)
enum { ADF_VECTOR = 8 };
#elif defined(__AVX2__)
enum { ADF_VECTOR = 4 };
#else
enum { ADF_VECTOR = 2 };
#endif

enum { ADF_GROUP = ADF_GROUP_VECTORS * ADF_VECTOR };

typedef double adf_vector __attribute__((vector_size(8 * ADF_VECTOR), aligned(8), may_alias));
typedef int64_t adf_lanes __attribute__((vector_size(8 * ADF_VECTOR), aligned(8), may_alias));

static inline adf_vector adf_vector_at(const double *x) { return *(const adf_vector *)x; }
static inline void adf_put_vector(double *x, adf_vector v) { *(adf_vector *)x = v; }

static inline adf_vector adf_splat(double x) { return x - (adf_vector){0}; }

static inline adf_lanes adf_is_nan(adf_vector x) {
  return x != x;  // NOLINT(misc-redundant-expression): vectors have no isnan
}

static inline bool adf_any(adf_lanes mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_pd((__m256d)mask) != 0;
#else
  return (mask[0] | mask[1]) != 0;
#endif
}

/* x where it is larger, and else y. */
static inline adf_vector adf_larger(adf_vector x, adf_vector y) {
#if defined(__AVX512F__)
  return _mm512_max_pd(x, y);
#elif defined(__AVX2__)
  return _mm256_max_pd(x, y);
#else
  adf_lanes larger = x > y;
  return (adf_vector)(((adf_lanes)x & larger) | ((adf_lanes)y & ~larger));
#endif
}

/* Writes past the cache, which saves reading the lines that are about to be overwritten. The
 * address is aligned for a vector. Other threads see what was written only after adf_end_streams.
 */
static inline void adf_stream_vector(double *x, adf_vector v) {
#if defined(__AVX512F__)
  _mm512_stream_pd(x, v);
#elif defined(__AVX2__)
  _mm256_stream_pd(x, v);
#elif defined(__SSE2__)
  _mm_stream_pd(x, v);
#else
  adf_put_vector(x, v);
#endif
}

static inline void adf_end_streams(void) {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

/* Asks for what lies some way beyond a run. */
static inline void adf_prefetch(const void *run, size_t bytes) {
  enum { AHEAD = 4 << 10 };
#pragma GCC unroll 4
  for (size_t k = 0; k < bytes; k += ADF_CACHE_LINE)
    __builtin_prefetch((const char *)run + AHEAD + k);
}

static inline adf_operand adf_input(const adf_step *step, const adf_frame *frame, int k) {
  return frame->values[step->inputs[k]];
}

/* Where an operand's number for a point of the block is. */
static inline double *adf_lane(adf_operand x, ptrdiff_t point) { return x.at + (point & x.wrap); }

static inline double *adf_output(const adf_step *step, const adf_frame *frame, int k) {
  return frame->registers + frame->steps->homes[step->outputs[k]];
}

#endif
