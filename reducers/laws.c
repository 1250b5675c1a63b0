/* Tests a reducer's identity and associativity on samples. */

#include "reducers/arrays/call.h"
#include "tape/base/format.h"

enum { ALL_TRIPLES_UP_TO = 32, TRIPLES_PER_SAMPLE = ALL_TRIPLES_UP_TO * ALL_TRIPLES_UP_TO };

typedef struct {
  ad_reducer reducer;
  const double *samples;
  double tolerance;
  double sizes[AD_MAX_WIDTH]; /* the largest finite ones in the law in hand */
  ad_reducer_report report;
} checker;

static void measure(checker *c, const ad_real *element) {
  for (int k = 0; k < c->reducer.width; k++)
    if (isfinite(element[k].value)) c->sizes[k] = fmax(c->sizes[k], fabs(element[k].value));
}

static const ad_real *join(checker *c, const ad_real *left, const ad_real *right, ad_real *result) {
  c->reducer.join(left, right, result, c->reducer.data);
  measure(c, result);
  return result;
}

/* A built-in reducer's join takes results: a norm's are magnitudes. */
static void load(const checker *c, int64_t sample, ad_real *element) {
  for (int k = 0; k < c->reducer.width; k++)
    element[k] = ad_constant(c->samples[sample * c->reducer.width + k]);
  if (c->reducer.detail) *element = ad_reduce(&c->reducer, 1, element);
}

/* Ends a law: true if its sides agree. */
static bool agree(checker *c, ad_reducer_law law, const ad_real *left, const ad_real *right) {
  for (int k = 0; k < c->reducer.width; k++) {
    double a = left[k].value, b = right[k].value, slack = c->tolerance * c->sizes[k];
    c->sizes[k] = 0;
    if (a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= slack) continue;
    c->report.law = law;
    c->report.component = k;
    c->report.left = a;
    c->report.right = b;
    return false;
  }
  return true;
}

static bool keeps_identity(checker *c, int64_t sample) {
  ad_real identity[AD_MAX_WIDTH], a[AD_MAX_WIDTH], joined[AD_MAX_WIDTH];
  for (int k = 0; k < c->reducer.width; k++) identity[k] = ad_constant(c->reducer.identity[k]);
  load(c, sample, a);
  if (agree(c, AD_LAW_LEFT_IDENTITY, join(c, identity, a, joined), a) &&
      agree(c, AD_LAW_RIGHT_IDENTITY, join(c, a, identity, joined), a))
    return true;
  ad_reducer_report *r = &c->report;
  r->samples[0] = sample;
  adf_format(r->message, sizeof r->message,
             "%.40s: the identity, joined on the %s of sample %" PRId64
             ", changes component %d from %.17g to %.17g",
             c->reducer.name, r->law == AD_LAW_LEFT_IDENTITY ? "left" : "right", sample,
             r->component, r->right, r->left);
  return false;
}

static bool associates(checker *c, const int64_t triple[3]) {
  ad_real x[3][AD_MAX_WIDTH], pair[AD_MAX_WIDTH], left[AD_MAX_WIDTH], right[AD_MAX_WIDTH];
  for (int k = 0; k < 3; k++) load(c, triple[k], x[k]);
  join(c, join(c, x[0], x[1], pair), x[2], left);
  join(c, x[0], join(c, x[1], x[2], pair), right);
  if (agree(c, AD_LAW_ASSOCIATIVITY, left, right)) return true;
  ad_reducer_report *r = &c->report;
  for (int k = 0; k < 3; k++) r->samples[k] = triple[k];
  adf_format(r->message, sizeof r->message,
             "%.40s is not associative: on samples %" PRId64 ", %" PRId64 " and %" PRId64
             ", component %d is %.17g from the left and %.17g from the right",
             c->reducer.name, triple[0], triple[1], triple[2], r->component, r->left, r->right);
  return false;
}

static bool keeps_laws(checker *c, int64_t count) {
  for (int64_t sample = 0; sample < count; sample++)
    if (!keeps_identity(c, sample)) return false;
  bool all = count <= ALL_TRIPLES_UP_TO;
  uint64_t state = 0, samples = (uint64_t)count;
  for (int64_t sample = 0; sample < count; sample++)
    for (uint64_t k = 0; k < (all ? samples * samples : TRIPLES_PER_SAMPLE); k++) {
      state = state * UINT64_C(6364136223846793005) + 1;
      uint64_t pair = all ? k : state >> 16;
      if (!associates(c, (int64_t[]){sample, (int64_t)(pair / samples % samples),
                                     (int64_t)(pair % samples)}))
        return false;
    }
  return true;
}

ad_status ad_check_reducer(const ad_reducer *reducer, int64_t count, const double *samples,
                           double tolerance, ad_reducer_report *report) {
  checker c = {.samples = samples,
               .tolerance = tolerance == 0 ? 1e-10 : tolerance,
               .report = {.samples = {-1, -1, -1}}};
  ad_status status = adf_check_reducer(NULL, "ad_check_reducer", reducer, &c.reducer);
  if (status != AD_OK) {
    adf_format(c.report.message, sizeof c.report.message,
               "the reducer needs sizeof(ad_reducer) for its size, a width of 1 to %d, an identity "
               "and a join",
               AD_MAX_WIDTH);
  } else if (count < 1 || !samples || !isgreaterequal(tolerance, 0.0)) {
    status = AD_ERROR_ARGUMENT;
    adf_format(c.report.message, sizeof c.report.message,
               "%" PRId64
               " samples and a tolerance of %g; give at least one, and a tolerance of at least 0",
               samples ? count : 0, tolerance);
  } else {
    fenv_t traps = adf_mask_traps();
    if (!keeps_laws(&c, count)) status = AD_ERROR_CHECK;
    adf_restore_traps(&traps);
  }
  if (report) *report = c.report;
  return status;
}
