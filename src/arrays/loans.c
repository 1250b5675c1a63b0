/* See loans.h. */
#include "arrays/loans.h"

#include <inttypes.h>

void adf_loan_begin(adf_data *data, const double *values) {
  adf_workspace *workspace = data->workspace;
  data->lent = values;
  if (data->size == 0) return;
  uintptr_t begin = (uintptr_t)values, end = begin + sizeof *values;
  for (int d = 0; d < data->user_shape.rank; d++) {
    int64_t reach = (data->user_shape.extents[d] - 1) * data->user_shape.strides[d];
    *(reach < 0 ? &begin : &end) += (uintptr_t)reach * sizeof *values;
  }
  data->loan = (adf_loan){begin, end, workspace->sweeps, workspace->loans, &workspace->loans};
  if (workspace->loans) workspace->loans->loan.link = &data->loan.next;
  workspace->loans = data;
}

void adf_loan_end(adf_data *data) {
  if (!data->loan.link) return;
  *data->loan.link = data->loan.next;
  if (data->loan.next) data->loan.next->loan.link = data->loan.link;
  data->loan.link = NULL;
}

/* A destination may lie in a gap of a strided array. */
static bool overlaps(const adf_data *data, uintptr_t begin, uintptr_t end) {
  if (end <= data->loan.begin || data->loan.end <= begin) return false;
  if (adf_is_dense(&data->user_shape)) return true;
  for (int64_t k = 0; k < data->size; k++) {
    uintptr_t element = (uintptr_t)(data->lent + adf_user_offset(data, k));
    if (element < end && begin < element + sizeof(double)) return true;
  }
  return false;
}

bool adf_check_destination(adf_workspace *workspace, const void *destination, size_t bytes) {
  uintptr_t begin = (uintptr_t)destination;
  for (const adf_data *data = workspace->loans; data && bytes > 0; data = data->loan.next)
    if (data->loan.sweeps == workspace->sweeps && overlaps(data, begin, begin + bytes))
      return adf_refuse(workspace, AD_ERROR_CHANGED,
                        "the destination overlaps a borrowed array of %" PRId64
                        " elements, which kernels or the next sweep may still read; write "
                        "elsewhere, make that array with ad_array_input, or, if nothing taped has "
                        "read it, release it first",
                        data->size);
  return true;
}
