/* The kernel layer's part of the option trace_origins. Each of these needs a traced tape. */
#ifndef ADFOLD_RUNTIME_ORIGINS_ORIGINS_H
#define ADFOLD_RUNTIME_ORIGINS_ORIGINS_H

#include <adfold/external.h>

#include "kernel/capture.h"

/* Follows a kernel that has run, and has given the request its results. */
void adf_trace_kernel(adf_kernel *kernel, const adf_request *request);

/* Differentiates a kernel, and follows that. */
void adf_trace_differentiate(adf_kernel *kernel, void (*differentiate)(adf_kernel *kernel));

/* Note the causes of one array's adjoint, and at the end of a sweep, of the inputs' gradients. */
void adf_trace_array_gradient(const adf_data *data);
void adf_trace_gradients(const adf_workspace *workspace);

/* The same for the values of arrays that a sweep starts from: the state after a time step. */
void adf_trace_seeded_arrays(adf_workspace *workspace);

/* Pass causes between an array and its scalars, and back in a sweep. */
void adf_trace_pack(adf_data *data, const ad_real *x);
void adf_trace_unpack(const adf_data *data, const ad_real *x);
void adf_trace_reverse_pack(const adf_data *data, const ad_sweep *sweep);
void adf_trace_reverse_unpack(adf_data *data, const ad_sweep *sweep);

#endif
