/* Where the front end hands a request over to the runtime. */
#ifndef ADFOLD_KERNEL_CAPTURE_H
#define ADFOLD_KERNEL_CAPTURE_H

#include "kernel/requests/request.h"
#include "runtime/kernel.h"

/* Splits a request into a function and a binding. If it can have faults, one more output follows
 * its writes: their max. Null fails the call. */
adf_kernel *adf_capture(adf_workspace *workspace, const adf_request *request);

/* Null is ignored. */
void adf_kernel_free(adf_kernel *kernel);

#endif
