/* Dense algebra on the system's BLAS and LAPACK, with derivatives in both modes. Link
 * adfold_lapack.
 *
 * Matrices lie by rows. Of a symmetric one, only the lower triangle is read, and only that has
 * derivatives. Outputs may overwrite inputs, and on failure they carry the error. `tape` is that of
 * the arrays and the taped values, and may be null if there are none.
 *
 * The calls that end in _array take arrays of rank 2, and make new ones. There b may be a vector,
 * and then so is the result. */
#ifndef ADFOLD_LAPACK_H
#define ADFOLD_LAPACK_H

#include <adfold/array.h>

/* c = a b, where a is `rows` by `inner`, and b is `inner` by `columns`. */
AD_API ad_status ad_dense_product(ad_tape *tape, int64_t rows, int64_t inner, int64_t columns,
                                  const ad_real *a, const ad_real *b, ad_real *c);
AD_API ad_array ad_dense_product_array(ad_tape *tape, ad_array a, ad_array b);

/* Solves a x = b by LU factors, where a is n by n, and b and x are n by `columns`. A matrix that is
 * singular to working precision gives AD_ERROR_SINGULAR. */
AD_API ad_status ad_dense_solve(ad_tape *tape, int64_t n, int64_t columns, const ad_real *a,
                                const ad_real *b, ad_real *x);
AD_API ad_array ad_dense_solve_array(ad_tape *tape, ad_array a, ad_array b);

/* The lower triangular factor whose product with its transpose is the symmetric a. It has zeros
 * above its diagonal. A matrix that is not positive definite to working precision gives
 * AD_ERROR_SINGULAR. */
AD_API ad_status ad_dense_cholesky(ad_tape *tape, int64_t n, const ad_real *a, ad_real *factor);
AD_API ad_array ad_dense_cholesky_array(ad_tape *tape, ad_array a);

/* The logarithm of the determinant's magnitude, for any square matrix. `sign` may be null, or gets
 * 1, -1 or 0. At a singular matrix there is no derivative, so a result that should have one carries
 * AD_ERROR_SINGULAR. */
AD_API ad_real ad_dense_log_determinant(ad_tape *tape, int64_t n, const ad_real *a, int *sign);
AD_API ad_real ad_dense_log_determinant_array(ad_tape *tape, ad_array a, int *sign);

/* The eigenvalues of a symmetric matrix, from the least up, and its unit eigenvectors as the
 * columns of `vectors`, which may be null. In each, the first element that reaches 0.7 of the
 * largest magnitude is positive. The eigenvectors of a repeated eigenvalue have no derivative:
 * those scalars, or their array, carry AD_ERROR_SINGULAR unless a is constant. */
AD_API ad_status ad_dense_eigen(ad_tape *tape, int64_t n, const ad_real *a, ad_real *values,
                                ad_real *vectors);
AD_API ad_status ad_dense_eigen_array(ad_tape *tape, ad_array a, ad_array *values,
                                      ad_array *vectors);

/* A function of an eigenvalue. It is called with a dual, at each and at times between two, and may
 * use no other value that has a derivative. */
typedef ad_real (*ad_spectral_function)(ad_real eigenvalue, void *data);

/* The function of a symmetric matrix, such as its exponential or its square root: the matrix with
 * the same eigenvectors, and f of its eigenvalues. It is as smooth as f, even where those repeat.
 */
AD_API ad_status ad_dense_function(ad_tape *tape, ad_spectral_function f, int64_t n,
                                   const ad_real *a, ad_real *result, void *data);
AD_API ad_array ad_dense_function_array(ad_tape *tape, ad_spectral_function f, ad_array a,
                                        void *data);

#endif
