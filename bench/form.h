/* A form is one way to write the workloads of docs/dev/benchmark.md. To add one, define a `form` in
 * a new C file of this folder and name it in forms.c. The benchmark and tests/workloads pick it up.
 */
#ifndef ADFOLD_BENCH_FORM_H
#define ADFOLD_BENCH_FORM_H

#include <adfold/adfold.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "by_hand/workloads.h"

/* One workload in one form. */
typedef struct {
  const char *workload;
  /* Makes the work arrays and whatever else outlasts an evaluation. Not timed. May be null. */
  void *(*setup)(const problem *p, ad_tape *tape);
  /* Returns the value, or NaN on failure, and overwrites the whole gradient. The caller has just
   * reset the tape, and times both. OpenMP's thread count is the tape's. */
  double (*evaluate)(void *state, const problem *p, ad_tape *tape, double *gradient);
  /* Runs before the tape is destroyed. May be null. */
  void (*teardown)(void *state);
} form_entry;

typedef struct {
  const char *name;
  const form_entry *entries;          /* ends with a null workload; any workload may be absent */
  bool uses_executor;                 /* runs once for each executor */
  bool same_bits;                     /* promises the same bits on any number of threads */
  bool serial;                        /* runs on one thread, whatever is asked */
  size_t (*bytes)(const void *state); /* a peer's own memory; null for the tape's peak */
} form;

/* adfold's own forms, and then a null. */
extern const form *const forms[];

/* The form's entry for a workload, or null. */
const form_entry *form_find(const form *f, const char *workload);

#ifdef __cplusplus
}
#endif

#endif
