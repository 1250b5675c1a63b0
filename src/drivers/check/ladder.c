/* Differences on ever shorter steps. Three rungs give an estimate: two for a slope by Richardson's
 * extrapolation, and a third for its truncation error. Whatever the shorter steps scatter by is the
 * function's noise. An estimate convicts the claim only if no other, at any scale, bears it out. */
#include "drivers/check/ladder.h"

#include <float.h>
#include <math.h>

enum {
  MOST_RUNGS = 40,
  RUNGS_OF_ESTIMATE = 3,
  NOISE_RUNGS = 2, /* below an estimate, before it may convict */
  FEWEST_RUNGS = 7
};

/* Not round, so that steps neither round alike nor fall in with a period of the function. */
static const double FIRST_STEP = 0.09371, RATIO = 7.389056;
static const double SAFETY = 4;
static const double NOISE_GROWTH =
    20; /* the most from rung to rung; a smooth shape gives RATIO^3 */
static const double GOOD_ENOUGH = 1e-3, USELESS = 0.05; /* relative errors */

typedef struct {
  double step, ahead, behind; /* f(step) - f(0), and f(0) - f(-step) */
} rung;

typedef struct {
  double slope;
  double gap; /* half of the slope ahead less the slope behind, which is 0 but at a kink */
} slopes;

typedef struct {
  slopes at, change; /* the change is since the rung above */
  double error;      /* NaN if the rungs give no estimate */
  bool blurs; /* shorter steps show a shape, such as a ripple or a kink, that this one spans */
} estimate;

typedef struct {
  const adf_line_function *line;
  int count;
  rung rungs[MOST_RUNGS];
  estimate estimates[MOST_RUNGS]; /* by their lowest rung */
} ladder;

static rung measure(const adf_line_function *line, double step) {
  double ahead = line->at(step, line->data), behind = line->at(-step, line->data);
  return (rung){step, ahead - line->value, line->value - behind};
}

static double extrapolate(double coarse, double fine, double ratio) {
  return fine + (fine - coarse) / (ratio - 1);
}

/* From two rungs, on the sides of the point where `outer` is inside the function's domain. */
static slopes slopes_of(const rung *outer, const rung *coarse, const rung *fine) {
  double ahead = extrapolate(coarse->ahead / coarse->step, fine->ahead / fine->step, RATIO);
  double behind = extrapolate(coarse->behind / coarse->step, fine->behind / fine->step, RATIO);
  if (!isfinite(outer->behind)) return (slopes){ahead, 0};
  if (!isfinite(outer->ahead)) return (slopes){behind, 0};
  double central = extrapolate((coarse->ahead + coarse->behind) / coarse->step,
                               (fine->ahead + fine->behind) / fine->step, RATIO * RATIO);
  return (slopes){central / 2, (ahead - behind) / 2};
}

double adf_slope_at(const adf_line_function *line, double step) {
  rung coarse = measure(line, step * RATIO), fine = measure(line, step);
  return slopes_of(&coarse, &coarse, &fine).slope;
}

static bool is_flat(const rung *r) { return r->ahead == 0 && r->behind == 0; }

static double largest_change(const rung *r) {
  return fmax(isfinite(r->ahead) ? fabs(r->ahead) : 0, isfinite(r->behind) ? fabs(r->behind) : 0);
}

/* The least error that a value of the function has. */
static double rounding_at(const adf_line_function *line, const rung *r) {
  return DBL_EPSILON * (fabs(line->value) + largest_change(r)) + line->rounding + DBL_TRUE_MIN;
}

/* The change that may hide in a flat rung. A function that climbs through the point on long steps
 * and is flat on short ones is a staircase: it was rounded more coarsely than its value shows. */
static double hidden_change(const ladder *l) {
  double least = INFINITY;
  bool climbs = false;
  for (const rung *r = l->rungs; r < l->rungs + l->count; r++) {
    climbs |= (r->ahead > 0 && r->behind > 0) || (r->ahead < 0 && r->behind < 0);
    if (largest_change(r) > 0) least = fmin(least, largest_change(r));
  }
  return fmax(climbs ? least : 0, l->line->full_rounding);
}

/* Where slopes converge slowly, as those of x^1.01 do at 0, a whole series of changes remains. */
static double truncation(const ladder *l, int k) {
  double change = l->estimates[k].change.slope;
  double decay = k + 1 < l->count ? l->estimates[k + 1].change.slope / change : 0;
  return fabs(change) / (decay > 0 && decay < 1 ? 1 - decay : 1);
}

static void update_errors(ladder *l) {
  double noise = 0, hidden = hidden_change(l);
  bool shape_below = false;
  for (int k = l->count - 1; k >= RUNGS_OF_ESTIMATE - 1; k--) {
    const rung *r = &l->rungs[k];
    estimate *e = &l->estimates[k];
    double rounding = fmax(rounding_at(l->line, r), is_flat(r) ? hidden : 0);
    e->error = SAFETY * (truncation(l, k) + fmax(noise, rounding) / r->step);
    e->blurs = shape_below;
    if (!isfinite(e->error + e->at.slope + e->at.gap)) {
      e->error = NAN;
      continue;
    }
    double scatter = fmax(fabs(e->change.slope), fabs(e->change.gap)) * r->step;
    noise = fmax(noise, rounding);
    shape_below |= k + NOISE_RUNGS < l->count && scatter > NOISE_GROWTH * noise;
    noise = fmax(noise, scatter);
  }
}

static void add_rung(ladder *l, double step) {
  int k = l->count++;
  l->rungs[k] = measure(l->line, step);
  l->estimates[k] = (estimate){.error = NAN};
  if (l->count < RUNGS_OF_ESTIMATE) return;
  const rung *r = &l->rungs[k];
  slopes before = slopes_of(r - 2, r - 2, r - 1), now = slopes_of(r - 2, r - 1, r);
  l->estimates[k].at = now;
  l->estimates[k].change = (slopes){now.slope - before.slope, now.gap - before.gap};
  update_errors(l);
}

/* Ties that meet can put a right derivative somewhat outside the two slopes of a kink. */
static double width(const estimate *e) { return e->error + SAFETY * fabs(e->at.gap); }

static bool admits(const ladder *l, const estimate *e, double slope) {
  return fabs(e->at.slope - slope) <= width(e) + l->line->tolerance * l->line->magnitude;
}

static bool shows_kink(const estimate *e) {
  return fabs(e->at.gap) > e->error + SAFETY * fabs(e->change.gap);
}

/* The same change on the two shortest steps, far above rounding. */
static bool shows_jump(const ladder *l) {
  if (l->count < 2) return false;
  const rung *last = &l->rungs[l->count - 1];
  double jump = largest_change(last);
  return jump > 100 * rounding_at(l->line, last) &&
         fabs(largest_change(last - 1) - jump) < 0.01 * jump;
}

static bool is_any(const ladder *l, int k) { return !isnan(l->estimates[k].error); }

static bool acquits(const ladder *l, int k) { return admits(l, &l->estimates[k], l->line->claim); }

/* Longer steps can speak for the claim too, since part of a function may be flat on short ones only
 * because it is rounded coarsely. But they must see the claimed slope, not just average it away. */
static bool overrules(const ladder *l, int other, int k) {
  const estimate *e = &l->estimates[other];
  return acquits(l, other) && !admits(l, e, l->estimates[k].at.slope) &&
         (other > k || width(e) < l->line->magnitude);
}

static bool denies(const ladder *l, int k) {
  return is_any(l, k) && !acquits(l, k) && k + NOISE_RUNGS < l->count;
}

static bool accuses(const ladder *l, int k) {
  if (!denies(l, k)) return false;
  for (int other = 0; other < l->count; other++)
    if (overrules(l, other, k)) return false;
  return true;
}

/* The claim may be the slope of a shape that an estimate blurs, unless short steps deny it too. */
static bool convicts(const ladder *l, int k) {
  bool denied = false;
  for (int other = k + 1; other < l->count; other++)
    denied |= !l->estimates[other].blurs && denies(l, other);
  return (denied || !l->estimates[k].blurs) && accuses(l, k);
}

/* The narrowest of the estimates that pass a test, or -1. */
static int narrowest(const ladder *l, bool (*passes)(const ladder *l, int k)) {
  int best = -1;
  for (int k = 0; k < l->count; k++)
    if (passes(l, k) && (best < 0 || width(&l->estimates[k]) < width(&l->estimates[best])))
      best = k;
  return best;
}

/* True once the claim is borne out, either to the tolerance or as well as noise allows. */
static bool is_settled(const ladder *l) {
  int best = narrowest(l, is_any);
  if (best < 0 || !acquits(l, best) || shows_kink(&l->estimates[best])) return false;
  bool past_best = best + NOISE_RUNGS < l->count;
  double wanted = past_best ? fmax(GOOD_ENOUGH, l->line->tolerance) : l->line->tolerance;
  return width(&l->estimates[best]) <= wanted * l->line->magnitude;
}

/* True if shorter steps could show nothing but rounding. */
static bool is_exhausted(const ladder *l) {
  const rung *last = &l->rungs[l->count - 1];
  bool nothing_at_all = l->line->claim == 0 && is_flat(l->rungs) && is_flat(last);
  if (l->count < (nothing_at_all ? RUNGS_OF_ESTIMATE : FEWEST_RUNGS)) return false;
  double expected = fmax(largest_change(last), l->line->magnitude * last->step);
  return isfinite(last->ahead + last->behind) && expected <= rounding_at(l->line, last);
}

static adf_finding finding_of(const ladder *l, int k, ad_check_verdict verdict) {
  if (k < 0) return (adf_finding){verdict, NAN, INFINITY, NAN, l->rungs[l->count / 2].step, false};
  const estimate *e = &l->estimates[k];
  return (adf_finding){verdict,
                       e->at.slope,
                       width(e),
                       l->rungs[k].step,
                       l->rungs[k + 1 - RUNGS_OF_ESTIMATE].step,
                       k < RUNGS_OF_ESTIMATE};
}

/* NaN is wrong wherever there are differences, and infinity wherever they converge. */
static adf_finding judge_not_finite(const ladder *l) {
  int best = narrowest(l, is_any);
  if (best < 0) return finding_of(l, best, AD_CHECK_UNDECIDED);
  const estimate *e = &l->estimates[best];
  bool converges = width(e) < GOOD_ENOUGH * fabs(e->at.slope) || is_flat(l->rungs);
  return finding_of(l, best, isnan(l->line->claim) || converges ? AD_CHECK_FAILED : AD_CHECK_KINK);
}

static adf_finding judge_unconvicted(const ladder *l) {
  int best = narrowest(l, acquits);
  if (best < 0) return finding_of(l, narrowest(l, is_any), AD_CHECK_UNDECIDED);
  const estimate *e = &l->estimates[best];
  if (shows_kink(e)) return finding_of(l, best, AD_CHECK_KINK);

  /* At a stationary point, the slopes nearby give the scale. */
  const adf_line_function *line = l->line;
  double nearby = largest_change(l->rungs) / l->rungs->step;
  bool useful = width(e) <= USELESS * fmax(fmax(line->magnitude, line->typical), nearby) ||
                (line->claim == 0 && is_flat(&l->rungs[best]));
  if (useful) return finding_of(l, best, AD_CHECK_PASSED);
  return finding_of(l, best, shows_jump(l) ? AD_CHECK_KINK : AD_CHECK_UNDECIDED);
}

adf_finding adf_judge(const adf_line_function *line) {
  ladder l = {.line = line};
  double step = FIRST_STEP * line->unit;
  do {
    add_rung(&l, step);
    if (is_settled(&l)) return finding_of(&l, narrowest(&l, is_any), AD_CHECK_PASSED);
    step /= RATIO;
  } while (l.count < MOST_RUNGS && step > line->finest && !is_exhausted(&l));

  if (!isfinite(line->claim)) return judge_not_finite(&l);

  /* A slope that is too steep for the shortest step would look like the jump that is there. */
  if (shows_jump(&l) && line->magnitude * step > largest_change(&l.rungs[l.count - 1]))
    return finding_of(&l, narrowest(&l, is_any), AD_CHECK_KINK);
  int witness = narrowest(&l, convicts), doubter = narrowest(&l, accuses);
  if (witness >= 0) return finding_of(&l, witness, AD_CHECK_FAILED);
  return doubter >= 0 ? finding_of(&l, doubter, AD_CHECK_UNDECIDED) : judge_unconvicted(&l);
}
