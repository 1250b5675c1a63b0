/* The benchmark's command line. */
#ifndef ADFOLD_BENCH_OPTIONS_H
#define ADFOLD_BENCH_OPTIONS_H

#include "trial.h"

enum { MAX_CHOICES = 64, EXIT_USAGE = 2 };

/* The distinct items of a comma list, in order. */
typedef struct {
  int count;
  const char *items[MAX_CHOICES];
} list;

typedef struct {
  const char *size, *expected_path;
  list workloads, executors;
  int form_count, thread_count;
  const form *forms[MAX_CHOICES];
  int threads[MAX_CHOICES];
  bool csv;
} options;

/* Exits after --help, or with a message after a bad flag. The result points into argv. */
options options_parse(int argc, char **argv);

#endif
