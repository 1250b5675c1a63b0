/* Loads the driver and NVRTC. */
#include "executors/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

adf_cuda_functions adf_cuda;
static char failure[256];
static bool is_forked;

/* Null, or the name if it is missing. */
static const char *find(void *library, const char *name, void *function) {
  void *symbol = dlsym(library, name);
  memcpy(function, (const void *)&symbol, sizeof symbol);
  return symbol ? NULL : name;
}

#define FIND(name, ...) \
  if (!missing) missing = find(library, #name, (void *)&functions->name);

static const char *find_driver_functions(void *library, adf_cuda_functions *functions) {
  const char *missing = NULL;
  ADF_CUDA_DRIVER(FIND)
  return missing;
}

const char *adf_nvrtc_load(const char *name, adf_nvrtc_functions *functions) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  const char *missing = library ? NULL : "";
  ADF_CUDA_COMPILER(FIND)
  return missing;
}

static const char *describe(int result) {
  const char *text = NULL;
  return adf_cuda.cuGetErrorString(result, &text) == 0 ? text : "an unknown error";
}

static void note_fork(void) { is_forked = true; }

static void load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    snprintf(failure, sizeof failure, "there is no NVIDIA driver (%s)", dlerror());
    return;
  }
  const char *missing = find_driver_functions(library, &adf_cuda);
  if (missing) {
    snprintf(failure, sizeof failure, "%s is missing; a driver for CUDA 12.1 or later is needed",
             missing);
    return;
  }
  pthread_atfork(NULL, NULL, note_fork);
  int result = adf_cuda.cuInit(0);
  if (result != 0)
    snprintf(failure, sizeof failure, "there is no usable GPU (%s)", describe(result));
}

ad_status adf_cuda_check_process(adf_engine *engine) {
  if (!is_forked) return AD_OK;
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                         "the cuda executor cannot run: this process was forked after CUDA had "
                         "started, and CUDA does not survive a fork; fork before the first kernel, "
                         "or start workers with exec (\"spawn\" in Python's multiprocessing)");
}

ad_status adf_cuda_load(adf_engine *engine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!is_forked) pthread_once(&once, load_driver);
  if (!failure[0]) return adf_cuda_check_process(engine);
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR, "the cuda executor cannot run: %s; use simd",
                         failure);
}

ad_status adf_cuda_check(adf_engine *engine, int result) {
  if (result == 0) return AD_OK;
  if (result == ADF_CUDA_ERROR_OUT_OF_MEMORY)
    return adf_engine_fail(
        engine, AD_ERROR_MEMORY,
        "the GPU's memory ran out; release arrays that are done with, or reset the tape");
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR, "CUDA failed: %s", describe(result));
}
