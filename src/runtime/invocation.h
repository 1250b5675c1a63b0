/* One run of a function that is derived from a kernel's. The function is found in the cache, or
 * made by transformations, and bound to the kernel's arguments and to those that the caller adds.
 */
#ifndef ADFOLD_RUNTIME_INVOCATION_H
#define ADFOLD_RUNTIME_INVOCATION_H

#include "plan/lowering/cache.h"
#include "runtime/kernel.h"
#include "runtime/workspace.h"
#include "transform/transform.h"

enum { ADF_MOST_EAGER_PARTIALS = 16 };

typedef enum adf_derivative {
  ADF_NO_DERIVATIVE,
  ADF_TANGENT,
  ADF_ADJOINT,
  ADF_PARTIALS,
  ADF_ERASURE
} adf_derivative;

/* Names a derived function: these parts, fused into one. Its bytes are the key under which that
 * function is cached. */
ADF_BEGIN_UNPADDED
typedef struct adf_recipe {
  uint8_t derivative;
  bool has_values; /* the kernel's own outputs */
  bool has_digest; /* of what the adjoint of the same selection reads again */
  bool has_ties;   /* this and the next are as in a selection */
  int32_t max;
  uint64_t skipped_inputs; /* by the digest */
  uint64_t stored;         /* as in a selection */
} adf_recipe;
ADF_END_UNPADDED

/* The recipe for a max's winners, or for the sums and stores if `max` is ADF_NONE. */
static inline adf_recipe adf_recipe_for(const adf_kernel *kernel, adf_derivative derivative,
                                        int32_t max) {
  return (adf_recipe){.derivative = (uint8_t)derivative,
                      .skipped_inputs = max == ADF_NONE ? kernel->verification.skipped_inputs : 0,
                      .has_ties = max != ADF_NONE && kernel->results[max].total.count > 1,
                      .max = max};
}

typedef struct adf_invocation {
  adf_kernel *kernel;
  adf_cached *cached;
  adf_binding binding;
  adf_total *totals; /* by slot; those that the function does not write stay 0 */
  adf_total *plan_totals;
  uint64_t digest;
} adf_invocation;

/* `uses` may be null, or tells which outputs are computed or differentiated. The arrays'
 * derivatives are bound to the tangents in forward mode, and else to the adjoints as they are now.
 * False fails the call. The invocation must be ended either way. */
bool adf_invocation_begin(adf_invocation *invocation, adf_kernel *kernel, adf_recipe recipe,
                          bool (*uses)(const adf_kernel *kernel, const adf_output *output));

/* `what` describes it to people. */
bool adf_invocation_run(adf_invocation *invocation, const char *what);
void adf_invocation_end(adf_invocation *invocation);

/* Gives a buffer to each array's derivative that the function adds to. `begin` returns a source's,
 * and says if it is fresh. */
void adf_bind_adjoints(adf_invocation *invocation,
                       double *(*begin)(adf_kernel *kernel, int source, bool *fresh));

/* The digest of what the adjoint of the sums and stores takes from borrowed memory and primitives.
 * Null if that is nothing. */
const adf_function *adf_digest_function(adf_kernel *kernel);

#endif
