/* The forms in Python, which are JAX and our own package. Each is a script in the folder above, and
 * this checks and reports what it prints. */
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
/* NumPy cannot express `pendulum`, which is one scalar after another. */
#define ARRAY_WORKLOADS(X) \
  X(max) X(cfl) X(rosenbrock) X(lse) X(fit) X(springs) X(pairs) X(burgers) X(ocean)
static const form_entry array_entries[] = {ARRAY_WORKLOADS(ENTRY){0}};

const form jax_form = {.name = "jax", .entries = entries};
const form python_form = {.name = "python", .entries = array_entries};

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

outcome script_measure(const form *chosen, const char *name, const char *size, int threads,
                       expected row) {
  outcome result = {NAN, NAN, NAN};
  FILE *output = tmpfile();
  if (!output) {
    perror("bench: no temporary file for a script's output");
    return result;
  }
  char count[16];
  snprintf(count, sizeof count, "%d", threads);
  const char *named = getenv("ADFOLD_PYTHON"), *python = named ? named : "python3";
  const bool is_jax = chosen == &jax_form;
  const char *script = is_jax ? BENCH_FOLDER "/reference.py" : BENCH_FOLDER "/numpy_code.py";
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
    fprintf(stderr, "bench: %s %s: %s; set ADFOLD_PYTHON to a Python that has %s\n", python, script,
            error ? strerror(error) : "it failed", is_jax ? "JAX" : "adfold");
  fclose(output);
  return result;
}
