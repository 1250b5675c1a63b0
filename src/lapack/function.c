/* A function of a symmetric matrix. In the basis of the eigenvectors, its derivative multiplies
 * each element of dA by a divided difference of f between two eigenvalues (Daleckii and Krein).
 * Where these meet, that becomes the slope of f, so nothing is divided by their gap. The map is its
 * own transpose. */
#include <adfold/detail/strong.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "lapack/spectrum.h"

typedef struct {
  ad_spectral_function f;
  void *data;
} users_function;

typedef struct {
  adf_spectrum spectrum;
  double *images, *slopes; /* f and its derivative, at each eigenvalue */
  double *differences;     /* between each two, where a derivative is wanted */
} state;

/* A direction of its own tells the eigenvalue's dual from any that f should not have used. */
static void evaluate(adf_host_call *call, const users_function *given, int64_t k) {
  const state *s = call->state;
  uint64_t direction = adf_calls()->new_direction();
  ad_real image = given->f((ad_real){s->spectrum.values[k], 1, direction}, given->data);
  ad_status status = adf_error_status(image.id);
  if (status != AD_OK && status != AD_ERROR_MODE)
    adf_calls()->fail(call, status, "the function failed at the eigenvalue %g: %s",
                      s->spectrum.values[k], ad_status_message(status));
  if (image.id != 0 && (image.id ^ direction) > AD_DETAIL_DERIVED)
    adf_calls()->fail(
        call, AD_ERROR_UNSUPPORTED,
        "the function used a value with a derivative besides the eigenvalue; put that "
        "value into the matrix, as in exp(t A), or use only its number");
  s->images[k] = image.value;
  s->slopes[k] = ad_tangent(image);
}

static bool agree(double slope, double mean) { return fabs(slope - mean) <= 1e-6 * fabs(mean); }

/* Whether f has this slope all the way between two eigenvalues, as far as some samples show. Equal
 * slopes at the ends say nothing: every odd function has them at -x and x. */
static bool is_straight(const users_function *given, double from, double to, double slope) {
  enum { SAMPLES = 8 };
  for (int k = 0; k < SAMPLES; k++) {
    double x = from + (to - from) * (k + 0.618) / SAMPLES;
    ad_real image = given->f((ad_real){x, 1, adf_calls()->new_direction()}, given->data);
    if (!agree(ad_tangent(image), slope)) return false;
  }
  return true;
}

/* Between close eigenvalues the quotient loses its digits, while the mean of the two slopes gains
 * them. So the mean stands wherever the quotient cannot tell it apart from the truth. Where f is
 * straight, it may also have lost digits against terms of order 1, as exp(x) - 1 does near 0. */
static double divided_difference(const state *s, const users_function *given, int64_t i,
                                 int64_t j) {
  double from = s->spectrum.values[j], to = s->spectrum.values[i], gap = to - from;
  double rise = s->images[i] - s->images[j], mean = s->slopes[i] / 2 + s->slopes[j] / 2;
  if (gap == 0) return mean;
  if (!isfinite(mean)) return rise / gap;

  /* The size of the terms whose rounding would explain the disagreement, beyond the images. */
  double terms =
      fabs(rise - mean * gap) / (4 * DBL_EPSILON) - fabs(s->images[i]) - fabs(s->images[j]);
  if (terms <= fabs(mean) * fmax(fabs(from), fabs(to))) return mean;
  bool may_have_cancelled = terms <= fabs(mean) * fmax(s->spectrum.norm, 1);
  return may_have_cancelled && agree(s->slopes[i], mean) && is_straight(given, from, to, mean)
             ? mean
             : rise / gap;
}

static bool find_differences(adf_host_call *call, const users_function *given) {
  state *s = call->state;
  int64_t n = s->spectrum.extents.rows;
  s->differences = adf_dense_keep(call, n * n);
  if (!s->differences) return false;
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j <= i; j++) s->differences[i * n + j] = divided_difference(s, given, i, j);
  adf_dense_mirror(n, s->differences);
  return true;
}

/* An infinite divided difference spoils the elements of the result that its two eigenvectors reach.
 */
static void withhold_steep(adf_host_call *call) {
  const state *s = call->state;
  int64_t n = s->spectrum.extents.rows;
  double *marks = adf_dense_scratch(call, n * n);
  char why[160] = "";
  for (int64_t k = 0; marks && k < n * n; k++) {
    marks[k] = isinf(s->differences[k]) != 0;
    if (marks[k] != 0 && !*why)
      snprintf(
          why, sizeof why,
          "the function's slope is infinite at the eigenvalue %g; add to the matrix's diagonal",
          s->spectrum.values[k / n]);
  }
  if (!marks || !*why) return;
  double *pattern = adf_dense_scratch(call, n * n);
  bool *lacks = adf_calls()->withhold(call, &call->outputs[0], why);
  if (!lacks) return;
  for (int64_t k = 0; k < n * n; k++) pattern[k] = s->spectrum.basis[k] != 0;
  adf_spectrum_leave(call, pattern, marks);
  for (int64_t k = 0; k < n * n; k++) lacks[k] = marks[k] != 0;
}

static void value(adf_host_call *call, void *argument) {
  const users_function *given = argument;
  state *s = call->state;
  int64_t n = s->spectrum.extents.rows;
  if (!given->f) adf_calls()->fail(call, AD_ERROR_ARGUMENT, "the function is a null pointer");
  s->images = adf_dense_keep(call, n);
  s->slopes = adf_dense_keep(call, n);
  double *scaled = adf_dense_scratch(call, n * n), *result = call->outputs[0].numbers;
  if (!scaled || !given->f || !adf_spectrum_find(call)) return;
  for (int64_t i = 0; i < n && call->status == AD_OK; i++) {
    evaluate(call, given, i);
    for (int64_t j = 0; j < n; j++) scaled[i * n + j] = s->images[i] * s->spectrum.basis[i * n + j];
  }
  adf_dense_multiply("TN", n, n, n, 1, s->spectrum.basis, scaled, result);
  adf_dense_mirror(n, result);
  if (call->mode.id != 0 && find_differences(call, given)) withhold_steep(call);
}

/* Applies the derivative, or its transpose, to x. What is infinite has been withheld. */
static void differentiate(adf_host_call *call, double *x) {
  const state *s = call->state;
  int64_t n = s->spectrum.extents.rows;
  if (!adf_spectrum_enter(call, s->spectrum.basis, x)) return;
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++) {
      double difference = s->differences[i * n + j];
      x[i * n + j] = isinf(difference) ? 0 : ad_detail_strong(x[i * n + j], difference);
    }
  adf_spectrum_leave(call, s->spectrum.basis, x);
}

static void tangent(adf_host_call *call) {
  int64_t n = ((const adf_extents *)call->state)->rows;
  double *x = call->outputs[0].derivatives;
  adf_dense_mirror(n, memcpy(x, call->inputs[0].derivatives, (size_t)(n * n) * sizeof *x));
  differentiate(call, x);
  adf_dense_mirror(n, x);
}

static void adjoint(adf_host_call *call) {
  int64_t n = ((const adf_extents *)call->state)->rows;
  double *x = call->inputs[0].derivatives;
  differentiate(call, memcpy(x, call->outputs[0].derivatives, (size_t)(n * n) * sizeof *x));
  adf_dense_fold(n, x);
}

static const adf_dense_operation function = {.reading = ADF_LOWER_TRIANGLE,
                                             .results = {ADF_MATRIX_RESULT},
                                             .state_bytes = sizeof(state),
                                             .value = value,
                                             .rule = {tangent, adjoint, NULL}};

ad_status ad_dense_function(ad_tape *tape, ad_spectral_function f, int64_t n, const ad_real *a,
                            ad_real *result, void *data) {
  return adf_dense_on_scalars(tape, __func__, &function, (adf_extents){n, n, n}, &a, &result,
                              &(users_function){f, data});
}

ad_array ad_dense_function_array(ad_tape *tape, ad_spectral_function f, ad_array a, void *data) {
  ad_array result;
  adf_dense_on_arrays(tape, __func__, &function, &a, (ad_array *[]){&result}, NULL,
                      &(users_function){f, data});
  return result;
}
