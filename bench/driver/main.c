/* The benchmark: every chosen workload in every chosen setting, beside by_hand. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"
#include "options.h"
#include "peers/peers.h"
#include "report.h"

/* Makes an empty series for each setting, and returns their count. */
static int lay_out(const options *o, series *all) {
  int count = 0;
  for (int f = 0; f < o->form_count; f++) {
    const form *chosen = o->forms[f];
    for (int e = 0; e < (chosen->uses_executor ? o->executors.count : 1); e++)
      for (int t = 0; t < (chosen->serial ? 1 : o->thread_count); t++) {
        series *s = &all[count++];
        s->setting = (setting){chosen, chosen->uses_executor ? o->executors.items[e] : NULL,
                               chosen->serial ? 1 : o->threads[t]};
        for (int k = 0; k < WORKLOAD_COUNT; k++) {
          s->outcomes[k] = (outcome){NAN, NAN, NAN};
          s->by_hand_ms[k] = NAN;
        }
      }
  }
  return count;
}

static int number_of(const char *name) {
  int number = 0;
  while (strcmp(workloads[number].name, name) != 0) number++;
  return number;
}

static bool is_wanted(const options *o, const char *name) {
  for (int f = 0; f < o->form_count; f++)
    if (form_find(o->forms[f], name)) return true;
  return false;
}

static bool check(const char *name, setting s, outcome result) {
  if (is_right(result)) return true;
  fprintf(stderr,
          "bench: %s is wrong in form %s with --threads %d: its error is %.1e, not below %g\n",
          name, s.form->name, s.threads, result.error, TOLERANCE);
  return false;
}

/* Gives by_hand's time to every series with this thread count. Returns whether it was right. */
static bool run_by_hand(int number, int threads, const problem *p, expected row, int count,
                        series *all) {
  const form_entry *entry = form_find(&by_hand_form, workloads[number].name);
  if (!entry) return true;
  setting s = {.form = &by_hand_form, .threads = threads};
  outcome result = measure(s, entry, p, row);
  for (int k = 0; k < count; k++)
    if (all[k].setting.threads == threads) all[k].by_hand_ms[number] = result.ms;
  return check(entry->workload, s, result);
}

/* Returns whether every result was right. */
static bool run_workload(const options *o, const char *name, int count, series *all) {
  int number = number_of(name), most_threads = 1;
  expected row = expected_read(o->expected_path, name, o->size);

  /* by_hand's work space is sized for the thread count in force. */
  for (int k = 0; k < o->thread_count; k++)
    if (o->threads[k] > most_threads) most_threads = o->threads[k];
  omp_set_num_threads(most_threads);
  problem p = workloads[number].create(row.n);

  bool right = true;
  for (series *s = all; s < all + count; s++) {
    const form_entry *entry = form_find(s->setting.form, name);
    if (!entry) continue;
    bool on_gpu = strcmp(o->size, "gpu") == 0 &&
                  (!s->setting.executor ? s->setting.form == &jax_form
                                        : !strcmp(s->setting.executor, "cuda"));
    if (isnan(s->by_hand_ms[number]) && !on_gpu)
      right &= run_by_hand(number, s->setting.threads, &p, row, count, all);
    if (strcmp(o->size, "small") != 0) trial_fill_cache(entry, &p, s->setting.executor);
    s->outcomes[number] =
        s->setting.form == &jax_form || s->setting.form == &python_form
            ? script_measure(s->setting.form, name, o->size, s->setting.threads, row)
            : measure(s->setting, entry, &p, row);
    report_row(o, s, number);
    right &= check(name, s->setting, s->outcomes[number]);
  }
  problem_destroy(&p);
  return right;
}

int main(int argc, char **argv) {
  options o = options_parse(argc, argv);
  bool any = false;
  for (int k = 0; k < o.workloads.count; k++) any |= is_wanted(&o, o.workloads.items[k]);
  if (!any) {
    fputs("bench: no chosen workload is written in a chosen form\n", stderr);
    return EXIT_USAGE;
  }

  series *all = allocate(o.form_count * o.executors.count * o.thread_count, sizeof *all);
  int count = lay_out(&o, all);
  bool right = true;
  report_heading(&o);
  for (int k = 0; k < o.workloads.count; k++)
    if (is_wanted(&o, o.workloads.items[k]))
      right &= run_workload(&o, o.workloads.items[k], count, all);
  if (!o.csv) report_means(count, all);
  free(all);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
