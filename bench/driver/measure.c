/* See measure.h. */
#include "measure.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>

/* A quick evaluation is repeated more often than a slow one, within these bounds. */
enum { FEWEST_REPETITIONS = 3, MOST_REPETITIONS = 100 };
static const double enough_seconds = 0.25;

static double best_ms(const trial *t, double *value) {
  double best = INFINITY, spent = 0;
  for (int k = 0; k < MOST_REPETITIONS && (k < FEWEST_REPETITIONS || spent < enough_seconds); k++) {
    double start = omp_get_wtime();
    *value = trial_run(t);
    double seconds = omp_get_wtime() - start;
    best = fmin(best, seconds);
    spent += seconds;
  }
  return 1e3 * best;
}

outcome measure(setting s, const form_entry *entry, const problem *p, expected row) {
  trial t = trial_begin(entry, p, s.executor, s.threads);
  outcome o = {NAN, NAN, NAN};
  double value = trial_run(&t);
  if (!isnan(value)) {
    trial_spoil(&t);
    o.ms = best_ms(&t, &value);
    trial_fetch(&t);
    o.error = expected_error(row, value, t.gradient, p->inputs);
    o.bytes = (double)(s.form->bytes ? s.form->bytes(t.state) : ad_tape_peak_bytes(t.tape));
  }
  if (!is_right(o) && *ad_tape_message(t.tape))
    fprintf(stderr, "bench: %s\n", ad_tape_message(t.tape));
  trial_end(&t);
  return o;
}

#ifdef BENCH_BY_HAND

#define EVALUATE(name)                                                                            \
  static double name##_evaluate(void *state, const problem *p, ad_tape *tape, double *gradient) { \
    (void)state, (void)tape;                                                                      \
    return name##_by_hand(p, gradient);                                                           \
  }
WORKLOADS(EVALUATE)

#define ENTRY(name) {.workload = #name, .evaluate = name##_evaluate},
static const form_entry by_hand_entries[] = {WORKLOADS(ENTRY){0}};

#else

static const form_entry by_hand_entries[] = {{0}};

#endif

const form by_hand_form = {.name = "by_hand", .entries = by_hand_entries};
