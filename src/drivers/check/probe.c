/* Lays lines through the inputs for the ladder to judge. */
#include "drivers/check/probe.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "drivers/check/ladder.h"
#include "tape/base/threads.h"

/* An input's size is the first guess at its scale. Below this, it may be small by accident. */
static const double NEAR_ZERO = 1e-3;

/* The shortest step from an input of 0, which has no last bit to set one. */
static const double FINEST_FROM_ZERO = 1e-33;

double adf_subject_value(adf_subject *subject) {
  subject->evaluations++;
  return subject->f(subject->n, subject->moved, NULL, subject->data);
}

static double finite_size(double x) { return isfinite(x) ? fabs(x) : 0; }

static double weight(const adf_subject *subject, int64_t k) {
  return finite_size(subject->x[k] * subject->gradient[k]);
}

bool adf_subject_weigh(adf_subject *subject) {
  bool any_near_zero = false;
  for (int64_t k = 0; k < subject->n; k++) {
    double w = weight(subject, k);
    if (w > subject->weightiest) subject->weightiest = w;
    subject->total_weight += w;
    any_near_zero |= fabs(subject->x[k]) < NEAR_ZERO;
  }
  return any_near_zero;
}

static adf_line_function line_of(const adf_subject *subject, double (*at)(double, void *),
                                 void *data) {
  return (adf_line_function){.at = at,
                             .data = data,
                             .value = subject->value,
                             .full_rounding = DBL_EPSILON * subject->total_weight,
                             .tolerance = subject->tolerance};
}

static adf_probe probe_of(int64_t index, const adf_line_function *line, adf_finding finding) {
  return (adf_probe){.verdict = finding.verdict,
                     .index = index,
                     .derivative = line->claim,
                     .difference = finding.slope,
                     .error = finding.error,
                     .reach = finding.reach};
}

typedef struct {
  adf_subject *subject;
  int64_t index;
} entry;

static double along_entry(double step, void *data) {
  const entry *e = data;
  e->subject->moved[e->index] += step;
  double value = adf_subject_value(e->subject);
  e->subject->moved[e->index] = e->subject->x[e->index];
  return value;
}

static adf_finding judge_at_scale(const adf_subject *subject, adf_line_function *line,
                                  double unit) {
  line->unit = unit;
  line->typical = subject->weightiest / unit;
  return adf_judge(line);
}

/* Long steps may cross what lies between a small input and zero, so they only add detail. */
static bool refines(adf_finding longer, adf_finding first) {
  if (first.verdict == AD_CHECK_UNDECIDED) return longer.verdict != AD_CHECK_UNDECIDED;
  return (longer.verdict == AD_CHECK_PASSED || longer.verdict == AD_CHECK_FAILED) &&
         longer.error < first.error && fabs(longer.slope - first.slope) <= first.error;
}

adf_probe adf_probe_entry(adf_subject *subject, int64_t index) {
  entry e = {subject, index};
  adf_line_function line = line_of(subject, along_entry, &e);
  line.claim = subject->gradient[index];
  line.magnitude = finite_size(line.claim);
  line.rounding = DBL_EPSILON * weight(subject, index);
  double size = fabs(subject->x[index]);
  line.finest = size == 0 ? FINEST_FROM_ZERO : fmax(DBL_EPSILON * size, DBL_TRUE_MIN);

  adf_finding finding = judge_at_scale(subject, &line, size == 0 ? 1 : size);
  bool blurred = finding.wants_longer && finding.error > line.tolerance * line.magnitude;
  if (size > 0 && size < 0.1 && finding.verdict != AD_CHECK_FAILED &&
      (blurred || finding.verdict == AD_CHECK_UNDECIDED)) {
    adf_finding longer = judge_at_scale(subject, &line, 1);
    if (refines(longer, finding)) finding = longer;
  }
  return probe_of(index, &line, finding);
}

/* A random direction, cut down to the inputs from `begin` to `end`. */
typedef struct {
  adf_subject *subject;
  uint64_t seed;
  bool near_zero;
  int64_t begin, end;
} direction;

/* Inputs near zero all move away from it together, so that one side stays inside the domain. */
static inline double component(const direction *d, int64_t k) {
  double x = d->subject->x[k];
  if (!isfinite(x) || !isfinite(d->subject->gradient[k])) return 0;
  double random = (double)(int64_t)adf_random(d->seed, k) * 0x1p-64;
  random += copysign(0.5, random); /* from a half to 1 in size: no entry goes unseen */
  if (!d->near_zero) return random * x;
  return fabs(x) < NEAR_ZERO ? copysign(random, x) : 0;
}

static void move_along(direction d, double step) {
  adf_subject *subject = d.subject;
  int threads = d.end - d.begin > ADF_GRAIN ? subject->threads : 1;
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int64_t k = d.begin; k < d.end; k++)
    subject->moved[k] = subject->x[k] + step * component(&d, k);
}

static double along_direction(double step, void *data) {
  const direction *d = data;
  move_along(*d, step);
  return adf_subject_value(d->subject);
}

static void restore(const direction *d) {
  memcpy(d->subject->moved + d->begin, d->subject->x + d->begin,
         (size_t)(d->end - d->begin) * sizeof(double));
}

static adf_line_function line_along(direction *d) {
  const adf_subject *subject = d->subject;
  adf_line_function line = line_of(subject, along_direction, d);
  double largest = 0, squares = 0; /* in units of the largest, which keeps them in range */
  for (int64_t k = d->begin; k < d->end; k++) {
    double moves = component(d, k), term = moves == 0 ? 0 : moves * subject->gradient[k];
    if (term == 0) continue;
    line.claim += term;
    line.rounding += DBL_EPSILON * weight(subject, k);
    if (fabs(term) > largest) {
      squares *= (largest / term) * (largest / term);
      largest = fabs(term);
    }
    squares += (term / largest) * (term / largest);
  }
  line.magnitude = largest * sqrt(squares);
  line.typical = subject->weightiest;
  line.unit = 1;
  line.finest = d->near_zero ? FINEST_FROM_ZERO : DBL_EPSILON;
  return line;
}

/* Misfits add up over the inputs, so each round measures one half and keeps the worse. */
static int64_t bisect(direction d, double step, double misfit) {
  while (d.end - d.begin > 1) {
    direction left = d;
    left.end = d.begin + (d.end - d.begin) / 2;
    adf_line_function line = line_along(&left);
    double left_misfit = adf_slope_at(&line, step) - line.claim;
    restore(&left);
    if (fabs(left_misfit) >= fabs(misfit - left_misfit)) {
      d.end = left.end;
      misfit = left_misfit;
    } else {
      d.begin = left.end;
      misfit -= left_misfit;
    }
  }
  return d.begin;
}

adf_probe adf_probe_direction(adf_subject *subject, uint64_t seed, bool near_zero) {
  direction d = {subject, seed, near_zero, 0, subject->n};
  adf_line_function line = line_along(&d);
  adf_finding finding = adf_judge(&line);
  restore(&d);
  adf_probe probe = probe_of(-1, &line, finding);
  probe.seed = seed;
  probe.near_zero = near_zero;
  if (finding.verdict != AD_CHECK_FAILED) return probe;

  /* Kinks that cancel along a direction look like a fault there, but not on their own entries. */
  adf_probe culprit = adf_probe_entry(subject, bisect(d, finding.step, finding.slope - line.claim));
  bool explains = culprit.verdict == AD_CHECK_FAILED || culprit.verdict == AD_CHECK_KINK;
  return explains ? culprit : probe;
}

void adf_probe_move(adf_subject *subject, const adf_probe *probe, double step) {
  if (probe->index >= 0)
    subject->moved[probe->index] = subject->x[probe->index] + step;
  else
    move_along((direction){subject, probe->seed, probe->near_zero, 0, subject->n}, step);
}
