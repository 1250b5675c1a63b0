/* The operations as a user's compiler sees them, under several sets of flags. */
#ifndef ADFOLD_TESTS_MATH_FLAGS_VARIANT_H
#define ADFOLD_TESTS_MATH_FLAGS_VARIANT_H

#include <adfold/adfold.h>

typedef struct compiled {
  const char *name; /* null at the end of a list */
  int operands;
  double (*plain)(const double *x);
  ad_real (*apply)(const ad_real *x);
} compiled;

#ifdef __cplusplus
extern "C" {
#endif
extern const compiled variant_o2[], variant_o3[], variant_fast_math[];
#ifdef __cplusplus
}
#endif

#endif
