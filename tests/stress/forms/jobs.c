/* Runs a form with a reducer in a mode, and judges the result. */
#include <stdlib.h>
#include <string.h>

#include "stress/forms/forms.h"

static void add(const ad_real *left, const ad_real *right, ad_real *result, void *data) {
  (void)data;
  *result = ad_add(*left, *right);
}

static void add_adjoint(const double *left, const double *right, const double *adjoint,
                        double *left_adjoint, double *right_adjoint, void *data) {
  (void)left, (void)right, (void)data;
  *left_adjoint = *right_adjoint = *adjoint;
}

const ad_reducer *reducer_of(const job *j) {
  static const double zero = 0;
  static const ad_reducer own[] = {
      {.size = sizeof *own, .name = "own", .width = 1, .identity = &zero, .join = add},
      {.size = sizeof *own,
       .name = "own",
       .width = 1,
       .identity = &zero,
       .join = add,
       .adjoint = add_adjoint}};
  const ad_reducer *all[ROUTES] = {AD_SUM, AD_NORM2, AD_LOGSUMEXP, AD_PROD, AD_MAX, own, own + 1};
  return all[j->by];
}

ad_real term_of(const job *j, ad_real x) {
  if (j->by == NORM) return x;
  if (j->by == LOGSUMEXP) return ad_log(ad_square(x));
  return j->by == PRODUCT ? ad_exp(ad_div(ad_square(x), (double)j->n)) : ad_square(x);
}

/* The last element is the largest. */
static ad_real squares(ad_tape *tape, int64_t n, const ad_real *x, void *data) {
  job *j = data;
  ad_real reduced = j->how->reduce(j, tape, x);
  if (j->by == NORM) return ad_square(reduced);
  if (j->by == LOGSUMEXP) return ad_exp(reduced);
  if (j->by == PRODUCT) return ad_mul((double)n, ad_log(reduced));
  for (int64_t k = 0; k < n - 1 && j->by == MAXIMUM; k++) reduced = ad_fma(x[k], x[k], reduced);
  return reduced;
}

ad_real identity_of(const job *j) { return ad_constant(*reducer_of(j)->identity); }

ad_real join_of(const job *j, ad_real left, ad_real right) {
  ad_real joined;
  reducer_of(j)->join(&left, &right, &joined, reducer_of(j)->data);
  return joined;
}

ad_real *terms_of(job *j, const ad_real *x) {
  for (int64_t k = 0; k < j->n; k++) j->work[k] = term_of(j, x[k]);
  return j->work;
}

bool succeeds(job *j, ad_status status) {
  if (j->returned == AD_OK) j->returned = status;
  return status == AD_OK;
}

void *lend(job *j) {
  __atomic_add_fetch(&j->undestroyed, 1, __ATOMIC_RELAXED);
  return j;
}

void take_back(void *lent) { __atomic_sub_fetch(&((job *)lent)->undestroyed, 1, __ATOMIC_RELAXED); }

job *job_create(const form *how, route by, mode in, int64_t n) {
  job *j = malloc(sizeof *j);
  *j = (job){.how = how,
             .by = by,
             .in = in,
             .n = n,
             .numbers = calloc((size_t)n, sizeof(double)),
             .gradient = calloc((size_t)n, sizeof(double)),
             .bins = calloc((size_t)n, sizeof(int64_t)),
             .reversal = calloc((size_t)n, sizeof(int32_t)),
             .inputs = calloc((size_t)n, sizeof(ad_real)),
             .work = calloc((size_t)n, sizeof(ad_real))};
  for (int64_t k = 0; k < n; k++) {
    j->numbers[k] = k == n - 1 ? 3 : 0.5 + (double)k / (double)n;
    j->bins[k] = k % GROUPS;
    j->reversal[k] = (int32_t)(n - 1 - k);
  }
  return j;
}

void job_destroy(job *j) {
  void *owned[] = {j->numbers, j->gradient, j->bins, j->reversal, j->inputs, j->work, j};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
}

static bool is_near(double number, double expected) {
  return !isnan(number) && fabs(number - expected) <= 1e-9 * expected;
}

static ad_status sweep(job *j, ad_tape *tape, double *value) {
  ad_real y = squares(tape, j->n, j->inputs, j);
  *value = ad_value(y);
  return ad_backward(tape, y);
}

static ad_status reverse(job *j, ad_tape *tape, double *value) {
  ad_inputs_with_gradient(tape, j->n, j->numbers, j->inputs, j->gradient);
  return sweep(j, tape, value);
}

/* One tangent stands for the whole gradient: it is right only if that is. */
static ad_status forward(job *j, ad_tape *tape, double *value) {
  double expected = 0;
  for (int64_t k = 0; k < j->n; k++) {
    j->inputs[k] = ad_dual(j->numbers[k], (double)(k + 1));
    expected += 2 * j->numbers[k] * (double)(k + 1);
  }
  ad_real y = squares(tape, j->n, j->inputs, j);
  *value = ad_value(y);
  for (int64_t k = 0; k < j->n; k++) j->gradient[k] = 2 * j->numbers[k] * ad_tangent(y) / expected;
  return ad_real_status(y);
}

static ad_status from_an_array(job *j, ad_tape *tape, double *value) {
  ad_array x = ad_array_borrow(tape, ad_shape(j->n), j->numbers, j->gradient);
  if (ad_array_status(x) != AD_OK) return *value = NAN, ad_array_status(x);
  ad_array_unpack(x, j->inputs);
  return sweep(j, tape, value);
}

static ad_status labelled(job *j, ad_tape *tape, double *value) {
  ad_tape_explain(tape, true);
  ad_label_begin(tape, "outer");
  for (int64_t k = 0; k < j->n; k++) j->inputs[k] = ad_input(tape, j->numbers[k]);
  ad_label_begin(tape, "inner");
  ad_status status = sweep(j, tape, value);
  for (int64_t k = 0; k < j->n; k++) j->gradient[k] = ad_adjoint(tape, j->inputs[k]);
  for (int k = 0; k < 2; k++) succeeds(j, ad_label_end(tape));
  if (!ad_tape_explanation(tape) || !ad_tape_usage(tape, 0)) succeeds(j, AD_ERROR_CALLBACK);
  return status;
}

static ad_status gradient(job *j, ad_tape *tape, double *value) {
  return ad_gradient(tape, squares, j->n, j->numbers, value, j->gradient, j);
}

static void as_vector(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                      void *data) {
  y[m - 1] = squares(tape, n, x, data);
}

/* A recording on the tape makes the driver work on one of its own. */
static ad_status jacobian(job *j, ad_tape *tape, double *value) {
  (void)ad_input(tape, 1);
  return ad_jacobian(tape, as_vector, j->n, j->numbers, 1, value, j->gradient, j);
}

static ad_status check(job *j, ad_tape *tape, double *value) {
  ad_check_options options = {.size = sizeof options, .entries = 1, .directions = 1};
  ad_gradient_report result;
  ad_status status = ad_check_gradient(tape, squares, j->n, j->numbers, &options, &result, j);
  if (j->returned == AD_OK && result.verdict != (status ? AD_CHECK_UNDECIDED : AD_CHECK_PASSED))
    succeeds(j, AD_ERROR_CALLBACK);
  return succeeds(j, status) ? gradient(j, tape, value) : AD_OK;
}

outcome job_run(job *j, ad_tape *tape) {
  static ad_status (*const modes[MODES])(job *, ad_tape *, double *) = {
      reverse, forward, labelled, from_an_array, gradient, jacobian, check};
  double value = -1, expected = 0;
  j->returned = AD_OK;
  memset(j->gradient, 0, (size_t)j->n * sizeof *j->gradient);
  ad_status status = modes[j->in](j, tape, &value);
  if (j->returned != AD_OK) return (outcome){j->returned, NULL};

  for (int64_t k = 0; k < j->n; k++) {
    expected += j->numbers[k] * j->numbers[k];
    if (status == AD_OK ? !is_near(j->gradient[k], 2 * j->numbers[k]) : !isnan(j->gradient[k]))
      return (outcome){status, "the gradient is wrong"};
  }
  bool may_be_nan = status != AD_OK && (!j->how->keeps_its_value || j->in >= FROM_AN_ARRAY);
  if (!is_near(value, expected) && !(may_be_nan && isnan(value)))
    return (outcome){status, "the value is wrong"};
  if (status != AD_OK && j->in != FORWARD && !*ad_tape_message(tape))
    return (outcome){status, "the tape has no message"};
  return (outcome){status, NULL};
}
