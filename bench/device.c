/* See device.h. */
#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void (*any_function)(void);

static void check(const char *name, int result) {
  if (result == 0) return;
  fprintf(stderr, "bench: %s failed with CUDA's error %d\n", name, result);
  exit(EXIT_FAILURE);
}

static any_function find(const char *name) {
  static void *driver;
  if (!driver) driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void *symbol = driver ? dlsym(driver, name) : NULL;
  check(name, !symbol);
  any_function function;
  memcpy(&function, &symbol, sizeof function);
  return function;
}

#define DRIVER(name, types, ...) check(#name, ((int(*) types)find(#name))(__VA_ARGS__))

static void enter(void) {
  static void *context;
  if (!context) DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
  DRIVER(cuCtxPushCurrent_v2, (void *), context);
}

#define CALL(...) \
  (enter(), DRIVER(__VA_ARGS__), DRIVER(cuCtxPopCurrent_v2, (void **), &(void *){NULL}))

void *device_create(const void *host, size_t bytes) {
  void *buffer = NULL;
  CALL(cuMemAlloc_v2, (void **, size_t), &buffer, bytes);
  if (host) device_write(buffer, host, bytes);
  return buffer;
}

void device_free(void *buffer) {
  if (buffer) CALL(cuMemFree_v2, (void *), buffer);
}

void device_write(void *buffer, const void *host, size_t bytes) {
  CALL(cuMemcpyHtoDAsync_v2, (void *, const void *, size_t, void *), buffer, host, bytes, NULL);
  device_wait(NULL);
}

void device_read(void *host, const void *buffer, size_t bytes) {
  CALL(cuMemcpyDtoHAsync_v2, (void *, const void *, size_t, void *), host, buffer, bytes, NULL);
  device_wait(NULL);
}

void device_wait(void *stream) { CALL(cuStreamSynchronize, (void *), stream); }

void *device_stream_create(void) {
  enum { NON_BLOCKING = 1 };
  void *stream = NULL;
  CALL(cuStreamCreate, (void **, unsigned), &stream, NON_BLOCKING);
  return stream;
}

void device_stream_destroy(void *stream) { CALL(cuStreamDestroy_v2, (void *), stream); }

void device_stream_call(void *stream, void (*function)(void *), void *data) {
  CALL(cuLaunchHostFunc, (void *, void (*)(void *), void *), stream, function, data);
}
