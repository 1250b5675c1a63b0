/* JAX as a peer: runs ../reference.py, and checks and reports what it prints. */
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peers.h"

#define ENTRY(name) {.workload = #name},
static const form_entry entries[] = {WORKLOADS(ENTRY){0}};

const form jax_form = {.name = "jax", .entries = entries};

/* OpenMP may have bound this thread to one core, and a child would inherit that. */
static void unbind(cpu_set_t all) {
  for (int place = 0; place < omp_get_num_places(); place++) {
    int processors[CPU_SETSIZE];
    omp_get_place_proc_ids(place, processors);
    for (int k = 0; k < omp_get_place_num_procs(place); k++) CPU_SET((size_t)processors[k], &all);
  }
  sched_setaffinity(0, sizeof all, &all);
}

/* Starts a command with its standard output on `output`. Returns an errno. */
static int start(const char *const *command, int output, pid_t *child) {
  cpu_set_t bound;
  sched_getaffinity(0, sizeof bound, &bound);
  unbind(bound);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  int error = posix_spawnp(child, command[0], &actions, NULL, (char *const *)command, environ);
  posix_spawn_file_actions_destroy(&actions);
  sched_setaffinity(0, sizeof bound, &bound);
  return error;
}

/* The measure of expected_error, from the three numbers in place of the whole gradient. */
static double summary_error(expected row, expected found) {
  if (isnan(found.value + found.norm + found.probe)) return NAN;
  double probe_error = fabs(found.probe - row.probe) / fmax(fabs(row.probe), row.norm);
  return fmax(fmax(fabs(found.value / row.value - 1), fabs(found.norm / row.norm - 1)),
              probe_error);
}

outcome jax_measure(const char *name, const char *size, int threads, expected row) {
  outcome result = {NAN, NAN, NAN};
  FILE *output = tmpfile();
  if (!output) {
    perror("bench: no temporary file for JAX's output");
    return result;
  }
  char count[16];
  snprintf(count, sizeof count, "%d", threads);
  const char *chosen = getenv("ADFOLD_PYTHON"), *python = chosen ? chosen : "python3";
  const char *script = BENCH_FOLDER "/reference.py";
  const char *command[] = {python,       script, "--time",    "--size", size,
                           "--workload", name,   "--threads", count,    NULL};
  /* A count of threads keeps JAX on the CPU. */
  if (!strcmp(size, "gpu")) command[sizeof command / sizeof *command - 3] = NULL;
  pid_t child;
  int status = 0, error = start(command, fileno(output), &child);
  if (!error) waitpid(child, &status, 0);

  expected found;
  double ms;
  rewind(output);
  if (!error && !status &&
      fscanf(output, "%*s %*[^,],%lf,%*f,%lf,%lf,%lf", &ms, &found.value, &found.norm,
             &found.probe) == 4)
    result = (outcome){ms, NAN, summary_error(row, found)};
  else
    fprintf(stderr, "bench: %s %s: %s; set ADFOLD_PYTHON to a Python that has JAX\n", python,
            script, error ? strerror(error) : "it failed");
  fclose(output);
  return result;
}
