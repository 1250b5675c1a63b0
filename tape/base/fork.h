/* What a child process inherits from fork. */
#ifndef ADFOLD_TAPE_BASE_FORK_H
#define ADFOLD_TAPE_BASE_FORK_H

#include <pthread.h>

/* A child has only the thread that forked, so a lock that another thread held would stay locked.
 * This has fork wait for a static mutex, under which no other such mutex may be taken. */
#define ADF_HOLD_ACROSS_FORK(mutex)                                   \
  static void hold_##mutex(void) { pthread_mutex_lock(&mutex); }      \
  static void release_##mutex(void) { pthread_mutex_unlock(&mutex); } \
  __attribute__((constructor)) static void guard_##mutex(void) {      \
    pthread_atfork(hold_##mutex, release_##mutex, release_##mutex);   \
  }

/* How many threads the calling thread may lead, of those that are wanted. */
int adf_usable_threads(int wanted);

#endif
