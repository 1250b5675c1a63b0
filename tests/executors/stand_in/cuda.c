/* A stand-in for libcuda.so.1, whose device is the calling thread. It is stricter than a GPU. The
 * host cannot read a device address; a buffer starts as NaN and ends at a page that faults; and a
 * stray copy or a call without a context fails.
 *
 * All work is done at once, except that a host function waits for the next synchronisation.
 *
 * STAND_IN_FULL_AT=N refuses the Nth allocation. STAND_IN_NO_DEVICE hides the device.
 * STAND_IN_SM and STAND_IN_DRIVER give its architecture and the driver's version, and
 * STAND_IN_NO_LOADER makes it refuse every module.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "module.h"

enum {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  CONTEXT_IS_DESTROYED = 709
};
enum {
  MEMORY_TYPE = 2,
  DEVICE_MEMORY = 2,
  DEVICE_MAP = 2,
  MULTIPROCESSORS = 16,
  CAPABILITY_MAJOR = 75,
  CAPABILITY_MINOR = 76,
  MOST_BLOCK_THREADS = 1024
};

#define LARGEST_BUFFER ((size_t)1 << 32)
#define DEVICE_BITS (UINT64_C(0x5555) << 48) /* no host address has them */

typedef struct {
  uint64_t begin, end; /* device addresses */
  char *host, *pages;
  size_t mapped;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *buffers; /* a tree */
static long allocations, live;
static _Thread_local int contexts;
static char own_stream, pool;
static _Thread_local void (*host_function)(void *);
static _Thread_local void *host_function_data;

/* A reset destroys the context and its functions, and the next retain makes another. */
static _Atomic unsigned long long context_id = 1;
static _Atomic bool is_destroyed;

typedef struct function {
  struct function *older;
  const module *kernel;
  unsigned long long context_id;
} loaded_function;

static loaded_function *functions;

/* A reset frees pinned memory, so each piece names its context. */
typedef struct pinned {
  struct pinned *next;
  unsigned long long context_id;
  max_align_t bytes[];
} pinned;

static pinned *all_pinned;

static int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int architecture(void) { return setting("STAND_IN_SM", 90); }

static int compare(const void *left, const void *right) {
  const buffer *a = left, *b = right;
  return a->end <= b->begin ? -1 : b->end <= a->begin;
}

/* The buffer that holds all of a range, or null. */
static buffer *find(uint64_t address, size_t bytes) {
  pthread_mutex_lock(&lock);
  buffer **node = tfind(&(buffer){.begin = address, .end = address + 1}, &buffers, compare);
  buffer *found = node && bytes <= (*node)->end - address ? *node : NULL;
  pthread_mutex_unlock(&lock);
  return found;
}

static char *on_host(uint64_t address, size_t bytes) {
  const buffer *b = find(address, bytes);
  return b ? b->host + (address - b->begin) : NULL;
}

__attribute__((destructor)) static void report_leaks(void) {
  for (const pinned *p = all_pinned; p; p = p->next) live += p->context_id == context_id;
  if (live > 0 || contexts > 0)
    fprintf(stderr, "stand-in: leaked %ld buffers and %d contexts\n", live, contexts);
}

int cuDriverGetVersion(int *version) {
  *version = setting("STAND_IN_DRIVER", 13000);
  return SUCCESS;
}

int cuInit(unsigned flags) {
  return flags ? INVALID_VALUE : getenv("STAND_IN_NO_DEVICE") ? NO_DEVICE : SUCCESS;
}

int cuGetErrorString(int error, const char **text) {
  *text = error == NO_DEVICE         ? "no device"
          : error == INVALID_CONTEXT ? "no context"
          : error == INVALID_IMAGE   ? "no module"
          : error == INVALID_HANDLE  ? "no such stream"
                                     : "a bad argument";
  return SUCCESS;
}

/* The real NVRTC asks any driver that it finds for this. */
int cuGetExportTable(const void **table, const void *name) {
  (void)name;
  *table = NULL;
  return INVALID_VALUE;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return SUCCESS;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, (size_t)size, "stand-in %d", device);
  return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  (void)device;
  *value = attribute == CAPABILITY_MAJOR   ? architecture() / 10
           : attribute == CAPABILITY_MINOR ? architecture() % 10
                                           : 3 * (attribute == MULTIPROCESSORS);
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  (void)device;
  *context = &buffers;
  is_destroyed = false;
  return SUCCESS;
}

int cuDevicePrimaryCtxReset_v2(int device) {
  (void)device;
  is_destroyed = true;
  context_id++;
  return SUCCESS;
}

int cuCtxGetId(void *context, unsigned long long *id) {
  *id = context_id;
  return context != &buffers ? INVALID_CONTEXT : is_destroyed ? CONTEXT_IS_DESTROYED : SUCCESS;
}

int cuCtxPushCurrent_v2(void *context) {
  if (context != &buffers) return INVALID_CONTEXT;
  if (is_destroyed) return CONTEXT_IS_DESTROYED;
  contexts++;
  return SUCCESS;
}

int cuCtxPopCurrent_v2(void **context) {
  if (contexts == 0) return INVALID_CONTEXT;
  contexts--;
  *context = &buffers;
  return SUCCESS;
}

static bool is_full(void) {
  const char *setting = getenv("STAND_IN_FULL_AT");
  pthread_mutex_lock(&lock);
  long beyond = setting ? ++allocations - strtol(setting, NULL, 10) : -1;
  pthread_mutex_unlock(&lock);
  return beyond == 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  if (contexts == 0) return INVALID_CONTEXT;
  if (bytes == 0) return INVALID_VALUE;
  if (is_full() || bytes > LARGEST_BUFFER) return OUT_OF_MEMORY;
  size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
  buffer *b = malloc(sizeof *b);
  char *pages =
      mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!b || pages == MAP_FAILED) abort();
  mprotect(pages + usable, page, PROT_NONE);
  memset(pages, 0xff, usable);
  char *host = pages + usable - bytes;
  *address = (uintptr_t)host | DEVICE_BITS;
  *b = (buffer){*address, *address + bytes, host, pages, usable + page};
  pthread_mutex_lock(&lock);
  bool listed = tsearch(b, &buffers, compare) != NULL;
  live += listed;
  pthread_mutex_unlock(&lock);
  if (listed) return SUCCESS;
  munmap(pages, b->mapped);
  free(b);
  return OUT_OF_MEMORY;
}

int cuMemFree_v2(uint64_t address) {
  if (contexts == 0) return INVALID_CONTEXT;
  buffer *b = find(address, 0);
  if (!b || b->begin != address) abort(); /* the executor cannot report this */
  pthread_mutex_lock(&lock);
  tdelete(b, &buffers, compare);
  live--;
  pthread_mutex_unlock(&lock);
  munmap(b->pages, b->mapped);
  free(b);
  return SUCCESS;
}

static int check(const void *stream) {
  return contexts == 0                     ? INVALID_CONTEXT
         : stream && stream != &own_stream ? INVALID_HANDLE
                                           : SUCCESS;
}

int cuStreamCreate(void **stream, unsigned flags) {
  (void)flags;
  *stream = &own_stream;
  return check(NULL);
}

int cuStreamDestroy_v2(void *stream) { return check(stream); }

int cuStreamGetCtx(void *stream, void **context) {
  *context = &buffers;
  return check(stream);
}

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
  host_function = function;
  host_function_data = data;
  return check(stream);
}

int cuStreamSynchronize(void *stream) {
  if (host_function) host_function(host_function_data);
  host_function = NULL;
  return check(stream);
}

int cuMemPoolCreate(void **made, const void *properties) {
  *made = &pool;
  return properties ? SUCCESS : INVALID_VALUE;
}

int cuMemPoolSetAttribute(void *given, int attribute, void *value) {
  return given == &pool && attribute && value ? SUCCESS : INVALID_VALUE;
}

int cuMemPoolTrimTo(void *given, size_t bytes) {
  return given == &pool && !bytes ? SUCCESS : INVALID_VALUE;
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, void *given, void *stream) {
  return given != &pool  ? INVALID_VALUE
         : check(stream) ? check(stream)
                         : cuMemAlloc_v2(address, bytes);
}

int cuMemFreeAsync(uint64_t address, void *stream) {
  return check(stream) ? check(stream) : cuMemFree_v2(address);
}

int cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
  if (contexts == 0 || flags != DEVICE_MAP) return contexts ? INVALID_VALUE : INVALID_CONTEXT;
  pinned *made = is_full() ? NULL : malloc(sizeof *made + bytes);
  if (!made) return OUT_OF_MEMORY;
  pthread_mutex_lock(&lock);
  *made = (pinned){all_pinned, context_id};
  all_pinned = made;
  pthread_mutex_unlock(&lock);
  *host = memset(made->bytes, 0xff, bytes);
  return SUCCESS;
}

int cuMemHostGetDevicePointer_v2(uint64_t *address, void *host, unsigned flags) {
  *address = (uintptr_t)host | DEVICE_BITS;
  return flags ? INVALID_VALUE : check(NULL);
}

int cuMemFreeHost(void *host) {
  pthread_mutex_lock(&lock);
  pinned **link = &all_pinned;
  while (*link && (*link)->bytes != host) link = &(*link)->next;
  pinned *found = *link;
  if (!found || found->context_id != context_id) abort(); /* the executor cannot report this */
  *link = found->next;
  pthread_mutex_unlock(&lock);
  free(found);
  return check(NULL);
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, uint64_t address) {
  for (unsigned k = 0; k < count; k++)
    *(int *)values[k] = attributes[k] == MEMORY_TYPE && find(address, 1) ? DEVICE_MEMORY : 0;
  return SUCCESS;
}

static int copy(void *to, const void *from, size_t bytes, void *stream) {
  if (check(stream) || !to || !from) return check(stream) ? check(stream) : INVALID_VALUE;
  memcpy(to, from, bytes);
  return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream) {
  return copy(on_host(to, bytes), from, bytes, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, void *stream) {
  return copy(to, on_host(from, bytes), bytes, stream);
}

int cuMemsetD8Async(uint64_t address, unsigned char byte, size_t bytes, void *stream) {
  char *host = on_host(address, bytes);
  if (check(stream) || !host) return check(stream) ? check(stream) : INVALID_VALUE;
  memset(host, byte, bytes);
  return SUCCESS;
}

int cuModuleLoadData(void **library, const void *image) {
  if (contexts == 0) return INVALID_CONTEXT;
  *library = getenv("STAND_IN_NO_LOADER") ? NULL : dlopen(image, RTLD_NOW | RTLD_LOCAL);
  return *library ? SUCCESS : INVALID_IMAGE;
}

int cuModuleGetFunction(loaded_function **function, void *library, const char *name) {
  const module *kernel = strcmp(name, "run") == 0 ? dlsym(library, "stand_in_module") : NULL;
  if (!kernel) return INVALID_VALUE;
  *function = malloc(sizeof **function);
  if (!*function) return OUT_OF_MEMORY;
  pthread_mutex_lock(&lock);
  **function = (loaded_function){functions, kernel, context_id};
  functions = *function;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                size_t shared_bytes) {
  *blocks = 2;
  return kernel && threads > 0 && !shared_bytes ? check(NULL) : INVALID_VALUE;
}

int cuLaunchKernel(const loaded_function *function, unsigned blocks_x, unsigned blocks_y,
                   unsigned blocks_z, unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, void *stream, void **parameters, void **extra) {
  if (check(stream)) return check(stream);
  if (function->context_id != context_id) return INVALID_HANDLE;
  const module *kernel = function->kernel;
  if (blocks_x == 0 || threads_x == 0 || threads_x > MOST_BLOCK_THREADS ||
      blocks_y * blocks_z * threads_y * threads_z != 1 || shared_bytes || extra ||
      kernel->argument_bytes > (architecture() < 70 ? 4096U : 32764U))
    return INVALID_VALUE;
  pthread_mutex_lock(&lock); /* a module has one threadIdx */
  kernel->run(parameters[0], blocks_x, threads_x);
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}
