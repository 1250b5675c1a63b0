/* See biased_lock.h. The fence on all threads is Linux's membarrier. */
#include "runtime/biased_lock.h"

#include <time.h>

static void pause_briefly(void) { nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }

#ifdef __linux__
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

static long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

static bool has_fence(void) {
  static atomic_long commands; /* negative if there are none, and 0 until that is known */
  if (commands == 0) commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

/* Registering can take milliseconds, so it waits until here. A process that has forbidden the call
 * since is left with a wait, which is thousands of times as long as a store takes to be seen. */
static void fence_all_threads(void) {
  if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0 ||
      membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
    for (int k = 0; k < 200; k++) pause_briefly();
}
#else
static bool has_fence(void) { return false; }
static void fence_all_threads(void) {}
#endif

void adf_biased_lock_init(adf_biased_lock *lock) {
  pthread_mutex_init(&lock->mutex, NULL);
  atomic_init(&lock->favoured, has_fence() ? pthread_self() : 0);
  atomic_init(&lock->holder, 0);
  atomic_init(&lock->favoured_is_inside, false);
}

void adf_lock_by_mutex(adf_biased_lock *lock) {
  pthread_mutex_lock(&lock->mutex);
  if (atomic_load_explicit(&lock->favoured, memory_order_relaxed) == 0) return;
  lock->favoured = 0;
  fence_all_threads();
  while (lock->favoured_is_inside) pause_briefly();
}
