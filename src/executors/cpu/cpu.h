/* What the executors that run on the host share. */
#ifndef ADFOLD_EXECUTORS_CPU_CPU_H
#define ADFOLD_EXECUTORS_CPU_CPU_H

#include "executors/cpu/strips.h"
#include "executors/executor.h"

/* Picks the instruction set, which becomes the engine's state, and writes the description. */
ad_status adf_cpu_open(adf_engine *engine, const char *name);
void adf_cpu_close(adf_engine *engine);

static inline const adf_isa *adf_isa_of(const adf_engine *engine) { return engine->state; }

ad_status adf_cpu_allocate(adf_engine *engine, size_t bytes, void **buffer);
void adf_cpu_release(adf_engine *engine, void *buffer);
ad_status adf_cpu_copy(adf_engine *engine, void *to, const void *from, size_t bytes);

#define ADF_CPU_MEMORY                                                       \
  .on_host = true, .allocate = adf_cpu_allocate, .release = adf_cpu_release, \
  .upload = adf_cpu_copy, .download = adf_cpu_copy

/* Runs a pass on threads, with the same bits on any number of them. */
ad_status adf_cpu_launch(adf_engine *engine, const adf_cpu_pass *pass, adf_total *totals);

/* Says how a thread is to run the pass's boxes. It is asked before each run of a pass. */
typedef ad_status adf_runner_choice(adf_engine *engine, adf_cpu_pass *pass);
adf_runner_choice adf_choose_interpreter;

/* As an executor's `run`. */
ad_status adf_cpu_run(adf_engine *engine, adf_plan *plan, adf_total *totals,
                      adf_runner_choice *choose);
ad_status adf_cpu_interpret(adf_engine *engine, adf_plan *plan, adf_total *totals);

/* Tallies a plain array with vectors, on threads. */
ad_status adf_cpu_reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally);

#endif
