/* The loops over consecutive rows of a CSR matrix. Entries are loaded and stored in pairs. Wider
 * vectors gain nothing, since rows are short and each column's element needs a load of its own. */
#ifndef ADFOLD_EXECUTORS_CPU_MATRICES_SPARSE_ROWS_H
#define ADFOLD_EXECUTORS_CPU_MATRICES_SPARSE_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* Row k has the entries [offsets[k], offsets[k + 1]), and its own number is by_row[k * stride]. */
typedef struct adf_sparse_rows {
  int64_t count;
  const int64_t *offsets;
  const void *columns;
  bool is_wide; /* the columns are 64-bit integers */
  double *by_row;
  int64_t stride;
  double sign;
  bool is_strong;
} adf_sparse_rows;

/* Adds each row's sum of products to its own number. */
void adf_sum_sparse_rows(const adf_sparse_rows *rows, const double *by_entry,
                         const double *by_column);

/* A target, which may be null, and the factor that each row's number is multiplied by for it. */
typedef struct adf_sparse_update {
  double *target;
  const double *factor;
} adf_sparse_update;

/* Adds to the entries, with a factor by column, and to the columns, with a factor by entry. */
void adf_spread_sparse_rows(const adf_sparse_rows *rows, adf_sparse_update entries,
                            adf_sparse_update columns);

#endif
