/* What the dense operations share: the checks on their operands, and steps on matrices by rows. */
#ifndef ADFOLD_LAPACK_DENSE_H
#define ADFOLD_LAPACK_DENSE_H

#include <adfold/lapack.h>

#include "solvers/call/exports.h"

static inline const adf_host_exports *adf_calls(void) { return ad_detail_host_calls_v2(); }

static inline double *adf_dense_keep(adf_host_call *call, int64_t count) {
  return adf_calls()->keep(call, count, sizeof(double));
}

static inline double *adf_dense_scratch(adf_host_call *call, int64_t count) {
  return adf_calls()->scratch(call, count, sizeof(double));
}

/* The first input is `rows` by `inner`, and a second one `inner` by `columns`. An operation's state
 * starts with these. */
typedef struct adf_extents {
  int64_t rows, inner, columns;
} adf_extents;

/* What an operation reads of its first input. All that a decomposition reads must be finite. */
typedef enum adf_reading { ADF_ANY_MATRIX, ADF_SQUARE_MATRIX, ADF_LOWER_TRIANGLE } adf_reading;

/* An output's shape, in terms of the extents. */
typedef enum adf_result {
  ADF_NO_RESULT,
  ADF_NUMBER_RESULT,
  ADF_VECTOR_RESULT, /* of `rows` */
  ADF_MATRIX_RESULT  /* `rows` by `columns` */
} adf_result;

int64_t adf_dense_count_of(adf_result result, adf_extents extents);

struct adf_dense_parts;

/* Neither `value` nor the rule is called if an operand is empty: the results are then zeros. */
typedef struct adf_dense_operation {
  adf_reading reading;
  bool takes_b;
  adf_result results[ADF_HOST_OPERANDS]; /* a caller may decline the second, with a null pointer */
  size_t state_bytes;
  /* Writes the outputs' numbers, which start as zeros. `argument` is what the caller passed on. */
  void (*value)(adf_host_call *call, void *argument);
  adf_host_rule rule;
  ad_status (*slopes)(const struct adf_dense_parts *parts); /* see slopes.h; may be null */
} adf_dense_operation;

/* Runs an operation on scalars. For a square matrix and no b, all the extents are equal. */
ad_status adf_dense_on_scalars(ad_tape *tape, const char *caller,
                               const adf_dense_operation *operation, adf_extents extents,
                               const ad_real *const *inputs, ad_real *const *outputs,
                               void *argument);

/* Runs an operation on arrays. Its result goes to `number` if it is one, and else to `outputs`. */
ad_status adf_dense_on_arrays(ad_tape *tape, const char *caller,
                              const adf_dense_operation *operation, ad_array *inputs,
                              ad_array *const *outputs, ad_real *number, void *argument);

/* c += factor * a b, where c is `rows` by `columns`. `how` is two letters, which say of a and of b
 * whether it is transposed (T) or not (N). */
void adf_dense_multiply(const char *how, int64_t rows, int64_t inner, int64_t columns,
                        double factor, const double *a, const double *b, double *c);

/* Copies the lower triangle over the upper one. */
void adf_dense_mirror(int64_t n, double *matrix);

/* The adjoint of that: the lower triangle gains the upper one, which becomes zeros. */
void adf_dense_fold(int64_t n, double *matrix);

#endif
