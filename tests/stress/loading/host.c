/* Loads a plugin into a process whose threads are already running, has them all use it, and closes
 * it, three times over. The threads end after the last closing. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

enum { THREADS = 2, ROUNDS = 3 };

static pthread_barrier_t barrier;
static bool (*all_forms_are_right)(void);
static _Atomic int successes;

static void use_plugin(void) {
  pthread_barrier_wait(&barrier);
  if (all_forms_are_right) successes += all_forms_are_right();
  pthread_barrier_wait(&barrier);
}

static void *work(void *data) {
  for (int round = 0; round < ROUNDS; round++) use_plugin();
  pthread_barrier_wait(&barrier);
  return data;
}

int main(int count, char **arguments) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (int k = 0; k < THREADS; k++) pthread_create(&threads[k], NULL, work, NULL);
  for (int round = 0; round < ROUNDS; round++) {
    void *plugin = dlopen(arguments[count - 1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return puts(dlerror()), 1;
    *(void **)&all_forms_are_right = dlsym(plugin, "all_forms_are_right");
    use_plugin();
    dlclose(plugin);
  }
  pthread_barrier_wait(&barrier);
  for (int k = 0; k < THREADS; k++) pthread_join(threads[k], NULL);
  return successes != ROUNDS * (THREADS + 1);
}
