/* Arrays in a sweep: their adjoints, and the user's buffers behind them. */
#ifndef ADFOLD_ARRAYS_GRADIENTS_H
#define ADFOLD_ARRAYS_GRADIENTS_H

#include "arrays/data.h"

/* Lists an array that is taped or borrowed, until the next reset. A sweep checks the listed arrays
 * when it begins, and writes their gradients and frees their adjoints when it ends. */
void adf_gradients_list(adf_data *data);

/* Gives an array an adjoint buffer if it has none, and then sets `*fresh`: the caller must write
 * all of it. */
bool adf_adjoint_begin(adf_data *data, bool *fresh);

/* The adjoint buffer, zeroed if it is new, or null. */
double *adf_adjoint_of(adf_data *data);

/* Adds one array's adjoint to another's, which may be null, and frees the first. */
bool adf_adjoint_pass_on(adf_data *from, adf_data *to);

uint64_t adf_checksum(const adf_data *data);

/* The hooks of the tape's attachment. */
size_t adf_gradients_list_buffers(adf_attachment *attachment, adf_user_buffer *buffers);
ad_status adf_gradients_begin(adf_attachment *attachment);
ad_status adf_gradients_end(adf_attachment *attachment, ad_status status);
void adf_gradients_clear(adf_workspace *workspace);

#endif
