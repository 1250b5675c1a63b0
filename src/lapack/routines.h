/* The routines of BLAS and LAPACK that are used, by their Fortran names, which every implementation
 * has. Integers have 32 bits, and the length of each string follows the other arguments.
 *
 * Fortran's matrices lie by columns, so it sees the transposes of ours. A routine that is given a
 * bad argument ends the process, so none is called with an empty matrix. */
#ifndef ADFOLD_LAPACK_ROUTINES_H
#define ADFOLD_LAPACK_ROUTINES_H

#include <stddef.h>

void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc, size_t, size_t);

typedef void adf_triangular_routine(const char *side, const char *triangle, const char *transpose,
                                    const char *diagonal, const int *m, const int *n,
                                    const double *alpha, const double *a, const int *lda, double *b,
                                    const int *ldb, size_t, size_t, size_t, size_t);
adf_triangular_routine dtrmm_, dtrsm_;

void dgeequb_(const int *m, const int *n, const double *a, const int *lda, double *row_scales,
              double *column_scales, double *row_ratio, double *column_ratio, double *largest,
              int *info);
void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgetrs_(const char *transpose, const int *n, const int *sides, const double *a, const int *lda,
             const int *pivots, double *b, const int *ldb, int *info, size_t);
void dgecon_(const char *which_norm, const int *n, const double *a, const int *lda,
             const double *norm, double *reciprocal_condition, double *work, int *integer_work,
             int *info, size_t);
void dpocon_(const char *triangle, const int *n, const double *factor, const int *stride,
             const double *norm, double *reciprocal_condition, double *work, int *integer_work,
             int *info, size_t);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dsyevd_(const char *job, const char *triangle, const int *n, double *a, const int *lda,
             double *values, double *work, const int *work_count, int *integer_work,
             const int *integer_work_count, int *info, size_t, size_t);

#endif
