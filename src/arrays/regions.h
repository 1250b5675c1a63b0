/* Moves the elements in a box of an array to and from dense host memory, wherever the executor
 * keeps them. `buffer` is the data's values, tangents or adjoint. False fails the call in hand. */
#ifndef ADFOLD_ARRAYS_REGIONS_H
#define ADFOLD_ARRAYS_REGIONS_H

#include "arrays/data.h"

bool adf_region_read(const adf_data *data, const adf_region *region, double *host,
                     const double *buffer);

/* The buffer is dense. The code is ADF_ASSIGN or ADF_ADD, and a null `host` stands for zeros. */
bool adf_region_write(const adf_data *data, const adf_region *region, adf_code code, double *buffer,
                      const double *host);

#endif
