/* A part of directed values crosses ranks as twice as many ordinary scalars: the bases, and then
 * the slopes. These are entries of the table in exports.h. */
#ifndef ADFOLD_MPI_SUPPORT_DIRECTED_H
#define ADFOLD_MPI_SUPPORT_DIRECTED_H

#include "mpi_support/exports.h"

bool adf_part_is_directed(ad_tape *tape, const ad_detail_part *part);
void adf_part_split(ad_tape *tape, const char *caller, const ad_detail_part *part, int64_t count,
                    ad_real *both);
ad_status adf_part_join(ad_tape *tape, const char *caller, const ad_real *both, int64_t count,
                        const ad_detail_part *part);

#endif
