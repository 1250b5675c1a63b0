/* A kernel: a function, with the numbers, the arrays' versions and the box that it is bound to. It
 * outlives the nodes that it was captured from, and is what the tape keeps. This is all that the
 * reference executor sees of the runtime. */
#ifndef ADFOLD_RUNTIME_KERNEL_H
#define ADFOLD_RUNTIME_KERNEL_H

#include "arrays/version.h"
#include "ir/function.h"

/* What became of an output that is a total. */
typedef struct adf_result {
  adf_total total;
  double tangent;  /* in forward mode */
  double seed;     /* in a sweep */
  uint64_t digest; /* of a max: of what its adjoint will read again */
} adf_result;

/* A written array, before and after. */
typedef struct adf_target {
  adf_data *old, *next;
  int64_t assigned;    /* elements, at least */
  bool is_overwritten; /* in every element, so nothing of the old version need be copied */
  /* A hull of the assigned elements. Its size is 0 unless they are all of it, nothing else is
   * stored into, and it pays to move only its margins (arrays/margins.h). */
  adf_region region;
  bool has_other_stores;
  bool starts_at_zero; /* as in its request */
  /* Until it has run, the kernel counts among the old version's readers, in place of the handle. */
  bool reads_old;
} adf_target;

/* True if a new version was released while its kernel waited, and so need not be computed. */
static inline bool adf_is_unwanted(const adf_target *target) { return target->next->readers == 0; }

/* An active number. */
typedef struct adf_parameter {
  int32_t term;
  double adjoint;
} adf_parameter;

/* How the adjoint of the sums and stores is verified: see verification.h. */
typedef struct adf_verification {
  bool by_points, by_arrays;
  uint64_t skipped_inputs; /* of the digest by points, since that of the arrays covers them */
  uint64_t of_points, of_arrays;
} adf_verification;

typedef struct adf_kernel {
  struct adf_workspace *workspace;
  const char *name;
  adf_mode mode;

  /* The total of output k has the slot k. The arrays' slots are the sources, which are read, and
   * then the new versions of the targets. */
  const adf_function *function;
  struct adf_cached *cached; /* which holds the function */

  adf_box box; /* its rank is at least 1 */
  int64_t weights[ADF_MAX_AXES];
  adf_kept kept; /* this and the next are as in its request */
  bool only_derivatives;
  int fused_calls; /* the earlier ones whose work it does too */
  /* A bit for each assignment whose value an adjoint had better read back than compute again. */
  uint32_t costly_stores;
  ad_real *scalars; /* by slot, as are the next two */
  adf_data **arrays;
  ad_primitive *primitives;

  int source_count, target_count, parameter_count;
  adf_target *targets;
  adf_parameter *parameters;
  adf_result *results; /* by output */

  bool is_recorded;
  /* It is taped, and reads borrowed memory or calls a primitive, so its adjoints must be verified.
   */
  bool has_outside_inputs;
  adf_verification verification;
  bool *is_hashed_apart; /* by source: it is in the digest of the arrays */

  /* Each output's partial by each parameter, if they were taken in the forward pass. */
  double *partials;
  /* By source: the gradient of the one active sum, if it was taken in the forward pass. Null for a
   * source that it does not depend on. */
  adf_data **gradients;

  struct adf_kernel_notes *notes; /* on a traced tape */
} adf_kernel;

static inline int32_t adf_term_count(const adf_kernel *kernel) {
  return kernel->function->signature.term_count;
}

static inline int32_t adf_output_count(const adf_kernel *kernel) {
  return kernel->function->signature.output_count;
}

static inline const adf_term *adf_term_at(const adf_kernel *kernel, int32_t number) {
  return &kernel->function->terms[number];
}

static inline const adf_output *adf_output_at(const adf_kernel *kernel, int32_t number) {
  return &kernel->function->outputs[number];
}

static inline adf_result *adf_result_of(const adf_kernel *kernel, const adf_output *output) {
  return &kernel->results[output - kernel->function->outputs];
}

static inline bool adf_is_scalar(const adf_term *term) { return term->kind <= ADF_TERM_NUMBER; }

/* What a number or a literal stands for. */
static inline ad_real adf_scalar_of(const adf_kernel *kernel, const adf_term *term) {
  return term->kind == ADF_TERM_NUMBER ? kernel->scalars[term->detail]
                                       : (ad_real){term->literal, 0, 0};
}

static inline adf_data *adf_source_of(const adf_kernel *kernel, const adf_term *read) {
  return kernel->arrays[read->detail];
}

static inline const ad_primitive *adf_primitive_of(const adf_kernel *kernel, const adf_term *call) {
  return &kernel->primitives[call->detail];
}

/* The number of a store's target, and the new version that it writes. */
static inline int adf_target_of(const adf_kernel *kernel, const adf_output *store) {
  return store->place.detail - kernel->source_count;
}

static inline adf_data *adf_written_by(const adf_kernel *kernel, const adf_output *store) {
  return kernel->arrays[store->place.detail];
}

#endif
