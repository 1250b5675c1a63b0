/* The life of a kernel, which the tape keeps as an external function. */
#ifndef ADFOLD_KERNEL_KERNEL_H
#define ADFOLD_KERNEL_KERNEL_H

#include "kernel/requests/request.h"

/* Copies a request. If it can have faults, one more output follows its writes: their max. */
adf_kernel *adf_capture(adf_workspace *workspace, const adf_request *request);

/* Lets go of the arrays that a kernel reads, or of all that it has. Null is ignored. */
void adf_kernel_drop_sources(adf_kernel *kernel);
void adf_kernel_free(adf_kernel *kernel);

/* Runs a kernel's plans: for its values and tangents, and for its adjoints. */
bool adf_plan_forward(adf_kernel *kernel);
bool adf_plan_reverse(adf_kernel *kernel);

/* Zeroes the adjoints of the elements that were assigned, since their old values are lost. */
bool adf_plan_erasure(adf_kernel *kernel);

#endif
