/* The cost of the jit's first call. A process keeps the code that it has loaded, so each call runs
 * in a new one, with a cache folder of its own. */
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "extra.h"

static void fail(const char *what) {
  fprintf(stderr, "extra: %s failed\n", what);
  exit(EXIT_FAILURE);
}

/* The small size leaves little but the compiler and the loader to time. */
void run_first_call(const request *r) {
  request jit = {.executor = "jit", .small = true};
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const char *name = workloads[k].name;
    if (!kernel_of(name) || !is_asked_for(r, name)) continue;
    expected row = row_of(&jit, name);
    problem p = workloads[k].create(row.n);
    printf(" %10.1f", time_entry(&jit, kernel_of(name), &p, row).first_ms);
    problem_destroy(&p);
  }
}

static void call_in_new_process(const char *name) {
  char *arguments[] = {"extra", "first-call", (char *)name, NULL};
  pid_t child;
  int status;
  fflush(stdout);
  if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0)
    fail("a first call");
}

/* Returns how many files the folder held. */
static size_t remove_folder(const char *folder) {
  char pattern[PATH_MAX];
  glob_t found = {0};
  snprintf(pattern, sizeof pattern, "%s/*", folder);
  size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
  for (size_t k = 0; k < count; k++) unlink(found.gl_pathv[k]);
  globfree(&found);
  rmdir(folder);
  return count;
}

void run_compiling(const request *r) {
  printf("%-12s %10s %10s %7s\n", "workload", "empty ms", "cached ms", "passes");
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const char *name = workloads[k].name;
    if (!kernel_of(name) || !is_asked_for(r, name)) continue;
    char folder[] = "/tmp/adfold-extra-XXXXXX";
    if (!mkdtemp(folder) || setenv("ADFOLD_CACHE", folder, 1) != 0) fail("making a cache folder");
    printf("%-12s", name);
    call_in_new_process(name);
    call_in_new_process(name);
    printf(" %7zu\n", remove_folder(folder));
  }
}
