/* Drivers: derivatives of a whole function, from plain arrays to plain arrays.
 *
 * A driver uses its tape as a workspace and resets it afterwards, so that the next call reuses the
 * memory. No other thread may use the tape meanwhile. If the tape holds a recording, arrays or
 * ranges, the driver leaves it alone and works on a temporary tape with the same options. Either
 * way, the function can read the tape's index maps.
 *
 * On failure every derivative is NaN, and ad_tape_message has the cause. Values are still written:
 * they are NaN only if the function did not run. A NaN that the function computes is no failure. */
#ifndef ADFOLD_DRIVERS_H
#define ADFOLD_DRIVERS_H

#include <adfold/tape.h>

/* A function of n numbers. The operands set the mode. `tape` is for building kernels, and must not
 * be reset. Nothing that is made from `x` or on `tape` outlives the call. */
typedef ad_real (*ad_function)(ad_tape *tape, int64_t n, const ad_real *x, void *data);

/* The same with m results, all of which it must write. */
typedef void (*ad_vector_function)(ad_tape *tape, int64_t n, const ad_real *x, int64_t m,
                                   ad_real *y, void *data);

/* Writes f(x) and its n derivatives. Either output may be null; without a gradient, nothing is
 * recorded. */
AD_API ad_status ad_gradient(ad_tape *tape, ad_function f, int64_t n, const double *x,
                             double *value, double *gradient, void *data);

/* Writes the m values and the m numbers of J times `direction`, which has n, in one forward pass.
 * `values` may be null, here and below. */
AD_API ad_status ad_jacobian_vector(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                                    int64_t m, const double *direction, double *values,
                                    double *product, void *data);

/* Writes the m values and the n numbers of `seeds`, which has m, times J, in one sweep. The
 * values must not overlap the seeds. */
AD_API ad_status ad_vector_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                                    int64_t m, const double *seeds, double *values, double *product,
                                    void *data);

/* The same two for `count` directions, or sets of seeds, which follow each other, as their products
 * do. No output may overlap them. Both record f once, and take eight directions in each
 * pass over that. Through an external function, a solve, a checkpointed loop or MPI they take one.
 */
AD_API ad_status ad_jacobian_matrix(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                                    int64_t m, int64_t count, const double *directions,
                                    double *values, double *products, void *data);
AD_API ad_status ad_matrix_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                                    int64_t m, int64_t count, const double *seeds, double *values,
                                    double *products, void *data);

/* Writes the m values and J, by rows: jacobian[i * n + j] is the derivative of y[i] by x[j]. It
 * takes n directions forward if n <= m, and else m in reverse, several at once where it can. If an
 * external function lacks that mode, it takes the other. */
AD_API ad_status ad_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                             int64_t m, double *values, double *jacobian, void *data);

/* Writes f(x), its gradient, and the n numbers of its Hessian times `direction`, from one recording
 * and one sweep. `value` and `gradient` may be null. At a kink, both derivatives are those of the
 * side that the direction points to. What has no second derivatives gives AD_ERROR_UNSUPPORTED. */
AD_API ad_status ad_hessian_vector(ad_tape *tape, ad_function f, int64_t n, const double *x,
                                   const double *direction, double *value, double *gradient,
                                   double *product, void *data);

/* The same for the whole Hessian, n by n. Row j is its product with the j-th unit vector. */
AD_API ad_status ad_hessian(ad_tape *tape, ad_function f, int64_t n, const double *x, double *value,
                            double *gradient, double *hessian, void *data);

#endif
