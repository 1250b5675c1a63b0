/* Fuses a request with the kernel that waits (runtime/waiting.h). The two must have one box, and
 * the request may read of the waiting kernel's new versions only the element that the same point
 * stores. It then takes that value from the expression, and not from memory.
 *
 * The waiting kernel's terms become nodes again, so the result is captured like any request. It is
 * one kernel, with one adjoint, in which a value that nothing else reads has no adjoint in memory.
 */
#ifndef ADFOLD_KERNEL_REWRITES_FUSION_H
#define ADFOLD_KERNEL_REWRITES_FUSION_H

#include "kernel/requests/request.h"
#include "runtime/kernel.h"

/* True if a request's kernel may run later, since nothing that the user can do meanwhile would show
 * it: the kernel gives no number, has no fault, and takes nothing from the user's memory or code.
 */
bool adf_can_wait(const adf_request *request, const adf_kernel *kernel);

/* A kernel whose outputs are the request's writes, and then those stores of the waiting kernel that
 * are still needed. Null if the two cannot be fused, or that does not pay, or the call has failed.
 * The waiting kernel is left as it is. */
adf_kernel *adf_capture_fused(adf_workspace *workspace, const adf_request *request);

#endif
