/* The inclusive scan with a built-in reducer, on threads. The results may be the elements. Returns
 * false, having written no result, if the values need ordinary operations on one thread, or scratch
 * memory ran out. Else it sets the status. */
#ifndef ADFOLD_REDUCERS_ARRAYS_SCAN_H
#define ADFOLD_REDUCERS_ARRAYS_SCAN_H

#include "reducers/arrays/call.h"

bool adf_scan_by_rules(adf_call *call, ad_real *results, ad_status *status);

#endif
