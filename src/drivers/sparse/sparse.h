/* What an ad_sparse holds, and the steps that make one. */
#ifndef ADFOLD_DRIVERS_SPARSE_SPARSE_H
#define ADFOLD_DRIVERS_SPARSE_SPARSE_H

#include <adfold/sparse.h>

#include "drivers/batches.h"

/* Compressed rows, in memory from malloc. */
typedef struct adf_rows {
  int64_t count, width;
  int64_t *offsets, *columns;
} adf_rows;

static inline int64_t adf_row_length(const adf_rows *rows, int64_t row) {
  return rows->offsets[row + 1] - rows->offsets[row];
}

void adf_rows_free(const adf_rows *rows);

enum { ADF_NO_COLOUR = -1 };

/* A few long rows would force as many colours as they have entries, so they are taken apart: in a
 * Jacobian by sweeps, and in a Hessian by a product each, which by symmetry gives a column too.
 * Columns that share no short row share a colour, and one pass gives all their entries there. */
struct ad_sparse {
  ad_sparse_kind kind;
  int64_t n, m;
  adf_rows rows;  /* of the whole matrix */
  adf_rows lower; /* if that is the kind */

  /* By column, and by row. Only long rows have a colour, and in a Hessian their columns have none.
   */
  int32_t *column_colours, *row_colours;
  int32_t column_colour_count, row_colour_count;
  bool lacks_forward, lacks_reverse; /* an external function does */
  bool suits_recording;
};

/* In pattern.c. Runs a driver's function, and fills the rows of a pattern whose kind, n and m are
 * set. The caller frees them, even after a failure. */
ad_status adf_find_pattern(adf_driver_call *call, const double *x, ad_sparse *sparse);

/* In colouring.c. False if memory ran out. */
bool adf_colour(ad_sparse *sparse);

#endif
