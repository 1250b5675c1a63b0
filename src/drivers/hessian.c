/* Hessians and their products, by a sweep from the slope of the result. See tape/directed.h. */
#include <inttypes.h>
#include <math.h>

#include "drivers/products.h"
#include "tape/base/mix.h"
#include "tape/team.h"

ad_status adf_weighted_gradient(adf_driver_call *call, const double *x, const double *weights,
                                double *gradient) {
  ad_status status = ad_inputs(call->tape, call->n, x, call->x);
  if (status == AD_OK) status = adf_driver_call_run(call, call->n > 0 ? call->x[0].id : 0);
  if (status == AD_OK) status = ad_backward_seeded(call->tape, call->m, call->y, weights);
  if (status == AD_OK) status = ad_adjoints(call->tape, call->n, call->x, gradient);
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

/* The slope of a result is its gradient times the direction. So if the direction is made of inputs,
 * the one sweep gives the gradient as well. If not, the inputs that stay put need no slopes. */
static ad_status direct_inputs(adf_driver_call *call, const double *direction, const ad_real *bases,
                               ad_real *slopes) {
  ad_tape *tape = call->tape;
  const ad_status status = slopes ? ad_inputs(tape, call->n, direction, slopes) : AD_OK;
  adf_direct_tape(tape);
  tape->directed.is_drivers = true;
  for (int64_t k = 0; k < call->n; k++) {
    const adf_pair parts = {bases[k], slopes ? slopes[k] : ad_constant(direction[k]), true};
    call->x[k] = slopes || direction[k] != 0 ? adf_join(tape, &parts) : bases[k];
  }
  return status;
}

static ad_status sweep_from_slopes(adf_driver_call *call, const double *x, const double *weights,
                                   const double *direction, double *gradient, double *product) {
  ad_tape *tape = call->tape;
  const int64_t n = call->n;
  ad_real *bases = adf_take(&tape->pool, (size_t)n, (gradient ? 2 : 1) * sizeof *bases);
  if (!bases) return adf_note(tape, AD_ERROR_MEMORY);
  ad_status status = ad_inputs(tape, n, x, bases);
  if (status == AD_OK) status = direct_inputs(call, direction, bases, gradient ? bases + n : NULL);
  if (status == AD_OK) status = adf_driver_call_run(call, n > 0 ? bases->id : 0);
  for (int64_t k = 0; k < call->m && status == AD_OK; k++) {
    /* A team tells a replicated result by its number, and slopes may be equal by chance. */
    const ad_real slope = adf_split(tape, call->y[k]).slope;
    call->y[k] = (ad_real){call->y[k].value, slope.scale, slope.id};
  }
  if (status == AD_OK) status = ad_backward_seeded(tape, call->m, call->y, weights);
  if (status == AD_OK) status = ad_adjoints(tape, n, bases, product);
  if (status == AD_OK && gradient) status = ad_adjoints(tape, n, bases + n, gradient);
  adf_give(&tape->pool, bases);
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

static bool has_nan(int64_t count, const double *numbers) {
  for (int64_t k = 0; numbers && k < count; k++)
    if (isnan(numbers[k])) return true;
  return false;
}

/* A direction that runs along a kink leaves NaNs in the product (see math/second/slopes.c). This
 * turns it off the kink by a negligible angle, and keeps whatever that makes finite. */
static ad_status retry_off_kinks(adf_driver_call *call, const double *x, const double *weights,
                                 const double *direction, double *product) {
  const int64_t n = call->n;
  double *turned = adf_take(&call->tape->pool, (size_t)n, 2 * sizeof *turned), size = 0;
  if (!turned) return adf_note(call->tape, AD_ERROR_MEMORY);
  for (int64_t k = 0; k < n; k++) size = fmax(size, fabs(direction[k]));
  const uint64_t rank = call->tape->team ? (uint64_t)call->tape->team->rank : 0;
  for (int64_t k = 0; k < n; k++) {
    const double random = (double)(adf_random(rank, k) >> 11) * 0x1p-53;
    turned[k] =
        direction[k] != 0 ? direction[k] * (1 + random * 0x1p-42) : size * (1 + random) * 0x1p-200;
  }
  const double *again = turned + n;
  const ad_status status = sweep_from_slopes(call, x, weights, turned, NULL, turned + n);
  for (int64_t k = 0; k < n && product && status == AD_OK; k++)
    if (isfinite(again[k])) product[k] = fabs(again[k]) < size * 0x1p-150 ? 0 : again[k];
  adf_give(&call->tape->pool, turned);
  return status;
}

ad_status adf_hessian_product(adf_driver_call *call, const double *x, const double *weights,
                              const double *direction, double *gradient, double *product) {
  ad_status status = sweep_from_slopes(call, x, weights, direction, gradient, product);
  if (status != AD_OK) return status;
  adf_votes sound = {{!has_nan(call->n, product), !has_nan(call->n, gradient)}};
  status = adf_agree(call->tape, ADF_AFTER_DRIVER, status, &sound);
  if (status == AD_OK && !sound.least[0])
    status = retry_off_kinks(call, x, weights, direction, product);
  if (status != AD_OK || sound.least[1]) return status;

  /* In a team, a process that wants no gradient may have to help the others to theirs. */
  double *numbers = gradient ? gradient : adf_take(&call->tape->pool, (size_t)call->n, sizeof *x);
  status = numbers ? adf_weighted_gradient(call, x, weights, numbers)
                   : adf_note(call->tape, AD_ERROR_MEMORY);
  if (!gradient) adf_give(&call->tape->pool, numbers);
  return status;
}

static const double unit_weight = 1;

static adf_driver_call call_for(const char *caller, ad_tape *tape, adf_scalar_function *scalar,
                                int64_t n, double *value) {
  return (adf_driver_call){.caller = caller,
                           .given = tape,
                           .f = scalar->f ? adf_call_scalar : NULL,
                           .n = n,
                           .m = 1,
                           .values = value,
                           .data = scalar};
}

static ad_status end(adf_driver_call *call, ad_status status, double *gradient, int64_t count,
                     double *second) {
  status = adf_driver_call_end(call, status, count, second);
  for (int64_t k = 0; k < call->n && gradient && status != AD_OK; k++) gradient[k] = NAN;
  return status;
}

/* The outputs may overwrite the point or the direction, which a second pass would need. */
static double *copy_of(adf_driver_call *call, const double *x, const double *direction) {
  double *copy = adf_take(&call->tape->pool, (size_t)call->n, 2 * sizeof *copy);
  for (int64_t k = 0; k < call->n && copy; k++) {
    copy[k] = x[k];
    copy[call->n + k] = direction ? direction[k] : 0;
  }
  return copy;
}

ad_status ad_hessian_vector(ad_tape *tape, ad_function f, int64_t n, const double *x,
                            const double *direction, double *value, double *gradient,
                            double *product, void *data) {
  adf_scalar_function scalar = {f, data};
  adf_driver_call call = call_for(__func__, tape, &scalar, n, value);
  ad_status status = adf_driver_call_begin(&call, x, (direction && product) || n == 0);
  double *copy = status == AD_OK ? copy_of(&call, x, direction) : NULL;
  if (status == AD_OK)
    status = copy ? adf_hessian_product(&call, copy, &unit_weight, copy + n, gradient, product)
                  : adf_note(call.tape, AD_ERROR_MEMORY);
  if (copy) adf_give(&call.tape->pool, copy);
  return end(&call, status, gradient, n, product);
}

static ad_status by_unit_vectors(adf_driver_call *call, double *x, double *gradient,
                                 double *hessian) {
  const int64_t n = call->n;
  adf_votes counts = {{n, -n, !gradient}};
  ad_status status = adf_agree(call->tape, ADF_AFTER_DRIVER, AD_OK, &counts);
  if (status == AD_OK && counts.least[0] != -counts.least[1])
    return adf_fail(call->tape, AD_ERROR_MPI,
                    "ad_hessian: the ranks have from %" PRId64 " to %" PRId64
                    " inputs; give all the same parameters, or use ad_hessian_vector",
                    counts.least[0], -counts.least[1]);
  double *unit = x + n;
  for (int64_t k = 0; k < n && status == AD_OK; k++) {
    unit[k] = 1;
    status = adf_hessian_product(call, x, &unit_weight, unit, NULL, hessian + k * n);
    unit[k] = 0;
  }
  if (status != AD_OK || (counts.least[2] && n > 0)) return status;
  return adf_weighted_gradient(call, x, &unit_weight, gradient ? gradient : unit);
}

ad_status ad_hessian(ad_tape *tape, ad_function f, int64_t n, const double *x, double *value,
                     double *gradient, double *hessian, void *data) {
  int64_t count = 0;
  if (n > 0 && __builtin_mul_overflow(n, n, &count))
    return adf_show(tape, adf_fail(tape, AD_ERROR_OVERFLOW,
                                   "ad_hessian: %" PRId64
                                   " squared does not fit 64 bits; take products with it instead",
                                   n));
  adf_scalar_function scalar = {f, data};
  adf_driver_call call = call_for(__func__, tape, &scalar, n, value);
  ad_status status = adf_driver_call_begin(&call, x, hessian || count == 0);
  double *copy = status == AD_OK ? copy_of(&call, x, NULL) : NULL;
  if (status == AD_OK)
    status = copy ? by_unit_vectors(&call, copy, gradient, hessian)
                  : adf_note(call.tape, AD_ERROR_MEMORY);
  if (copy) adf_give(&call.tape->pool, copy);
  return end(&call, status, gradient, count, hessian);
}
