/* The entries of exports.h that read and write values. */
#ifndef ADFOLD_MPI_SUPPORT_TRANSFER_H
#define ADFOLD_MPI_SUPPORT_TRANSFER_H

#include "mpi_support/exports.h"

ad_status adf_part_measure(ad_tape *tape, const char *caller, const ad_detail_part *part,
                           int64_t *count);
ad_status adf_part_read(ad_tape *tape, const char *caller, const ad_detail_part *part,
                        int64_t count, double *values, double *tangents, adf_flavour *flavour);
ad_status adf_transfer_write(ad_tape *tape, const char *caller, const adf_transfer *transfer);

#endif
