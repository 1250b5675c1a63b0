/* See descriptors.h. */
#include "fortran/c/descriptors.h"

#include <stdlib.h>
#include <string.h>

bool ad_fortran_is_contiguous(const CFI_cdesc_t *array) {
  int64_t step = (int64_t)array->elem_len;
  for (int d = 0; d < array->rank; d++) {
    if (array->dim[d].extent > 1 && array->dim[d].sm != step) return adf_size(array) == 0;
    step *= adf_extent(array, d);
  }
  return true;
}

static void copy_elements(adf_dense dense, bool to_array) {
  const CFI_cdesc_t *array = dense.array;
  int64_t subscripts[CFI_MAX_RANK] = {0};
  char *strided = array->base_addr, *consecutive = dense.elements;
  for (int64_t k = 0; k < dense.count; k++, consecutive += array->elem_len) {
    memcpy(to_array ? strided : consecutive, to_array ? consecutive : strided, array->elem_len);
    int d = 0;
    for (; d < array->rank && subscripts[d] == array->dim[d].extent - 1; d++) {
      strided -= subscripts[d] * array->dim[d].sm;
      subscripts[d] = 0;
    }
    if (d == array->rank) return;
    subscripts[d]++;
    strided += array->dim[d].sm;
  }
}

adf_dense ad_fortran_gather(const CFI_cdesc_t *array) {
  static ad_real nothing;
  adf_dense dense = {array, adf_size(array), array->base_addr, !ad_fortran_is_contiguous(array)};
  if (dense.count == 0) dense.elements = &nothing;
  if (dense.count == 0 || !dense.is_copy) return dense;
  dense.elements = malloc((size_t)dense.count * array->elem_len);
  if (dense.elements) copy_elements(dense, false);
  return dense;
}

void ad_fortran_scatter(adf_dense dense) {
  if (dense.is_copy && dense.elements) copy_elements(dense, true);
}

void ad_fortran_release(adf_dense dense) {
  if (dense.is_copy) free(dense.elements);
}

const ad_reducer *ad_fortran_reducer(int number) {
  static const ad_reducer *const reducers[] = {NULL,   AD_SUM,       AD_PROD, AD_MAX,
                                               AD_MIN, AD_LOGSUMEXP, AD_NORM2};
  return (size_t)number < sizeof reducers / sizeof(const ad_reducer *) ? reducers[number] : NULL;
}
