/* Keeps the adjoint of a kernel's sums and stores from recomputing with changed inputs, in the
 * cheapest way that the kernel allows. A max always takes the digest of its winners. */
#ifndef ADFOLD_RUNTIME_VERIFICATION_H
#define ADFOLD_RUNTIME_VERIFICATION_H

#include "runtime/kernel.h"

/* Before the forward pass of a kernel that will have an adjoint pass: sets its `verification`. */
void adf_choose_verification(adf_kernel *kernel);

/* The digest of all the elements of the borrowed arrays that the adjoint reads. */
uint64_t adf_digest_of_arrays(adf_kernel *kernel);

/* Fails the call, since a digest differs from the one that the forward pass took. */
void adf_refuse_change(const adf_kernel *kernel);

#endif
