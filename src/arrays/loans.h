/* The borrowed arrays that can still be read, so that the library does not write into them itself.
 */
#ifndef ADFOLD_ARRAYS_LOANS_H
#define ADFOLD_ARRAYS_LOANS_H

#include "arrays/data.h"

void adf_loan_begin(adf_data *data, const double *values);
void adf_loan_end(adf_data *data);

/* Notes that a kernel reads a borrowed array, so that the next sweep may need it. */
static inline void adf_loan_renew(adf_data *data) { data->loan.sweeps = data->workspace->sweeps; }

/* Fails the call if a destination overlaps a borrowed array. One that no kernel has read since the
 * last sweep does not count, so an optimiser can write its next point over the last. */
bool adf_check_destination(adf_workspace *workspace, const void *destination, size_t bytes);

#endif
