/* The cost of a first call on jit, or on cuda if that is asked for. A process keeps the code that
 * it has loaded, so each call runs in a new one, with a cache folder of its own. */
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "extra.h"

static void fail(const char *what) {
  fprintf(stderr, "extra: %s failed\n", what);
  exit(EXIT_FAILURE);
}

/* For jit, the small size leaves little but the compiler and the loader to time. On a GPU the first
 * call also transposes the maps and fills the pool, so it has its full size. */
void run_first_call(const request *r) {
  bool on_gpu = !strcmp(r->executor, "cuda");
  request own = {
      .executor = on_gpu ? "cuda" : "jit", .small = !on_gpu || r->small, .is_gpu_size = on_gpu};
  for (int k = 0; k < WORKLOAD_COUNT; k++) {
    const char *name = workloads[k].name;
    if (!kernel_of(name) || !is_asked_for(r, name)) continue;
    expected row = row_of(&own, name);
    problem p = workloads[k].create(row.n);
    printf(" %10.1f", time_entry(&own, kernel_of(name), &p, row).first_ms);
    problem_destroy(&p);
  }
}

static void call_in_new_process(const request *r, const char *name) {
  char *arguments[] = {"extra",      "--executor", (char *)r->executor,
                       "first-call", (char *)name, r->small ? "--small" : NULL,
                       NULL};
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
    setenv("CUDA_CACHE_DISABLE", "1", 1); /* NVRTC has a cache of its own */
    printf("%-12s", name);
    call_in_new_process(r, name);
    call_in_new_process(r, name);
    printf(" %7zu\n", remove_folder(folder));
  }
}
