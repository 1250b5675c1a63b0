/* Sparse Jacobians and Hessians. The pattern of non-zeros is found and coloured once, and each
 * evaluation then takes one direction for each colour, and one more that verifies them.
 *
 * A pattern holds at every point that takes the same C branches: it has both operands of a max,
 * both arms of a select, and partials that happen to be 0. These are drivers, and treat their tape
 * and their failures as those of drivers.h do. A tape with several MPI ranks is refused. */
#ifndef ADFOLD_SPARSE_H
#define ADFOLD_SPARSE_H

#include <adfold/drivers.h>

/* A pattern with its colouring. It is opaque, belongs to no tape, and never changes, so threads
 * with tapes of their own may share one. */
typedef struct ad_sparse ad_sparse;

/* Which matrix of a function with n inputs and m results a pattern is of. */
typedef enum ad_sparse_kind {
  AD_SPARSE_JACOBIAN,     /* m by n */
  AD_SPARSE_HESSIAN,      /* n by n: of any weighted sum of the results */
  AD_SPARSE_LOWER_HESSIAN /* the same, without the entries above the diagonal */
} ad_sparse_kind;

/* Runs f once at x, and makes `*sparse` the pattern of one of its matrices. The caller destroys it.
 * On failure it is null. There may be up to 2^29 inputs, and as many results. */
AD_API ad_status ad_sparse_create(ad_tape *tape, ad_sparse_kind kind, ad_vector_function f,
                                  int64_t n, const double *x, int64_t m, ad_sparse **sparse,
                                  void *data);

/* Null is ignored. */
AD_API void ad_sparse_destroy(ad_sparse *sparse);

/* Compressed rows: entry k lies in row i if offsets[i] <= k < offsets[i + 1], and in columns[k].
 * Indices count from 0, and the columns of a row rise. The arrays are the ad_sparse's. */
typedef struct ad_pattern {
  int64_t row_count, column_count, entry_count;
  const int64_t *offsets, *columns;
  int64_t colours; /* the directions that an evaluation takes, but for the one that verifies */
} ad_pattern;

/* The pattern's indices. All is 0 for null. */
AD_API ad_pattern ad_sparse_pattern(const ad_sparse *sparse);

/* Copies the indices as 32-bit integers: the offsets, and the row and the column of each entry. Any
 * of the three may be null. Gives AD_ERROR_OVERFLOW if there are 2^31 entries or more. */
AD_API ad_status ad_sparse_indices_int32(const ad_sparse *sparse, int32_t *offsets, int32_t *rows,
                                         int32_t *columns);

/* Writes the m values, unless `values` is null, and the entries of the Jacobian at x, in the
 * pattern's order. If the function now has a derivative outside the pattern, because it took
 * another branch or is another function, this gives AD_ERROR_CHANGED: make a new pattern. */
AD_API ad_status ad_sparse_jacobian(ad_tape *tape, const ad_sparse *sparse, ad_vector_function f,
                                    const double *x, double *values, double *entries, void *data);

/* The same for the Hessian of the sum of the results, each times its number in `weights`, as in a
 * Lagrangian. Null weights are ones. */
AD_API ad_status ad_sparse_hessian(ad_tape *tape, const ad_sparse *sparse, ad_vector_function f,
                                   const double *x, const double *weights, double *values,
                                   double *entries, void *data);

/* The Jacobian of a small function at every point of a kernel. `x` holds n values of the kernel, or
 * constants, and f runs once, on those. This writes the m results, unless `y` is null, and the m by
 * n entries by rows. All are values of the kernel too, to be stored or folded; an entry that no
 * input reaches is the constant 0. On failure they carry the error.
 *
 * f may read arrays, but not run a kernel. Nothing that it computes may carry a derivative of the
 * tape's. Either gives AD_ERROR_UNSUPPORTED. n and m are from 1 to 4,096. This is no driver: it
 * leaves the tape as any operation does. */
AD_API ad_status ad_point_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const ad_real *x,
                                   int64_t m, ad_real *y, ad_real *jacobian, void *data);

#endif
