/* The eigenvalues and eigenvectors of a symmetric matrix, and changes to and from their basis. A
 * failure fails the call. */
#ifndef ADFOLD_LAPACK_SPECTRUM_H
#define ADFOLD_LAPACK_SPECTRUM_H

#include "lapack/dense.h"

/* Eigenvalues are known to about 1e-16 of the norm or better, so a gap above this share of it has
 * five digits. */
#define ADF_CLEAR_GAP 1e-11

typedef struct adf_spectrum {
  adf_extents extents;
  double *values; /* from the least up */
  double *basis;  /* W, whose rows are the eigenvectors */
  double *errors; /* bounds on the values' rounding errors; zeros if none of them matters */
  double norm;    /* the largest magnitude of a value */
} adf_spectrum;

/* Writes the eigenvalues of the n by n matrix whose lower triangle lies in `matrix`, and leaves the
 * eigenvectors there, as rows. */
bool adf_symmetric_eigen(adf_host_call *call, int64_t n, double *matrix, double *values);

/* Decomposes the call's first input, whose numbers become the basis. The call's state starts with
 * the spectrum. A value within its rounding error of zero becomes zero. */
bool adf_spectrum_find(adf_host_call *call);

/* Turns x into W x W^T, and back into W^T x W. */
bool adf_spectrum_enter(adf_host_call *call, const double *basis, double *x);
bool adf_spectrum_leave(adf_host_call *call, const double *basis, double *x);

#endif
