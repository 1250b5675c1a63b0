/* Times one workload in one form, and checks its result. */
#ifndef ADFOLD_BENCH_MEASURE_H
#define ADFOLD_BENCH_MEASURE_H

#include "trial.h"

/* One column of the experiment: it is run on every workload that its form has. */
typedef struct {
  const form *form;
  const char *executor; /* null unless the form uses one */
  int threads;
} setting;

/* A number that is not known is NaN. */
typedef struct {
  double ms, bytes, error;
} outcome;

static inline bool is_right(outcome o) { return o.error <= TOLERANCE; }

/* The best time after a warm-up. The cause of a failure goes to stderr. */
outcome measure(setting s, const form_entry *entry, const problem *p, expected row);

/* The baseline as a form. It has no entries in a build that lacks it. */
extern const form by_hand_form;

#endif
