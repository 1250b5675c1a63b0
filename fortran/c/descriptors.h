/* Fortran's arrays, of any rank and with any strides, as the consecutive elements that the library
 * takes. */
#ifndef ADFOLD_FORTRAN_DESCRIPTORS_H
#define ADFOLD_FORTRAN_DESCRIPTORS_H

#include <ISO_Fortran_binding.h>
#include <adfold/reducers.h>

/* gfortran gives an empty dimension any extent below 1. */
static inline int64_t adf_extent(const CFI_cdesc_t *array, int dimension) {
  return array->dim[dimension].extent > 0 ? array->dim[dimension].extent : 0;
}

static inline int64_t adf_size(const CFI_cdesc_t *array) {
  int64_t size = 1;
  for (int d = 0; d < array->rank; d++) size *= adf_extent(array, d);
  return size;
}

/* True for a dummy argument such as x(*). An empty section such as x(3:1) looks the same. */
static inline bool adf_may_be_assumed_size(const CFI_cdesc_t *array) {
  return array->rank > 0 && array->dim[array->rank - 1].extent == -1;
}

#define ADF_ASSUMED_SIZE                                                                        \
  "an array has no known size; give the bounds of a dummy x(*), and write an empty section as " \
  "x(1:0)"
#define ADF_NO_COPY "memory ran out for the copy of an array section"

static inline bool adf_have_one_shape(const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  bool same = a->rank == b->rank;
  for (int d = 0; same && d < a->rank; d++) same = adf_extent(a, d) == adf_extent(b, d);
  return same;
}

/* An array's elements in Fortran's order: its own memory if it is contiguous, and else a copy. */
typedef struct adf_dense {
  const CFI_cdesc_t *array;
  int64_t count;
  void *elements; /* null only if memory ran out */
  bool is_copy;
} adf_dense;

AD_API bool ad_fortran_is_contiguous(const CFI_cdesc_t *array);
AD_API adf_dense ad_fortran_gather(const CFI_cdesc_t *array);

/* Writes a copy's elements back to the array. */
AD_API void ad_fortran_scatter(adf_dense dense);
AD_API void ad_fortran_release(adf_dense dense);

/* The built-in reducers, as modules/scalar.f90 numbers them. Null for any other number. */
AD_API const ad_reducer *ad_fortran_reducer(int number);

#endif
