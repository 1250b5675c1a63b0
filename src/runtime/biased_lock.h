/* A lock that costs its favoured thread no atomic instruction, until another thread first wants it.
 * Nearly every tape's kernels are built by one thread, which takes the lock once for each node.
 *
 * The favoured thread says that it is inside, and then checks that it is still favoured. Another
 * thread ends the favour, and then waits until the first is outside. Each must see the other's
 * store, which needs a fence on both sides, and the second thread has the operating system run one
 * on all the process's threads. From then on the lock is a plain mutex. */
#ifndef ADFOLD_RUNTIME_BIASED_LOCK_H
#define ADFOLD_RUNTIME_BIASED_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct adf_biased_lock {
  pthread_mutex_t mutex;
  _Atomic pthread_t favoured, holder; /* either may be 0 */
  atomic_bool favoured_is_inside;
} adf_biased_lock;

/* How a thread came by a lock. It may take one that it holds already. */
typedef enum adf_hold { ADF_HELD_ALREADY, ADF_HELD_BY_FAVOUR, ADF_HELD_BY_MUTEX } adf_hold;

/* Favours the calling thread, if the system has the fence. */
void adf_biased_lock_init(adf_biased_lock *lock);

void adf_lock_by_mutex(adf_biased_lock *lock);

static inline adf_hold adf_lock(adf_biased_lock *lock) {
  const pthread_t self = pthread_self();
  if (atomic_load_explicit(&lock->holder, memory_order_relaxed) == self) return ADF_HELD_ALREADY;
  adf_hold hold = ADF_HELD_BY_MUTEX;
  if (atomic_load_explicit(&lock->favoured, memory_order_relaxed) == self) {
    atomic_store_explicit(&lock->favoured_is_inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&lock->favoured, memory_order_acquire) == self)
      hold = ADF_HELD_BY_FAVOUR;
    else
      atomic_store_explicit(&lock->favoured_is_inside, false, memory_order_release);
  }
  if (hold == ADF_HELD_BY_MUTEX) adf_lock_by_mutex(lock);
  atomic_store_explicit(&lock->holder, self, memory_order_relaxed);
  return hold;
}

static inline void adf_unlock(adf_biased_lock *lock, adf_hold hold) {
  if (hold == ADF_HELD_ALREADY) return;
  atomic_store_explicit(&lock->holder, 0, memory_order_relaxed);
  if (hold == ADF_HELD_BY_FAVOUR)
    atomic_store_explicit(&lock->favoured_is_inside, false, memory_order_release);
  else
    pthread_mutex_unlock(&lock->mutex);
}

#endif
