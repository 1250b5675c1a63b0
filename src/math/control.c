/* Stops a derivative, or gives it to another number. */
#include <adfold/control.h>
#include <adfold/operations.h>
#include <inttypes.h>

#include "tape/origins/origins.h"

ad_real(ad_stop_derivative)(ad_real x) {
  if (ad_detail_is_node(x.id)) return ad_detail_linearized(x, ad_constant(0.0), ad_constant(0.0));
  ad_tape *traced = adf_is_traced(x.id) ? adf_tape_of(x.id) : NULL;
  if (traced && traced->trace)
    adf_trace_set(traced, ad_constant(x.value), adf_trace_value(traced, x), NULL);
  return adf_is_error(x.id) ? x : ad_constant(x.value);
}

ad_real(ad_replace_value)(ad_real x, ad_real value) {
  return ad_detail_linearized(ad_stop_derivative(value), ad_constant(1.0), x);
}

ad_status ad_detach(int64_t count, ad_real *x) {
  if (count < 0 || (count > 0 && !x)) return AD_ERROR_ARGUMENT;
  ad_status first = AD_OK;
  for (int64_t k = 0; k < count; k++) {
    if (ad_detail_is_node(x[k].id))
      x[k] = adf_error_value(NAN, adf_fail(adf_tape_of(x[k].id), AD_ERROR_NODE,
                                           "ad_detach: value %" PRId64
                                           " depends on a kernel's index; bind the index with "
                                           "ad_map, and use ad_array_detach",
                                           k));
    x[k] = ad_stop_derivative(x[k]);
    if (first == AD_OK) first = adf_error_status(x[k].id);
  }
  return first;
}
