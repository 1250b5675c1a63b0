/* How a team works through a few tasks. Each thread has its own share, which is the same every time
 * and so stays in its cache. Then it takes whatever the others have not begun. */
#ifndef ADFOLD_TAPE_BASE_SHARE_H
#define ADFOLD_TAPE_BASE_SHARE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "tape/base/checkers.h"

typedef struct adf_share {
  _Atomic bool *taken; /* by task; all false at the start */
  int tasks, begin, end, tried;
} adf_share;

static inline adf_share adf_share_of(int tasks, _Atomic bool *taken, int thread, int team) {
  return (adf_share){taken, tasks, tasks * thread / team, tasks * (thread + 1) / team, 0};
}

/* A task for this thread, or -1 once all are taken. Other shares are tried from their ends. */
static inline int adf_next_task(adf_share *share) {
  while (share->tried < (ADF_THREADS_HELP ? share->tasks : share->end - share->begin)) {
    int own = share->end - share->begin, turn = share->tried++;
    int task =
        turn < own ? share->begin + turn : (share->end - 1 - turn + share->tasks) % share->tasks;
    if (!atomic_load_explicit(&share->taken[task], memory_order_relaxed) &&
        !atomic_exchange_explicit(&share->taken[task], true, memory_order_relaxed))
      return task;
  }
  return -1;
}

#endif
