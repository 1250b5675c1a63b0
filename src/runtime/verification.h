/* Keeps the adjoint of a kernel's sums and stores from recomputing with changed inputs. The forward
 * pass and the adjoint each take two digests, either of which may be empty, and must agree.
 *
 * The digest *by points* hashes inputs as the passes load them, which is nearly free for a read or
 * two. But a stencil or a mesh loads each element many times. So where one read walks through an
 * array, only that read is hashed, and the elements that it misses, such as a halo, go into the
 * digest *by arrays*, which the host takes apart. An array that is gathered many times over goes
 * into that whole. A max is verified on its own, by the points that won it. */
#ifndef ADFOLD_RUNTIME_VERIFICATION_H
#define ADFOLD_RUNTIME_VERIFICATION_H

#include "runtime/kernel.h"

/* Before the forward pass of a kernel that will have an adjoint pass: sets its `verification`. */
void adf_choose_verification(adf_kernel *kernel);

/* Fails the call if the kernel has a digest by arrays, and their elements have changed. */
void adf_verify_arrays(adf_kernel *kernel);

/* Fails the call, since a digest differs from the one that the forward pass took. */
void adf_refuse_change(const adf_kernel *kernel);

#endif
