/* An adjoint adds nothing in a row whose seed is zero. Under a nested max that is so in every row
 * but the winners', as for the distances from a point to all the centres but the nearest. */
#ifndef ADFOLD_EXECUTORS_CPU_SKIPPING_H
#define ADFOLD_EXECUTORS_CPU_SKIPPING_H

#include "executors/cpu/pass.h"

/* A load of one number for each row, such that the row adds only zeros if that is zero. ADF_NONE if
 * there is none, or looking at it would not pay. */
int32_t adf_find_row_seed(const adf_cpu_pass *pass);

/* Runs a box, less its rows with a seed of zero if those are most of them. */
void adf_run_seeded_rows(adf_worker *worker, const adf_box *box, int32_t seed);

#endif
