/* Copies an array into one that outlives the recording. */
#include "arrays/arrays.h"
#include "arrays/lasting.h"

ad_array ad_array_detach(ad_array array) {
  adf_visit visit = adf_enter_by_id(array.id, "ad_array_detach");
  const adf_data *old = adf_directed_data_of(&visit, array);
  adf_data *copy =
      old ? adf_data_create(visit.workspace, adf_dense(old->shape), ADF_FLOAT64) : NULL;
  if (copy) copy->values = adf_buffer_create(copy);
  if (copy && copy->values) adf_buffer_copy(copy, copy->values, &old->shape, old->values);
  return adf_leave_with_lasting(&visit, copy);
}
