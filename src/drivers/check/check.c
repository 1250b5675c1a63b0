/* The finite-difference check: chooses what to probe, and reports the worst. */
#include <adfold/detail/strong.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "drivers/check/all_ranks.h"
#include "drivers/check/flips.h"
#include "tape/base/format.h"
#include "tape/base/threads.h"
#include "tape/tape.h"

enum { FEW_INPUTS = 100, DEFAULT_ENTRIES = 12, DEFAULT_DIRECTIONS = 2, MOST_LARGEST = 32 };
static const double DEFAULT_TOLERANCE = 1e-7;

typedef struct {
  adf_subject subject;
  ad_check_options options;
  const ad_status *failure; /* set by the function, if it can fail */
  adf_probe worst;
  bool any;
} check;

/* The misfit, in units of what was allowed. */
static double badness(const check *c, const adf_probe *probe) {
  double misfit = fabs(probe->derivative - probe->difference);
  double ratio = misfit / (probe->error + c->options.tolerance * fabs(probe->derivative));
  return isnan(ratio) ? (double)INFINITY : ratio;
}

static bool is_worse(const check *c, const adf_probe *a, const adf_probe *b) {
  if (a->verdict != b->verdict) return a->verdict > b->verdict;
  if ((a->index < 0) != (b->index < 0)) return b->index < 0; /* an entry tells the user more */
  return badness(c, a) > badness(c, b);
}

static void keep_if_worse(check *c, adf_probe probe) {
  if (!c->any || is_worse(c, &probe, &c->worst)) c->worst = probe;
  c->any = true;
}

/* An infinite input, such as a bound or the logarithm of 0, has no neighbours to compare. */
static void probe_entry(check *c, int64_t index) {
  if (isfinite(c->subject.x[index]) && *c->failure == AD_OK)
    keep_if_worse(c, adf_probe_entry(&c->subject, index));
}

/* NaN comes first, because it is the likeliest fault. */
static bool is_larger(double a, double b) { return isnan(a) ? !isnan(b) : fabs(a) > fabs(b); }

static void probe_largest(check *c, int count) {
  const double *gradient = c->subject.gradient;
  int64_t largest[MOST_LARGEST + 1];
  int found = 0;
  for (int64_t k = 0; k < c->subject.n; k++) {
    int place = found;
    for (; place > 0 && is_larger(gradient[k], gradient[largest[place - 1]]); place--)
      largest[place] = largest[place - 1];
    largest[place] = k;
    if (found < count) found++;
  }
  for (int k = 0; k < found; k++) probe_entry(c, largest[k]);
}

/* The largest entries, which may be all that a max has; the ends, where loops go wrong; and a few
 * at random. */
static void probe_some_entries(check *c) {
  int64_t n = c->subject.n, entries = c->options.entries;
  int largest = (int)adf_lesser((entries + 1) / 2, MOST_LARGEST);
  probe_largest(c, largest);
  for (int64_t k = 0; k < entries - largest; k++) {
    int64_t random = (int64_t)(adf_random(~c->options.seed, k) % (uint64_t)n);
    probe_entry(c, k == 0 ? 0 : k == 1 ? n - 1 : random);
  }
}

static void probe_directions(check *c, bool any_near_zero) {
  int64_t directions = c->options.directions;
  for (int64_t k = 0; k < directions + any_near_zero; k++) {
    if (c->worst.verdict == AD_CHECK_FAILED || *c->failure != AD_OK) return;
    uint64_t seed = adf_random(c->options.seed, k);
    adf_probe probe = adf_probe_direction(&c->subject, seed, k == directions);
    /* Inputs near zero often sit on kinks or edges, which leave their direction nothing to say. */
    if (k < directions || probe.verdict != AD_CHECK_UNDECIDED) keep_if_worse(c, probe);
  }
}

static void probe_all(check *c) {
  bool any_near_zero = adf_subject_weigh(&c->subject);
  if (c->subject.n <= c->options.entries) {
    for (int64_t k = 0; k < c->subject.n; k++) probe_entry(c, k);
  } else {
    probe_some_entries(c);
    probe_directions(c, any_near_zero);
  }
}

static void write_report(check *c, double *spare_gradient, ad_gradient_report *report) {
  static const char *const verdicts[] = {"passed", "kink", "undecided", "FAILED"};
  const adf_probe *worst = &c->worst;
  const bool looks_for_flips = worst->verdict == AD_CHECK_FAILED || worst->verdict == AD_CHECK_KINK;
  report->evaluations += looks_for_flips ? ADF_RUNS_FOR_FLIPS : 0;
  report->verdict = worst->verdict;
  report->index = worst->index;
  report->derivative = worst->derivative;
  report->difference = worst->difference;
  report->error = worst->error;
  char place[48] = "along a random direction";
  if (worst->index >= 0) adf_format(place, sizeof place, "at entry %" PRId64, worst->index);
  adf_format(report->message, sizeof report->message,
             "%s: %s the gradient gives %.12g and differences give %.12g +- %.1e (%" PRId64
             " evaluations)",
             verdicts[worst->verdict], place, worst->derivative, worst->difference, worst->error,
             report->evaluations);
  if (looks_for_flips)
    adf_name_flips(&c->subject, worst, spare_gradient, report->message, sizeof report->message);
}

static ad_status explain(ad_gradient_report *report, ad_status status, const char *text) {
  adf_format(report->message, sizeof report->message, "%s", text);
  return status;
}

static bool read_options(check *c, const ad_check_options *given) {
  ad_check_options *options = &c->options;
  if (given &&
      !adf_copy_sized(options, sizeof *options, given, ADF_SIZE_THROUGH(ad_check_options, seed)))
    return false;
  if (options->tolerance == 0) options->tolerance = DEFAULT_TOLERANCE;
  if (options->entries == 0)
    options->entries = c->subject.n <= FEW_INPUTS ? FEW_INPUTS : DEFAULT_ENTRIES;
  if (options->directions == 0) options->directions = DEFAULT_DIRECTIONS;
  c->subject.tolerance = options->tolerance;
  return options->tolerance > 0 && options->tolerance < 1 && options->entries > 0 &&
         options->directions > 0;
}

/* `gradient` has room for two. */
static void run(check *c, double *gradient, ad_gradient_report *report) {
  adf_subject *subject = &c->subject;
  for (int64_t k = 0; k < subject->n; k++) {
    subject->moved[k] = subject->x[k];
    gradient[k] = NAN; /* shows, if the function leaves one out */
  }
  subject->gradient = gradient;
  subject->f(subject->n, subject->moved, gradient, subject->data);
  subject->evaluations = 1;

  /* The value again, since the code that makes no gradient may round it differently. */
  subject->value = *c->failure == AD_OK ? adf_subject_value(subject) : (double)NAN;
  if (isfinite(subject->value)) probe_all(c);
  report->evaluations = subject->evaluations;
  if (*c->failure != AD_OK) return;
  if (c->any)
    write_report(c, gradient + subject->n, report);
  else if (!isfinite(subject->value))
    explain(report, AD_OK, "undecided: the function's value is not finite");
  else
    explain(report, AD_OK, "undecided: there is no finite input to move");
}

static ad_status check_subject(check *c, const ad_check_options *options,
                               ad_gradient_report *report) {
  adf_subject *subject = &c->subject;
  *report = (ad_gradient_report){.verdict = AD_CHECK_UNDECIDED,
                                 .index = -1,
                                 .derivative = NAN,
                                 .difference = NAN,
                                 .error = INFINITY};
  if (!subject->f || subject->n < 0 || (subject->n > 0 && !subject->x))
    return explain(report, AD_ERROR_ARGUMENT,
                   "the check was given a null function, null inputs or a negative count");
  if (!read_options(c, options))
    return explain(report, AD_ERROR_ARGUMENT,
                   "the check's options are bad: set size to sizeof(ad_check_options), tolerance "
                   "from 0 to below 1, and no count below 0");

  double *work = calloc((size_t)subject->n + 1, 3 * sizeof *work);
  if (!work)
    return explain(report, AD_ERROR_MEMORY, "memory ran out: the check needs 24 bytes an input");
  subject->moved = work;
  fenv_t traps = adf_mask_traps(); /* steps may leave the function's domain */
  run(c, work + subject->n, report);
  adf_restore_traps(&traps);
  free(work);
  return report->verdict == AD_CHECK_FAILED ? AD_ERROR_CHECK : *c->failure;
}

ad_status ad_check_objective(ad_objective f, int64_t n, const double *x,
                             const ad_check_options *options, ad_gradient_report *report,
                             void *data) {
  const ad_status never = AD_OK;
  check c = {.subject = {.f = f, .data = data, .n = n, .x = x, .threads = adf_threads(NULL, n)},
             .failure = &never};
  ad_gradient_report unwanted;
  return check_subject(&c, options, report ? report : &unwanted);
}

typedef struct {
  ad_tape *tape;
  ad_function f;
  void *data;
  const double *direction; /* null, or the subject is the slope along this */
  ad_status failure;
  bool has_gradient;
  char cause[ADF_MESSAGE_BYTES];
} driven;

static ad_status take_slope(const driven *d, int64_t n, const double *x, double *slope,
                            double *product) {
  double *gradient = calloc((size_t)n + 1, sizeof *gradient);
  if (!gradient) return adf_show(d->tape, AD_ERROR_MEMORY);
  const ad_status status = product ? ad_hessian_vector(d->tape, d->f, n, x, d->direction, NULL,
                                                       gradient, product, d->data)
                                   : ad_gradient(d->tape, d->f, n, x, NULL, gradient, d->data);
  *slope = 0;
  for (int64_t k = 0; k < n; k++) *slope += ad_detail_strong(gradient[k], d->direction[k]);
  free(gradient);
  return status;
}

/* A function that fails only away from x, as a solver may, is outside its domain there. */
static double drive(int64_t n, const double *x, double *gradient, void *data) {
  driven *d = data;
  double value = NAN;
  if (d->failure != AD_OK) return value;
  ad_status status = d->direction ? take_slope(d, n, x, &value, gradient)
                                  : ad_gradient(d->tape, d->f, n, x, &value, gradient, d->data);
  bool is_first_gradient = gradient && !d->has_gradient;
  d->has_gradient |= is_first_gradient;
  if (status == AD_OK) return value;
  if (is_first_gradient || status == AD_ERROR_MEMORY) {
    d->failure = status;
    adf_format(d->cause, sizeof d->cause, "%s", ad_tape_message(d->tape));
  }
  return NAN;
}

static ad_status check_driven(ad_tape *tape, ad_function f, int64_t n, const double *x,
                              const double *direction, const ad_check_options *options,
                              ad_gradient_report *report, void *data) {
  driven d = {.tape = tape, .f = f, .data = data, .direction = direction};
  check c = {.subject = {.f = f ? drive : NULL,
                         .data = &d,
                         .n = n,
                         .x = x,
                         .threads = adf_threads(tape, n)},
             .failure = &d.failure};
  ad_gradient_report unwanted;
  if (!report) report = &unwanted;
  adf_all_ranks all;
  d.failure = adf_all_ranks_begin(&all, tape, &c.subject);
  ad_status status = check_subject(&c, options, report);

  /* All ranks know of a wrong gradient and of a driver's failure, but of no other error. */
  bool is_known = status == AD_ERROR_CHECK || d.failure != AD_OK;
  ad_status of_team =
      adf_all_ranks_end(&all, is_known ? AD_OK : adf_fail(tape, status, "%s", report->message));
  if (of_team != AD_OK) {
    report->verdict = AD_CHECK_UNDECIDED;
    adf_show(tape, of_team);
    return explain(report, of_team, ad_tape_message(tape));
  }
  if (d.failure != AD_OK) return explain(report, status, d.cause);
  return adf_show(tape, adf_fail(tape, status, "%s", report->message));
}

ad_status ad_check_gradient(ad_tape *tape, ad_function f, int64_t n, const double *x,
                            const ad_check_options *options, ad_gradient_report *report,
                            void *data) {
  return check_driven(tape, f, n, x, NULL, options, report, data);
}

ad_status ad_check_hessian_vector(ad_tape *tape, ad_function f, int64_t n, const double *x,
                                  const double *direction, const ad_check_options *options,
                                  ad_gradient_report *report, void *data) {
  return check_driven(tape, f, n, direction ? x : NULL, direction, options, report, data);
}
