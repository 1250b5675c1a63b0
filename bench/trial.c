/* See trial.h. */
#include "trial.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

#define ENTRY(name) {#name, name##_create},
const workload workloads[WORKLOAD_COUNT] = {WORKLOADS(ENTRY)};

trial trial_begin(const form_entry *entry, const problem *p, const char *executor, int threads) {
  /* A tape too large for the machine should end in a message, not in the kernel's kill. */
  size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  ad_options options = {
      .size = sizeof options, .threads = threads, .executor = executor, .memory_limit = memory / 2};
  omp_set_num_threads(threads);
  trial t = {.entry = entry,
             .p = p,
             .tape = ad_tape_create(&options),
             .gradient = allocate(p->inputs, sizeof(double))};
  if (entry->setup) t.state = entry->setup(p, t.tape);
  return t;
}

void trial_spoil(const trial *t) {
  for (int64_t k = 0; k < t->p->inputs; k++) t->gradient[k] = NAN;
}

double trial_evaluate(const trial *t) {
  ad_tape_reset(t->tape);
  return t->entry->evaluate(t->state, t->p, t->tape, t->gradient);
}

void trial_end(trial *t) {
  if (t->entry->teardown) t->entry->teardown(t->state);
  ad_tape_destroy(t->tape);
  free(t->gradient);
}
