/* What the rest of the library needs to know of the intrinsics at run time. */
#ifndef ADFOLD_MATH_OPERATIONS_H
#define ADFOLD_MATH_OPERATIONS_H

#include <adfold/operations.h>
#include <adfold/primitive.h>

/* Those of three operands that an intrinsic takes. */
#define ADF_FIRST_1(a, b, c) a
#define ADF_FIRST_2(a, b, c) a, b
#define ADF_FIRST_3(a, b, c) a, b, c

typedef struct adf_operation {
  const char *name;
  const char *source; /* the value, as C in x, y and w */
  double (*value)(double x, double y, double w);
  /* The operation on ad_real. Null for a helper, except that `choose` is ad_select. */
  ad_real (*apply)(const ad_real *operands);
  int operands;
  /* A bit for each operand whose derivative can reach the result. */
  unsigned differentiable;
  bool picks; /* its value is one of its two operands */
} adf_operation;

extern const adf_operation adf_operations[] __attribute__((visibility("hidden")));

static inline const adf_operation *adf_operation_at(int number) { return &adf_operations[number]; }

/* True for an intrinsic that takes a polynomial or an iteration, and not a few instructions. */
bool adf_is_transcendental(int number);

#endif
