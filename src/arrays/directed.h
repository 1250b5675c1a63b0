/* Arrays of directed values, for the rest of the library. */
#ifndef ADFOLD_ARRAYS_DIRECTED_H
#define ADFOLD_ARRAYS_DIRECTED_H

#include "arrays/data.h"

/* ad_array_direct, on a driver's tape too. */
ad_status adf_direct_array(ad_array array, ad_array slopes);

/* False for a bad handle too. */
bool adf_is_directed_array(ad_array array);

/* Between an array and dense scalars that may be directed, given the way for those that are not. */
void adf_pack_directed(adf_data *data, const ad_real *x, void (*pack)(adf_data *, const ad_real *));
void adf_unpack_directed(adf_data *data, ad_real *x, void (*unpack)(adf_data *, ad_real *));

#endif
