/* A tape's inputs, seeds and adjoints, in Fortran's arrays. */
#include <adfold/detail/refusal.h>
#include <math.h>
#include <stdio.h>

#include "fortran/c/descriptors.h"

AD_API ad_status ad_fortran_inputs(ad_tape *tape, const CFI_cdesc_t *values, const CFI_cdesc_t *x);
AD_API ad_status ad_fortran_inputs_with_gradient(ad_tape *const *tape, const CFI_cdesc_t *values,
                                                 const CFI_cdesc_t *x, const CFI_cdesc_t *gradient);
AD_API ad_status ad_fortran_backward(ad_tape *tape, const CFI_cdesc_t *outputs,
                                     const CFI_cdesc_t *seeds);
AD_API ad_status ad_fortran_adjoints(ad_tape *tape, const CFI_cdesc_t *x,
                                     const CFI_cdesc_t *adjoints);

/* Checks two arrays whose elements pair up. A fault fails every sweep until the reset, so that a
 * program that ignores the status cannot take old numbers for its gradient. */
static ad_status check_pair(ad_tape *tape, const char *caller, adf_dense a, adf_dense b) {
  char cause[160];
  ad_status status = AD_ERROR_SHAPE;
  if (adf_may_be_assumed_size(a.array) || adf_may_be_assumed_size(b.array)) {
    snprintf(cause, sizeof cause, "%s: " ADF_ASSUMED_SIZE, caller);
  } else if (a.count != b.count) {
    snprintf(cause, sizeof cause, "%s: one array has %lld elements, and another %lld", caller,
             (long long)a.count, (long long)b.count);
  } else if (!a.elements || !b.elements) {
    snprintf(cause, sizeof cause, "%s: " ADF_NO_COPY, caller);
    status = AD_ERROR_MEMORY;
  } else {
    return AD_OK;
  }
  return ad_detail_break_v2(tape, status, cause);
}

static ad_status inputs_with_gradient(ad_tape *tape, adf_dense values, adf_dense x,
                                      const CFI_cdesc_t *gradient) {
  if (!ad_fortran_is_contiguous(gradient))
    return ad_detail_break_v2(tape, AD_ERROR_ARGUMENT,
                              "ad_inputs_with_gradient: the gradient must be contiguous; for a "
                              "section, use ad_inputs and ad_adjoints");
  const adf_dense own = ad_fortran_gather(gradient);
  const ad_status status = check_pair(tape, "ad_inputs_with_gradient", values, own);
  if (status != AD_OK) return status;
  return ad_inputs_with_gradient(tape, x.count, values.elements, x.elements, own.elements);
}

static ad_status make_inputs(ad_tape *tape, const CFI_cdesc_t *values, const CFI_cdesc_t *x,
                             const CFI_cdesc_t *gradient) {
  const adf_dense from = ad_fortran_gather(values), to = ad_fortran_gather(x);
  ad_status status = check_pair(tape, gradient ? "ad_inputs_with_gradient" : "ad_inputs", from, to);
  if (status == AD_OK)
    status = gradient ? inputs_with_gradient(tape, from, to, gradient)
                      : ad_inputs(tape, to.count, from.elements, to.elements);
  ad_fortran_scatter(to);
  ad_fortran_release(from);
  ad_fortran_release(to);
  return status;
}

ad_status ad_fortran_inputs(ad_tape *tape, const CFI_cdesc_t *values, const CFI_cdesc_t *x) {
  return make_inputs(tape, values, x, NULL);
}

ad_status ad_fortran_inputs_with_gradient(ad_tape *const *tape, const CFI_cdesc_t *values,
                                          const CFI_cdesc_t *x, const CFI_cdesc_t *gradient) {
  return make_inputs(*tape, values, x, gradient);
}

ad_status ad_fortran_backward(ad_tape *tape, const CFI_cdesc_t *outputs, const CFI_cdesc_t *seeds) {
  const adf_dense y = ad_fortran_gather(outputs), weights = ad_fortran_gather(seeds);
  /* A sweep that must fail still runs, to spoil the adjoints and to tell the other ranks. */
  const bool is_sound = check_pair(tape, "ad_backward_seeded", y, weights) == AD_OK;
  const ad_status status = is_sound
                               ? ad_backward_seeded(tape, y.count, y.elements, weights.elements)
                               : ad_backward(tape, ad_constant(0.0));
  ad_fortran_release(y);
  ad_fortran_release(weights);
  return status;
}

ad_status ad_fortran_adjoints(ad_tape *tape, const CFI_cdesc_t *x, const CFI_cdesc_t *adjoints) {
  const adf_dense from = ad_fortran_gather(x), to = ad_fortran_gather(adjoints);
  double *numbers = to.elements;
  ad_status status = check_pair(tape, "ad_adjoints", from, to);
  if (status == AD_OK)
    status = ad_adjoints(tape, from.count, from.elements, numbers);
  else
    for (int64_t k = 0; numbers && k < to.count; k++) numbers[k] = NAN;
  ad_fortran_scatter(to);
  ad_fortran_release(from);
  ad_fortran_release(to);
  return status;
}
