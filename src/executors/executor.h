/* An executor: where buffers live, and how a plan is run. It never sees the user's tape. */
#ifndef ADFOLD_EXECUTORS_EXECUTOR_H
#define ADFOLD_EXECUTORS_EXECUTOR_H

#include <adfold/tape.h>

#include "executors/plain.h"
#include "plan/plan.h"

struct adf_kernel;

/* One tape's use of an executor. */
typedef struct adf_engine {
  const struct adf_executor *executor;
  adf_pool *pool;
  const ad_tape_options *options;
  int threads;             /* for the pass in hand */
  bool was_compiled;       /* the last pass on the host */
  adf_rewriting rewriting; /* never on `reference` */
  void *state;
  char description[128];
  char failure[448]; /* the cause of the last error */
} adf_engine;

typedef struct adf_executor {
  const char *name;
  bool on_host; /* its buffers are ordinary memory */
  ad_status (*open)(adf_engine *engine);
  void (*close)(adf_engine *engine);
  ad_status (*allocate)(adf_engine *engine, size_t bytes, void **buffer);
  void (*release)(adf_engine *engine, void *buffer);
  ad_status (*upload)(adf_engine *engine, void *buffer, const void *host, size_t bytes);
  ad_status (*download)(adf_engine *engine, void *host, const void *buffer, size_t bytes);
  /* Runs a plan over a box that is not empty, and writes each of its totals. It changes only the
   * plan's `prepared`. */
  ad_status (*run)(adf_engine *engine, adf_plan *plan, adf_total *totals);
  /* Tallies a plain array that is not empty. The caller has masked its own traps. */
  ad_status (*reduce)(adf_engine *engine, const adf_plain *plain, adf_tally *tally);

  /* An executor that is not on the host has these. `find` tells where a user's bytes lie, and
   * leaves `memory` alone if both sides can reach them. The digest changes if any one word does. */
  ad_status (*find)(adf_engine *engine, const void *first, size_t bytes, ad_memory *memory);
  ad_status (*digest)(adf_engine *engine, const void *buffer, int64_t words, uint64_t *digest);
  ad_status (*wait)(adf_engine *engine); /* until all that was launched has run */

  /* An executor that has these takes kernels whole, in place of their plans. */
  ad_status (*evaluate)(adf_engine *engine, struct adf_kernel *kernel);
  ad_status (*differentiate)(adf_engine *engine, struct adf_kernel *kernel);
} adf_executor;

extern const adf_executor adf_reference_executor, adf_auto_executor, adf_simd_executor,
    adf_jit_executor, adf_cuda_executor;

/* Opens the executor of that name, or the default for "". */
ad_status adf_engine_open(adf_engine *engine, const char *name);

/* Sets the engine's `failure`, and returns the status. */
ad_status adf_engine_fail(adf_engine *engine, ad_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
