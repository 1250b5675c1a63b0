/* The parts of the extra benchmark, and what they share. A wrong result ends the program. */
#ifndef ADFOLD_BENCH_EXTRA_H
#define ADFOLD_BENCH_EXTRA_H

#include "models/models.h"

typedef struct {
  const char *executor;
  const char *only; /* the one case to run, or null */
  bool small, is_gpu_size, explain;
} request;

typedef struct {
  double first_ms, ms, bytes;
} timing;

bool is_asked_for(const request *r, const char *name);

/* The size's name in expected.csv. */
const char *size_of(const request *r);

/* A workload's row of expected.csv, at the size that was asked for. */
expected row_of(const request *r, const char *name);

/* A workload's kernel, or null. */
const form_entry *kernel_of(const char *name);

/* Exits unless the error is within the tolerance. The tape, which may be null, has the cause. */
void insist(const char *name, double error, const ad_tape *tape);

/* Checks a first evaluation against `row`, and then takes the best of several. */
timing time_entry(const request *r, const form_entry *entry, const problem *p, expected row);

/* The best time of several calls, in milliseconds. */
double best_ms(void (*call)(const void *data), const void *data);

void run_applications(const request *r);
void run_models(const request *r);
void run_meshes(const request *r);
void run_checkpoint(const request *r);
void run_scaling(const request *r);
void run_compiling(const request *r);
void run_first_call(const request *r);

#endif
