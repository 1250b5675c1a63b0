/* One block of a contraction, as the vector code takes it. */
#ifndef ADFOLD_EXECUTORS_CPU_MATRICES_BLOCK_H
#define ADFOLD_EXECUTORS_CPU_MATRICES_BLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* So many rows are in registers at once. The columns are padded to a multiple of the other number.
 */
enum { ADF_PANEL_ROWS = 6, ADF_WIDEST_PANEL = 16 };

/* Element (i, j) is at start[rows[i] + columns[j]]. */
typedef struct adf_matrix {
  double *start;
  const int64_t *rows, *columns;
} adf_matrix;

/* target += sign * left * right. Each element's terms are summed in order, with fused
 * multiply-adds, and then added to it. So its bits do not depend on how rows and columns are cut
 * into blocks. */
typedef struct adf_matrix_block {
  adf_matrix target, left, right;
  int rows, columns, depth;
  double sign;
  bool is_strong;
  bool is_fresh;   /* the target is uninitialised, and stands for zeros */
  double *scratch; /* for `depth` times the padded columns and a panel's rows */
} adf_matrix_block;

typedef void adf_block_product(const adf_matrix_block *block);

adf_block_product adf_multiply_block_baseline, adf_multiply_block_avx2, adf_multiply_block_avx512;

#endif
