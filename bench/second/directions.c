/* Turns the workloads' gradients into products with their Hessians, as a user would in a code that
 * owns its tape: the inputs get a direction, and the sweep starts from the result's slope. */
#include "second.h"

/* The linker fixes these names. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(ad_inputs);
WRAPPED(ad_inputs_with_gradient);
WRAPPED(ad_array_borrow);
WRAPPED(ad_backward);
WRAPPED(ad_adjoints);

static const problem *directed;
static const double *direction, *direction_on_host;

void direct_workloads(const problem *p, const double *along, const double *on_host) {
  directed = p;
  direction = along;
  direction_on_host = on_host;
}

/* A kernel's scalars are copies of its last inputs. */
ad_status __wrap_ad_inputs(ad_tape *tape, int64_t count, const double *values, ad_real *x) {
  if (!direction) return __real_ad_inputs(tape, count, values, x);
  return ad_directed_inputs(tape, count, values, direction_on_host + directed->inputs - count, x,
                            NULL);
}

ad_status __wrap_ad_inputs_with_gradient(ad_tape *tape, int64_t count, const double *values,
                                         ad_real *x, double *gradient) {
  if (!direction) return __real_ad_inputs_with_gradient(tape, count, values, x, gradient);
  return ad_directed_inputs(tape, count, values, direction + (values - directed->x), x, gradient);
}

ad_array __wrap_ad_array_borrow(ad_tape *tape, ad_shape shape, const double *values,
                                double *gradient) {
  const ad_array array = __real_ad_array_borrow(tape, shape, values, gradient);
  if (direction && gradient)
    ad_array_direct(array,
                    __real_ad_array_borrow(tape, shape, direction + (values - directed->x), NULL));
  return array;
}

ad_status __wrap_ad_backward(ad_tape *tape, ad_real output) {
  return __real_ad_backward(tape, direction ? ad_slope(output) : output);
}

ad_status __wrap_ad_adjoints(ad_tape *tape, int64_t count, const ad_real *x, double *adjoints) {
  ad_status status = AD_OK;
  for (int64_t k = 0; k < count && status == AD_OK; k++) {
    const ad_real input = ad_undirected(x[k]);
    status = __real_ad_adjoints(tape, 1, &input, &adjoints[k]);
  }
  return status;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
