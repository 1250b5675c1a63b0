/* The program's own thread starts each compiler, since that reads the environment. A thread of ours
 * then waits for it and publishes the result, so that other processes that are waiting for the same
 * code get it even if this one runs no more kernels. */
#include "executors/jit/background.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { MOST_JOBS = 2 };

typedef struct {
  adf_routine *routine; /* null once the job has finished */
  adf_build *build;
  pthread_t thread;
  bool has_thread; /* that is yet to be joined */
} job;

/* A fork takes the lock too, so it never copies a thread that is half way through dlopen. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job jobs[MOST_JOBS];
static bool is_closed;

/* A build that fails in the cache is tried once more outside it. */
static void note_outcome(adf_routine *routine, const adf_build *build, void *code) {
  if (code) {
    routine->code = code;
    return;
  }
  if (build->lacked_memory) return;
  routine->has_failed_in_cache = true;
  if (!build->is_for_cache && !routine->failure) routine->failure = strdup(build->failure);
}

static void *finish_job(void *data) {
  job *j = data;
  /* The compiler is not reaped yet, so that its id stays safe to kill until the lock is held. */
  siginfo_t ending;
  while (waitid(P_PID, (id_t)j->build->child, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR)
    continue;
  pthread_mutex_lock(&lock);
  if (is_closed)
    adf_build_abandon(j->build);
  else
    note_outcome(j->routine, j->build, adf_build_finish(j->build));
  adf_build_destroy(j->build);
  j->routine = NULL;
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void stop_jobs(void) {
  pthread_mutex_lock(&lock);
  is_closed = true;
  for (job *j = jobs; j < jobs + MOST_JOBS; j++)
    if (j->routine) kill(-j->build->child, SIGKILL);
  pthread_mutex_unlock(&lock);
  for (job *j = jobs; j < jobs + MOST_JOBS; j++)
    if (j->has_thread) pthread_join(j->thread, NULL);
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

/* The compilers, their folders and their claims are the parent's. */
static void in_child(void) {
  for (job *j = jobs; j < jobs + MOST_JOBS; j++) {
    if (j->routine) adf_cache_disown(&j->build->claim);
    if (j->routine) adf_build_destroy(j->build);
    *j = (job){0};
  }
  pthread_mutex_unlock(&lock);
}

static void install_handlers(void) {
  is_closed = pthread_atfork(before_fork, in_parent, in_child) != 0 || atexit(stop_jobs) != 0;
}

static bool try_to_lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_handlers);
  return pthread_mutex_trylock(&lock) == 0;
}

static job *free_job_for(const adf_routine *routine) {
  job *found = NULL;
  for (job *j = jobs; j < jobs + MOST_JOBS; j++) {
    if (j->routine == routine) return NULL;
    if (!j->routine) found = j;
  }
  return is_closed || routine->code ? NULL : found;
}

bool adf_background_has_room(const adf_routine *routine) {
  if (!try_to_lock()) return false;
  bool has_room = free_job_for(routine) != NULL;
  pthread_mutex_unlock(&lock);
  return has_room;
}

/* The thread blocks every signal, so that the program's handlers stay on its own threads. */
static bool start_thread(job *j) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  j->has_thread = pthread_create(&j->thread, NULL, finish_job, j) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return j->has_thread;
}

static bool start_compiler(adf_build *build, adf_routine *routine) {
  if (build->path && !routine->has_failed_in_cache) {
    if (!adf_cache_claim(build->path, &build->claim)) return false;
    void *code = adf_build_find(build, true);
    if (code) routine->code = code;
    if (code || adf_build_start(build, true, true)) return !code;
    adf_cache_release(&build->claim);
  }
  if (adf_build_start(build, false, true)) return true;
  note_outcome(routine, build, NULL);
  return false;
}

static bool start_job(job *j, adf_build *build, adf_routine *routine) {
  if (!start_compiler(build, routine)) return false;
  if (j->has_thread) pthread_join(j->thread, NULL);
  *j = (job){.routine = routine, .build = build};
  if (start_thread(j)) return true;
  j->routine = NULL;
  kill(-build->child, SIGKILL);
  adf_build_abandon(build);
  return false;
}

bool adf_build_in_background(adf_build *build, adf_routine *routine) {
  if (!try_to_lock()) return false;
  job *j = free_job_for(routine);
  bool has_started = j && start_job(j, build, routine);
  pthread_mutex_unlock(&lock);
  return has_started;
}
