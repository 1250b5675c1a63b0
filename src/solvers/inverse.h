/* The inverse of a square matrix, as a way to solve with it: by LU factors, by GMRES or by the
 * user's solver. Every failure fails the call. */
#ifndef ADFOLD_SOLVERS_INVERSE_H
#define ADFOLD_SOLVERS_INVERSE_H

#include "solvers/equations.h"
#include "solvers/linear/lu.h"

typedef enum adf_matrix_kind {
  ADF_DENSE = 1,
  ADF_CSR,
  ADF_OPERATOR, /* equations that are linear in their unknowns */
  ADF_RESIDUAL, /* the Jacobian of equations at a point */
  ADF_MAP       /* the identity less that */
} adf_matrix_kind;

typedef struct adf_inverse {
  adf_matrix_kind kind;
  int64_t n;
  const double *entries;
  int64_t *offsets, *columns;
  adf_equations equations;
  const double *point;

  ad_solver solver; /* with no defaults left; AD_METHOD_DEFAULT is the user's own */
  adf_lu lu;
  double tolerance, allowance; /* of an implicit function: as a share, and as a distance */
} adf_inverse;

static inline bool adf_has_entries(const adf_inverse *inverse) {
  return inverse->kind == ADF_DENSE || inverse->kind == ADF_CSR;
}

static inline const char *adf_matrix_name(const adf_inverse *inverse) {
  return inverse->kind == ADF_RESIDUAL || inverse->kind == ADF_MAP ? "Jacobian" : "matrix";
}

/* Makes an inverse the call's state, which from then on owns the solver's data. If that fails, it
 * returns null, and has destroyed that data. */
adf_inverse *adf_inverse_create(adf_host_call *call, adf_matrix_kind kind, int64_t n,
                                const ad_solver *solver);
void adf_inverse_destroy(adf_host_call *call);

/* Forms the matrix and factors it. With `is_optional`, equations that have no derivative give
 * false without failing the call, here and below. */
bool adf_inverse_factor(adf_host_call *call, adf_inverse *inverse, bool is_optional);

/* Fails the call, and returns false. */
bool adf_inverse_refuse_singular(adf_host_call *call, const adf_inverse *inverse);

/* Fails the call unless the factors are those of a regular matrix. */
bool adf_inverse_check_factors(adf_host_call *call, const adf_inverse *inverse);

/* Records the equations at the point, which products with their transpose need. */
bool adf_inverse_record(adf_host_call *call, adf_inverse *inverse, bool is_optional);

bool adf_inverse_multiply(adf_host_call *call, adf_inverse *inverse, bool transposed,
                          const double *vector, double *product);

/* Estimates the size of each row from a few products, with the columns times `weights` unless that
 * is null. */
bool adf_inverse_size_rows(adf_host_call *call, adf_inverse *inverse, bool transposed,
                           const double *weights, double *sizes);

/* What a system is solved for. Only the adjoint's is transposed. */
typedef enum adf_purpose { ADF_FOR_VALUE, ADF_FOR_TANGENT, ADF_FOR_ADJOINT } adf_purpose;

/* Solves, and makes sure of the result. x starts as zeros. If b is not finite, x is NaN. */
bool adf_inverse_apply(adf_host_call *call, adf_inverse *inverse, adf_purpose purpose,
                       const double *b, double *x);

#endif
