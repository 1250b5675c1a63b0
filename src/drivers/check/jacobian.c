/* The check of a Jacobian, by way of the gradient of a weighted sum of the results. */
#include <adfold/check.h>
#include <adfold/operations.h>
#include <adfold/reducers.h>
#include <math.h>
#include <stdlib.h>

#include "tape/base/format.h"
#include "tape/base/mix.h"
#include "tape/base/threads.h"
#include "tape/team.h"

typedef struct {
  ad_vector_function f;
  void *data;
  int64_t m;
  ad_real *y;
  double *weights, *slopes; /* by result */
  double *direction, *gradient;
} weighted;

static ad_real weighted_sum(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  const weighted *w = data;
  for (int64_t k = 0; k < w->m; k++) w->y[k] = adf_error_value(NAN, AD_ERROR_CALLBACK);
  w->f(tape, n, x, w->m, w->y, w->data);
  for (int64_t k = 0; k < w->m; k++) w->y[k] = ad_mul(w->weights[k], w->y[k]);
  return ad_reduce(AD_SUM, w->m, w->y);
}

/* Between 1 and 2 in size, of either sign. */
static double random_factor(uint64_t seed, int64_t k) {
  const uint64_t bits = adf_random(seed, k);
  return (bits & 1 ? -1 : 1) * (1 + (double)(bits >> 12) * 0x1p-52);
}

/* A result's size is that of its value and of its slope along the direction. Returns the status of
 * forward mode. */
static ad_status choose_weights(ad_tape *tape, const weighted *w, int64_t n, const double *x,
                                uint64_t seed) {
  for (int64_t k = 0; k < n; k++)
    w->direction[k] = random_factor(seed, k) * (isnormal(x[k]) ? fabs(x[k]) : 1);
  const ad_status status =
      ad_jacobian_vector(tape, w->f, n, x, w->m, w->direction, w->weights, w->slopes, w->data);
  for (int64_t k = 0; k < w->m; k++) {
    const double size = fabs(w->weights[k]) + (isfinite(w->slopes[k]) ? fabs(w->slopes[k]) : 0);
    w->weights[k] = random_factor(~seed, k) / (isnormal(size) ? size : 1);
  }
  return status;
}

/* Both modes give the slope of the weighted sum along the direction. */
static ad_status compare_modes(ad_tape *tape, weighted *w, int64_t n, const double *x,
                               double tolerance, ad_gradient_report *report) {
  ad_status status = ad_gradient(tape, weighted_sum, n, x, NULL, w->gradient, w);
  double sums[3] = {0}; /* forward, reverse, and the sizes of their terms */
  for (int64_t k = 0; k < w->m + n; k++) {
    const bool is_reverse = k >= w->m;
    const double term =
        is_reverse ? w->gradient[k - w->m] * w->direction[k - w->m] : w->weights[k] * w->slopes[k];
    sums[is_reverse] += term;
    sums[2] += fabs(term);
  }
  if (tape->team) status = tape->team->sum(tape->team, tape, status, 3, sums);
  if (status != AD_OK || !(fabs(sums[0] - sums[1]) > tolerance * sums[2])) return status;
  *report = (ad_gradient_report){.verdict = AD_CHECK_FAILED,
                                 .index = -1,
                                 .derivative = sums[0],
                                 .difference = sums[1],
                                 .error = tolerance * sums[2],
                                 .evaluations = report->evaluations + 1};
  adf_format(report->message, sizeof report->message,
             "failed: along a random direction, forward mode gives %.10g, but reverse mode and the "
             "differences give %.10g",
             sums[0], sums[1]);
  return adf_show(tape, adf_fail(tape, AD_ERROR_CHECK, "%s", report->message));
}

ad_status ad_check_jacobian(ad_tape *tape, ad_vector_function f, int64_t n, const double *x,
                            int64_t m, const ad_check_options *options, ad_gradient_report *report,
                            void *data) {
  ad_gradient_report unwanted;
  if (!report) report = &unwanted;
  ad_check_options chosen = {0};
  if (!tape || !f || n < 0 || m < 0 || (n > 0 && !x) ||
      (options && !adf_copy_sized(&chosen, sizeof chosen, options, sizeof options->size)))
    return ad_check_gradient(tape, NULL, n, x, options, report, NULL);
  weighted w = {.f = f, .data = data, .m = m};
  w.y = calloc((size_t)m + 1, sizeof *w.y + 2 * sizeof(double));
  w.direction = calloc((size_t)n + 1, 2 * sizeof(double));
  ad_status status =
      adf_agree(tape, ADF_AFTER_CHECK, w.y && w.direction ? AD_OK : AD_ERROR_MEMORY, NULL);
  if (status == AD_OK && w.y && w.direction) {
    w.weights = (double *)(w.y + m);
    w.slopes = w.weights + m;
    w.gradient = w.direction + n;
    fenv_t traps = adf_mask_traps();
    const bool has_forward = choose_weights(tape, &w, n, x, chosen.seed) == AD_OK;
    status = ad_check_gradient(tape, weighted_sum, n, x, options, report, &w);
    report->evaluations++;
    if (status == AD_OK && has_forward && report->verdict == AD_CHECK_PASSED)
      status =
          compare_modes(tape, &w, n, x, chosen.tolerance > 0 ? chosen.tolerance : 1e-7, report);
    adf_restore_traps(&traps);
  } else {
    *report = (ad_gradient_report){.verdict = AD_CHECK_UNDECIDED, .index = -1};
    adf_format(report->message, sizeof report->message, "%s", ad_status_message(status));
  }
  free(w.y);
  free(w.direction);
  return status;
}
