/* The margins of an array are its elements outside a region, such as the halo around the points of
 * a stencil. A store that assigns all of a region leaves only those to be filled or copied, and
 * only their adjoints belong to the old version. All of this is for dense buffers. */
#ifndef ADFOLD_ARRAYS_MARGINS_H
#define ADFOLD_ARRAYS_MARGINS_H

#include "arrays/data.h"

/* The region is not empty. */
void adf_margins_fill(const adf_data *data, const adf_region *region, double *buffer, double value);
void adf_margins_copy(const adf_data *data, const adf_region *region, double *buffer,
                      const double *source);
void adf_margins_add(const adf_data *data, const adf_region *region, double *buffer,
                     const double *source);

#endif
