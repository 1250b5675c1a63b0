/* Kernels' arrays from Fortran's. The dimensions are reversed, so that Fortran's first is the
 * library's last, and both run fastest. */
#include <adfold/detail/handles.h>
#include <adfold/detail/refusal.h>
#include <stdio.h>
#include <stdlib.h>

#include "fortran/c/descriptors.h"

/* `gradient` and `tangents` may be null. */
AD_API ad_array ad_fortran_array_input(ad_tape *tape, const CFI_cdesc_t *values,
                                       const CFI_cdesc_t *gradient, bool borrows);
AD_API ad_array ad_fortran_array_copy(ad_tape *tape, const char *caller, const CFI_cdesc_t *values,
                                      const CFI_cdesc_t *tangents);
AD_API ad_status ad_fortran_array_out(ad_array array, const char *caller, bool wants_tangents,
                                      const CFI_cdesc_t *destination);

static ad_array refuse(ad_tape *tape, ad_status status, const char *caller, const char *cause) {
  char text[200];
  snprintf(text, sizeof text, "%s: %s", caller, cause);
  return ad_detail_refuse_array_v2(tape, status, text);
}

/* The library refuses a rank above its own. */
static ad_shape dense_shape(const CFI_cdesc_t *array) {
  ad_shape shape = {.rank = array->rank};
  for (int d = 0; d < array->rank && d < AD_MAX_RANK; d++)
    shape.extents[d] = adf_extent(array, array->rank - 1 - d);
  return shape;
}

static ad_shape strided_shape(const CFI_cdesc_t *array) {
  ad_shape shape = dense_shape(array);
  for (int d = 0; d < array->rank && d < AD_MAX_RANK && !ad_fortran_is_contiguous(array); d++)
    shape.strides[d] = array->dim[array->rank - 1 - d].sm / (int64_t)array->elem_len;
  return shape;
}

/* An array with no error if the two agree. `other` may be null. */
static ad_array check_shapes(ad_tape *tape, const char *caller, const CFI_cdesc_t *values,
                             const CFI_cdesc_t *other) {
  if (adf_may_be_assumed_size(values))
    return refuse(tape, AD_ERROR_SHAPE, caller, ADF_ASSUMED_SIZE);
  if (other && !adf_have_one_shape(values, other))
    return refuse(tape, AD_ERROR_SHAPE, caller, "the two arrays differ in shape");
  return (ad_array){0};
}

static bool have_one_layout(const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  for (int d = 0; d < a->rank; d++)
    if (a->dim[d].extent > 1 && a->dim[d].sm != b->dim[d].sm) return adf_size(a) == 0;
  return true;
}

/* The library takes one layout for the values and their gradient, so here the values are first
 * copied into the gradient's. */
static ad_array input_in_layout_of(ad_tape *tape, const char *caller, const CFI_cdesc_t *values,
                                   const CFI_cdesc_t *gradient) {
  CFI_CDESC_T(CFI_MAX_RANK) storage;
  CFI_cdesc_t *staged = (CFI_cdesc_t *)&storage;
  *staged = *gradient;
  int64_t below = 0, above = sizeof(double);
  for (int d = 0; d < gradient->rank; d++) {
    staged->dim[d] = gradient->dim[d];
    const int64_t reach = (gradient->dim[d].extent - 1) * gradient->dim[d].sm;
    *(reach < 0 ? &below : &above) += llabs(reach);
  }
  char *memory = malloc((size_t)(below + above));
  const adf_dense dense = ad_fortran_gather(values);
  ad_array array;
  if (memory && dense.elements) {
    staged->base_addr = memory + below;
    ad_fortran_scatter((adf_dense){staged, dense.count, dense.elements, true});
    array = ad_array_input(tape, strided_shape(gradient), staged->base_addr, gradient->base_addr);
  } else {
    array = refuse(tape, AD_ERROR_MEMORY, caller, ADF_NO_COPY);
  }
  ad_fortran_release(dense);
  free(memory);
  return array;
}

ad_array ad_fortran_array_input(ad_tape *tape, const CFI_cdesc_t *values,
                                const CFI_cdesc_t *gradient, bool borrows) {
  const char *caller = borrows ? "ad_array_borrow" : "ad_array_input";
  const ad_array fault = check_shapes(tape, caller, values, gradient);
  if (fault.id) return fault;
  if (gradient && !have_one_layout(values, gradient))
    return input_in_layout_of(tape, caller, values, gradient);
  return (borrows ? ad_array_borrow : ad_array_input)(
      tape, strided_shape(values), values->base_addr, gradient ? gradient->base_addr : NULL);
}

/* The type of the values says which kind of array they make. */
static ad_array copy_of(ad_tape *tape, adf_dense values, const double *tangents) {
  const ad_shape shape = dense_shape(values.array);
  if (values.array->type == CFI_type_int32_t) return ad_array_int32(tape, shape, values.elements);
  if (values.array->type == CFI_type_int64_t) return ad_array_int64(tape, shape, values.elements);
  if (values.array->type == CFI_type_struct) return ad_array_pack(tape, shape, values.elements);
  return ad_array_dual(tape, shape, values.elements, tangents);
}

ad_array ad_fortran_array_copy(ad_tape *tape, const char *caller, const CFI_cdesc_t *values,
                               const CFI_cdesc_t *tangents) {
  const ad_array fault = check_shapes(tape, caller, values, tangents);
  if (fault.id) return fault;
  const adf_dense first = ad_fortran_gather(values);
  const adf_dense second = tangents ? ad_fortran_gather(tangents) : (adf_dense){0};
  const ad_array array = first.elements && (!tangents || second.elements)
                             ? copy_of(tape, first, second.elements)
                             : refuse(tape, AD_ERROR_MEMORY, caller, ADF_NO_COPY);
  ad_fortran_release(first);
  ad_fortran_release(second);
  return array;
}

static bool has_shape(ad_array array, const CFI_cdesc_t *destination) {
  const ad_shape own = ad_array_shape(array), wanted = dense_shape(destination);
  bool same = own.rank == wanted.rank;
  for (int d = 0; same && d < own.rank; d++) same = own.extents[d] == wanted.extents[d];
  return same;
}

ad_status ad_fortran_array_out(ad_array array, const char *caller, bool wants_tangents,
                               const CFI_cdesc_t *destination) {
  ad_tape *tape = ad_detail_tape_of_v2(array);
  if (ad_array_status(array) != AD_OK) return ad_array_status(array);
  if (!has_shape(array, destination))
    return ad_array_status(refuse(tape, AD_ERROR_SHAPE, caller, "the two arrays differ in shape"));
  const adf_dense dense = ad_fortran_gather(destination);
  if (!dense.elements) return ad_array_status(refuse(tape, AD_ERROR_MEMORY, caller, ADF_NO_COPY));
  const ad_status status =
      destination->type == CFI_type_struct
          ? ad_array_unpack(array, dense.elements)
          : (wants_tangents ? ad_array_tangents : ad_array_values)(array, dense.elements);
  ad_fortran_scatter(dense);
  ad_fortran_release(dense);
  return status;
}
