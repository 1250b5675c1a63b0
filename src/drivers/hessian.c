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
  if (status == AD_OK) status = adf_failure_to_record(call->tape);
  if (status == AD_OK) status = ad_backward_seeded(call->tape, call->m, call->y, weights);
  if (status == AD_OK) status = ad_adjoints(call->tape, call->n, call->x, gradient);
  if (status == AD_OK) adf_driver_call_clear(call);
  return status;
}

/* The slope of a result is its gradient times the direction. The direction is made of inputs, so
 * the one sweep gives the gradient as well. Even the inputs that stay put have slopes, by which
 * their kinks are seen, unless `spares_resting` is set. */
static ad_status record_and_sweep(adf_driver_call *call, const double *x, const double *weights,
                                  const double *direction, bool spares_resting, double *gradient,
                                  double *product) {
  ad_tape *tape = call->tape;
  const int64_t n = call->n;
  ad_status status = adf_directed_inputs(tape, n, x, direction, call->x, NULL);
  if (status != AD_OK) return status;
  tape->directed.is_drivers = true;
  const uint64_t first_id = n > 0 ? adf_split(tape, call->x[0]).base.id : 0;
  for (int64_t k = 0; k < n && spares_resting; k++)
    if (direction[k] == 0) call->x[k] = adf_split(tape, call->x[k]).base;
  status = adf_driver_call_run(call, first_id);
  if (status == AD_OK) status = adf_failure_to_record(tape);
  for (int64_t k = 0; k < call->m && status == AD_OK; k++) {
    /* A team tells a replicated result by its number, and slopes may be equal by chance. */
    const ad_real slope = adf_split(tape, call->y[k]).slope;
    call->y[k] = (ad_real){call->y[k].value, slope.scale, slope.id};
  }
  if (status == AD_OK) status = ad_backward_seeded(tape, call->m, call->y, weights);
  if (status != AD_OK) return status;
  const double *adjoints = n > 0 ? adf_kept_adjoint(tape, adf_index_of(tape, first_id)) : NULL;
  for (int64_t k = 0; k < n && product; k++) {
    product[k] = adjoints[2 * k];
    if (gradient) gradient[k] = adjoints[2 * k + 1];
  }
  adf_driver_call_clear(call);
  return AD_OK;
}

/* What has no second derivatives does no harm if only the inputs that stay put reach it. */
static ad_status sweep_from_slopes(adf_driver_call *call, const double *x, const double *weights,
                                   const double *direction, double *gradient, double *product) {
  const ad_status status = record_and_sweep(call, x, weights, direction, false, gradient, product);
  bool has_resting = false;
  for (int64_t k = 0; k < call->n && status == AD_ERROR_UNSUPPORTED; k++)
    has_resting |= direction[k] == 0;
  if (!has_resting || gradient || call->tape->team) return status;
  adf_driver_call_clear(call);
  return record_and_sweep(call, x, weights, direction, true, NULL, product);
}

static bool has_nan(int64_t count, const double *numbers) {
  for (int64_t k = 0; numbers && k < count; k++)
    if (isnan(numbers[k])) return true;
  return false;
}

static uint64_t rank_of(const ad_tape *tape) { return tape->team ? (uint64_t)tape->team->rank : 0; }

/* Turns the direction by an angle of about `angle`, towards a fixed random one. */
static void turn_direction(const adf_driver_call *call, const double *direction, double angle,
                           double *turned) {
  double size = 0;
  for (int64_t k = 0; k < call->n; k++)
    size = isfinite(direction[k]) ? fmax(size, fabs(direction[k])) : size;
  for (int64_t k = 0; k < call->n; k++) {
    const double random = 1 + (double)(adf_random(rank_of(call->tape), k) >> 11) * 0x1p-53;
    turned[k] = direction[k] + (direction[k] != 0 ? direction[k] : size) * random * angle;
  }
}

/* No direction leaves a kink between a value and its own copy, and a kernel cannot tell a copy by
 * its id. So this takes the product with two different partials in place of each kink's NaN. Where
 * the two agree, no side's curvature matters, and the entry replaces a NaN in `product`. */
static ad_status settle_doubts(adf_driver_call *call, const double *x, const double *weights,
                               const double *direction, double *product) {
  ad_tape *tape = call->tape;
  const int64_t n = call->n;
  double *plain = adf_take(&tape->pool, (size_t)n, 2 * sizeof *plain);
  if (!plain) return adf_note(tape, AD_ERROR_MEMORY);
  double *shaken = plain + n;
  tape->doubt = ADF_DOUBT_ZERO;
  ad_status status = sweep_from_slopes(call, x, weights, direction, NULL, plain);
  tape->doubt = ADF_DOUBT_RANDOM;
  tape->doubt_seed = adf_random(rank_of(tape), -1);
  if (status == AD_OK) status = sweep_from_slopes(call, x, weights, direction, NULL, shaken);
  tape->doubt = ADF_DOUBT_NAN;
  for (int64_t k = 0; k < n && status == AD_OK; k++)
    if (isnan(product[k]) && isfinite(plain[k]) &&
        islessequal(fabs(shaken[k] - plain[k]), 0x1p-42 * fabs(plain[k])))
      product[k] = plain[k];
  adf_give(&tape->pool, plain);
  return status;
}

/* A direction that runs along a kink leaves NaNs in the product (see math/second/slopes.c). This
 * turns it off the kink by two small angles. On one side of a kink the product is linear in the
 * angle, so those two give it at the angle 0. Whatever that makes finite is kept. */
static ad_status retry_off_kinks(adf_driver_call *call, const double *x, const double *weights,
                                 const double *direction, double *product) {
  const double angle = 0x1p-36;
  const int64_t n = call->n;
  double *turned = adf_take(&call->tape->pool, (size_t)n, 3 * sizeof *turned);
  if (!turned) return adf_note(call->tape, AD_ERROR_MEMORY);
  double *near = turned + n, *far = near + n;
  turn_direction(call, direction, angle, turned);
  ad_status status = sweep_from_slopes(call, x, weights, turned, NULL, near);
  /* Turning may have moved an input that has no second derivatives. The NaNs then stay. */
  const bool is_refused = status == AD_ERROR_UNSUPPORTED && !call->tape->team;
  adf_votes sound = {{status != AD_OK || !has_nan(n, near)}};
  if (status == AD_OK) status = adf_agree(call->tape, ADF_AFTER_DRIVER, status, &sound);
  if (status == AD_OK && !sound.least[0]) status = settle_doubts(call, x, weights, turned, near);
  turn_direction(call, direction, 2 * angle, turned);
  call->tape->doubt = ADF_DOUBT_ZERO;
  if (status == AD_OK) status = sweep_from_slopes(call, x, weights, turned, NULL, far);
  call->tape->doubt = ADF_DOUBT_NAN;
  for (int64_t k = 0; k < n && product && status == AD_OK; k++)
    if (isfinite(near[k]) && isfinite(far[k])) product[k] = near[k] - (far[k] - near[k]);
  adf_give(&call->tape->pool, turned);
  if (is_refused) adf_driver_call_clear(call);
  return is_refused ? AD_OK : status;
}

ad_status adf_hessian_product(adf_driver_call *call, const double *x, const double *weights,
                              const double *direction, double *gradient, double *product) {
  call->tape->doubt = ADF_DOUBT_NAN; /* a private tape starts with its parent's */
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
