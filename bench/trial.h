/* Runs one workload in one form, the same way for the benchmark and for the tests. */
#ifndef ADFOLD_BENCH_TRIAL_H
#define ADFOLD_BENCH_TRIAL_H

#include "form.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The largest expected_error of a right result. */
#define TOLERANCE 1e-9

typedef struct {
  const char *name;
  problem (*create)(int64_t n);
} workload;

#define WORKLOAD_NUMBER(name) WORKLOAD_##name,
enum { WORKLOADS(WORKLOAD_NUMBER) WORKLOAD_COUNT };
#undef WORKLOAD_NUMBER

extern const workload workloads[WORKLOAD_COUNT];

typedef struct {
  const form_entry *entry;
  const problem *p;
  ad_tape *tape;
  void *state;
  double *gradient;
  /* On cuda the kernels' inputs and gradient are on the device. */
  problem lent;
  double *lent_gradient;
} trial;

/* Sets OpenMP's thread count, and makes the tape and the entry's state. `executor` is null for
 * a form that uses none. */
trial trial_begin(const form_entry *entry, const problem *p, const char *executor, int threads);

/* For `auto`, compiles the entry's kernels now, so that no compiler runs beside the clock. */
void trial_fill_cache(const form_entry *entry, const problem *p, const char *executor);

/* Fills the gradient with NaN, so that an element that is not written shows. */
void trial_spoil(const trial *t);

/* One evaluation: reset, inputs, recording, sweep and gradient. Returns the value once all is done.
 */
double trial_run(const trial *t);

/* Brings a gradient that is on the device to `gradient`. */
void trial_fetch(const trial *t);

/* The last two together. */
double trial_evaluate(const trial *t);

void trial_end(trial *t);

#ifdef __cplusplus
}
#endif

#endif
