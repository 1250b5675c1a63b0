/* What the public functions on arrays share. A null workspace is one that could not be entered. */
#ifndef ADFOLD_ARRAYS_ARRAYS_H
#define ADFOLD_ARRAYS_ARRAYS_H

#include "arrays/data.h"

/* Ends a call that makes an array, which takes over one of the data's readers. */
ad_array adf_leave_with_array(const adf_visit *visit, adf_data *data);

/* New data with no buffers, for the user's `values`, which may be null only if there are none. */
adf_data *adf_data_for(adf_workspace *workspace, ad_shape shape, const void *values);

adf_data *adf_filled_data(adf_workspace *workspace, ad_shape shape, double value);

/* An array's current version, or null. The first refuses one that is directed. */
adf_data *adf_data_of(const adf_visit *visit, ad_array array);
adf_data *adf_directed_data_of(const adf_visit *visit, ad_array array);

/* The same for a caller that reads no element, since those may be yet to come. */
adf_data *adf_version_of(const adf_visit *visit, ad_array array);

/* That for an index map too. */
adf_data *adf_any_data_of(adf_workspace *workspace, ad_array array);

/* Fails the call for an element with the wrong number of indices. A subview gives -1 for that. */
void adf_refuse_rank(adf_workspace *workspace, int count, int rank);

/* Makes an array carry an error, if it has none yet. AD_OK does nothing. */
void adf_spoil_array(ad_array array, ad_status status);

/* The same as adf_data_of, for a call that writes to the user's `destination`, so many bytes for
 * each element. */
adf_data *adf_data_to_read(const adf_visit *visit, ad_array array, const void *destination,
                           size_t element);

/* Copies the numbers out, densely. */
bool adf_read_values(const adf_data *data, double *values);

#endif
