/* GNU OpenMP keeps a pool of threads for each thread that has led a team. In a child of fork the
 * pool is still listed but its threads are gone, so the next team waits for ever, and no call can
 * make a new one. The thread that forked therefore works alone, which gives the same bits. */
#include "tape/base/fork.h"

#include <omp.h>
#include <stdbool.h>
#include <sys/single_threaded.h>

static __thread struct {
  bool may_have_pool, made_pool, lost_pool;
} self __attribute__((tls_model("initial-exec")));

/* The user's own OpenMP may have made the pool, unless the process has never had a thread. */
static void before_fork(void) { self.may_have_pool = !__libc_single_threaded; }

static void in_child(void) {
  self.lost_pool |= self.may_have_pool;

  /* The user's own regions would hang on a pool that the library made, so they run alone too. */
  if (self.made_pool) omp_set_max_active_levels(0);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, NULL, in_child);
}

int adf_usable_threads(int wanted) {
  if (self.lost_pool) return 1;
  self.made_pool |= wanted > 1;
  return wanted;
}
