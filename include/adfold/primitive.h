/* New primitives: functions that adfold does not have, given with their partials. */
#ifndef ADFOLD_PRIMITIVE_H
#define ADFOLD_PRIMITIVE_H

#include <adfold/limits.h>
#include <adfold/real.h>
#include <stddef.h>

/* A function that is given as plain C. Set `size` to sizeof(ad_primitive). Kernels call it from
 * several threads, and in both arms of an ad_select. The cuda executor refuses it by name. */
typedef struct ad_primitive {
  size_t size;
  const char *name;  /* for messages */
  int operand_count; /* 1 to AD_MAX_OPERANDS */
  double (*value)(const double *x, void *data);
  /* Writes the partial by each operand, given the value. */
  void (*partials)(const double *x, double value, double *partials, void *data);
  void *data;
  /* For second derivatives: writes the partial by operands i and j to second[i * operand_count +
   * j], for every i and j. If it is null, they are refused by name. */
  void (*second_partials)(const double *x, double value, double *second, void *data);
} ad_primitive;

/* Applies a primitive to its operands, in any mode. A kernel copies the struct, but needs `name`
 * and `data` until the tape's reset. Its adjoint calls the primitive again, and if that gives other
 * results the sweep fails with AD_ERROR_CHANGED. A bad primitive gives NaN that carries an error.
 */
AD_API ad_real ad_primitive_call(const ad_primitive *primitive, const ad_real *operands);

#endif
