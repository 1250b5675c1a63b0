/* What the C++ layer needs of an array's handle. */
#ifndef ADFOLD_DETAIL_HANDLES_H
#define ADFOLD_DETAIL_HANDLES_H

#include <adfold/array.h>

/* Gives a handle the elements of `from`, or its error, and releases `from`. Returns the error that
 * the handle then carries. */
AD_API ad_status ad_detail_take_over_v2(ad_array handle, ad_array from);

/* The tape that an array belongs to. Null if that has gone, or the handle is only an error. */
AD_API ad_tape *ad_detail_tape_of_v2(ad_array array);

#endif
