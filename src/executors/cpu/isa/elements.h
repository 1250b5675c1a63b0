/* Finds the elements that a load or a store reaches from the points of a block. */
#ifndef ADFOLD_EXECUTORS_CPU_ISA_ELEMENTS_H
#define ADFOLD_EXECUTORS_CPU_ISA_ELEMENTS_H

#include "executors/cpu/isa/isa.h"

/* Point k of the block, which is point n of run r, reaches the element
 * offset + starts[r] + n * stride + addresses[k]. */
typedef struct adf_elements {
  int64_t offset, stride;
  const int64_t *starts;
  const int64_t *addresses; /* null if they are all 0 */
  bool is_affine;           /* the runs carry on from each other, as if they were one */
} adf_elements;

/* A step that finds starts leaves the stride and `is_affine` in front of them. */
enum { ADF_STRIDE_AT, ADF_IS_AFFINE_AT, ADF_STARTS_AT };

static inline const adf_access *adf_access_in(const adf_step *step, const adf_interpreter *state) {
  return &state->accesses[step->instruction->detail];
}

static inline const int64_t *adf_integers(const adf_interpreter *state, int32_t value) {
  return value == ADF_NONE ? NULL : (const int64_t *)state->values[value].at;
}

static inline adf_elements adf_elements_of(const adf_step *step, const adf_interpreter *state) {
  const int64_t *found = adf_integers(state, step->inputs[ADF_STARTS]);
  return (adf_elements){.offset = adf_access_in(step, state)->offset,
                        .stride = found[ADF_STRIDE_AT],
                        .starts = found + ADF_STARTS_AT,
                        .addresses = adf_integers(state, step->inputs[ADF_PLACE]),
                        .is_affine = found[ADF_IS_AFFINE_AT] != 0};
}

static inline bool adf_is_contiguous(const adf_elements *e) {
  return e->stride == 1 && !e->addresses;
}

/* Runs a statement for each point `k` and its `element`, in order, by the simplest loop that fits.
 */
#define ADF_FOR_EACH_ELEMENT(state, e, statement)                                        \
  do {                                                                                   \
    const int count_ = (state)->count, runs_ = (state)->runs;                            \
    const int64_t start_ = (e).offset + (e).starts[0];                                   \
    if ((e).is_affine && !(e).addresses) {                                               \
      ADF_EACH_POINT(start_ + k * (e).stride, statement)                                 \
    } else if ((e).is_affine && (e).stride == 0) {                                       \
      ADF_EACH_POINT(start_ + (e).addresses[k], statement)                               \
    } else if (runs_ == count_ && !(e).addresses) {                                      \
      ADF_EACH_POINT((e).offset + (e).starts[k], statement)                              \
    } else {                                                                             \
      for (int run_ = 0, k = 0; run_ < runs_; run_++)                                    \
        for (int64_t at_ = (e).offset + (e).starts[run_]; k < (state)->places[run_ + 1]; \
             k++, at_ += (e).stride) {                                                   \
          const int64_t element = at_ + ((e).addresses ? (e).addresses[k] : 0);          \
          statement;                                                                     \
        }                                                                                \
    }                                                                                    \
  } while (0)
#define ADF_EACH_POINT(place, statement)                     \
  _Pragma("GCC unroll 4") for (int k = 0; k < count_; k++) { \
    const int64_t element = (place);                         \
    statement;                                               \
  }

/* Asking for a whole block at once would stall until most of it had come, so a chain does it. */
static inline void adf_prefetch_after(const adf_step *step, adf_interpreter *state,
                                      const double *run) {
  if (!step->prefetches) return;
  if (state->steps->has_chain && state->prefetch_count < ADF_MOST_PREFETCHES)
    state->prefetches[state->prefetch_count++] = run;
  else
    adf_prefetch(run, (size_t)state->count * sizeof *run);
}

/* The rows ahead have other lengths, so this covers the gaps between runs too. */
static inline void adf_prefetch_runs(const adf_step *step, adf_interpreter *state,
                                     const double *origin, const adf_elements *e) {
  int64_t last = e->starts[state->runs - 1];
  for (int64_t at = e->starts[0]; at <= last && last - at <= 4 * ADF_BLOCK; at += state->count)
    adf_prefetch_after(step, state, origin + at);
}

#endif
