/* A recorded kernel in a batch of directions (tape/batch/batch.h). Its tangent or its adjoint is
 * widened, so that one pass serves several directions and computes each partial once. */
#ifndef ADFOLD_RUNTIME_BATCH_H
#define ADFOLD_RUNTIME_BATCH_H

#include "arrays/planes.h"
#include "runtime/invocation.h"

/* For an entry whose data is a kernel. */
extern const adf_batch_rules adf_rules_of_kernels;

/* A kernel, and the derivatives of its scalars. Those of its arrays are their planes. */
typedef struct adf_wide_kernel {
  adf_kernel *kernel;
  int width;
  adf_bundle *parameters, *results; /* the second is by output */
} adf_wide_kernel;

/* In wide_pass.c. Runs a tangent, an adjoint or an erasure in all the directions. `uses` is as for
 * an invocation. */
void adf_run_wide(const adf_wide_kernel *wide, adf_derivative derivative, int32_t max,
                  bool (*uses)(const adf_kernel *kernel, const adf_output *output));

#endif
