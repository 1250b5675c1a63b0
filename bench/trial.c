/* See trial.h. */
#include "trial.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

#define ENTRY(name) {#name, name##_create},
const workload workloads[WORKLOAD_COUNT] = {WORKLOADS(ENTRY)};

static void lend_on_device(trial *t) {
  const problem *p = t->p;
  t->lent = *p;
  t->lent.on_device = true;
  t->lent.x = device_create(p->x, (size_t)p->inputs * sizeof *p->x);
  t->lent.t = p->t ? device_create(p->t, (size_t)p->data * sizeof *p->t) : NULL;
  t->lent.y = p->y ? device_create(p->y, (size_t)p->data * sizeof *p->y) : NULL;
  t->lent_gradient = device_create(NULL, (size_t)p->inputs * sizeof *t->gradient);
}

trial trial_begin(const form_entry *entry, const problem *p, const char *executor, int threads) {
  /* A tape too large for the machine should end in a message, not in the kernel's kill. */
  size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  ad_tape_options options = {
      .size = sizeof options, .threads = threads, .executor = executor, .memory_limit = memory / 2};
  omp_set_num_threads(threads);
  trial t = {.entry = entry,
             .p = p,
             .tape = ad_tape_create(&options),
             .gradient = allocate(p->inputs, sizeof(double))};
  if (executor && !strcmp(executor, "cuda") && ad_tape_executor(t.tape)) lend_on_device(&t);
  if (entry->setup) t.state = entry->setup(p, t.tape);
  return t;
}

void trial_fill_cache(const form_entry *entry, const problem *p, const char *executor) {
  if (!executor || strcmp(executor, "auto") != 0) return;
  trial t = trial_begin(entry, p, "jit", omp_get_max_threads());
  trial_run(&t);
  trial_end(&t);
}

void trial_spoil(const trial *t) {
  for (int64_t k = 0; k < t->p->inputs; k++) t->gradient[k] = NAN;
  if (t->lent_gradient)
    device_write(t->lent_gradient, t->gradient, (size_t)t->p->inputs * sizeof *t->gradient);
}

double trial_run(const trial *t) {
  ad_tape_reset(t->tape);
  if (!t->lent_gradient) return t->entry->evaluate(t->state, t->p, t->tape, t->gradient);
  double value = t->entry->evaluate(t->state, &t->lent, t->tape, t->lent_gradient);
  device_wait(NULL);
  return value;
}

void trial_fetch(const trial *t) {
  if (t->lent_gradient)
    device_read(t->gradient, t->lent_gradient, (size_t)t->p->inputs * sizeof *t->gradient);
}

double trial_evaluate(const trial *t) {
  double value = trial_run(t);
  trial_fetch(t);
  return value;
}

void trial_end(trial *t) {
  if (t->entry->teardown) t->entry->teardown(t->state);
  ad_tape_destroy(t->tape);
  free(t->gradient);
  double *lent[] = {t->lent.x, t->lent.t, t->lent.y, t->lent_gradient};
  for (size_t k = 0; k < sizeof lent / sizeof *lent; k++) device_free(lent[k]);
}
