/* Computes a captured kernel's values, on any executor. */
#ifndef ADFOLD_RUNTIME_EVALUATION_H
#define ADFOLD_RUNTIME_EVALUATION_H

#include "kernel/requests/request.h"
#include "runtime/kernel.h"

/* Gives the new versions their buffers, and runs the forward passes. `request` is null for a kernel
 * that has waited. */
void adf_evaluate(adf_kernel *kernel, const adf_request *request);

/* Takes or verifies each digest in a pass of its own, for the reference executor, which has no plan
 * to fuse them into. */
void adf_digest_apart(adf_kernel *kernel, bool verifies);

#endif
