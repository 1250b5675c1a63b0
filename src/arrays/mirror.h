/* An array's elements on the host, as scalars, for code that reads and writes them one by one.
 * Pages are unpacked when they are first reached, and what has changed is stored back when the
 * array is next used in any other way. */
#ifndef ADFOLD_ARRAYS_MIRROR_H
#define ADFOLD_ARRAYS_MIRROR_H

#include "arrays/data.h"

/* An ad_index of an index map, or else an ad_real. With `takes_all`, every page is unpacked. A
 * failure sets `*status`, and fails the array and its tape, since a write may be lost. */
void *adf_mirror_element(ad_array array, bool is_map, int count, const ad_index *indices,
                         bool takes_all, ad_status *status);

/* ad_elements. */
ad_real *adf_mirror_elements(ad_array array);

/* Stores back the mirror of an array of this workspace's, if it has one. False fails the call. */
bool adf_close_mirror(adf_workspace *workspace, ad_array array);

/* Says that an array has been stored into, so that no reference gives its old elements. */
void adf_outdate_mirror(adf_workspace *workspace, ad_array array);

/* Forget one mirror; all those of a recording; and all. */
void adf_drop_mirror(adf_workspace *workspace, ad_array array);
void adf_drop_mirrors(adf_workspace *workspace, bool keeps_lasting);

/* Fails the arrays that have writes pending. */
void adf_spoil_written_mirrors(ad_tape *tape, ad_status status);

#endif
