/* Checks a result, and then times it. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "extra.h"

enum { FEWEST_REPETITIONS = 3, MOST_REPETITIONS = 100 };
static const double enough_seconds = 0.25;

extern const form kernel_form;

bool is_asked_for(const request *r, const char *name) { return !r->only || !strcmp(r->only, name); }

const char *size_of(const request *r) {
  return r->small ? "small" : r->is_gpu_size ? "gpu" : "cpu";
}

expected row_of(const request *r, const char *name) {
  return expected_read(BENCH_FOLDER "/expected.csv", name, size_of(r));
}

const form_entry *kernel_of(const char *name) { return form_find(&kernel_form, name); }

void insist(const char *name, double error, const ad_tape *tape) {
  if (error <= TOLERANCE) return;
  fprintf(stderr, "extra: %s is wrong: its error is %.1e, not below %g. %s\n", name, error,
          TOLERANCE, tape ? ad_tape_message(tape) : "");
  exit(EXIT_FAILURE);
}

double best_ms(void (*call)(const void *data), const void *data) {
  double best = INFINITY, spent = 0;
  for (int k = 0; k < MOST_REPETITIONS && (k < FEWEST_REPETITIONS || spent < enough_seconds); k++) {
    double start = omp_get_wtime();
    call(data);
    double seconds = omp_get_wtime() - start;
    best = fmin(best, seconds);
    spent += seconds;
  }
  return 1e3 * best;
}

static void evaluate(const void *t) { trial_run(t); }

timing time_entry(const request *r, const form_entry *entry, const problem *p, expected row) {
  if (!r->small) trial_fill_cache(entry, p, r->executor);
  trial t = trial_begin(entry, p, r->executor, omp_get_max_threads());
  trial_spoil(&t);
  ad_tape_explain(t.tape, r->explain);
  double start = omp_get_wtime(), value = trial_run(&t);
  timing result = {.first_ms = 1e3 * (omp_get_wtime() - start)};
  fputs(ad_tape_explanation(t.tape), stdout);
  ad_tape_explain(t.tape, false);
  trial_fetch(&t);
  insist(entry->workload, expected_error(row, value, t.gradient, p->inputs), t.tape);
  result.ms = best_ms(evaluate, &t);
  result.bytes = (double)ad_tape_peak_bytes(t.tape);
  trial_end(&t);
  return result;
}
