/* Loads the driver and NVRTC. */
#include "executors/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

adf_cuda_functions adf_cuda;
static char failure[256];

static bool find(void *library, const char *name, void *function) {
  void *symbol = dlsym(library, name);
  memcpy(function, &symbol, sizeof symbol);
  if (!symbol)
    snprintf(failure, sizeof failure, "%s is missing; CUDA 12.1 or later is needed", name);
  return symbol != NULL;
}

#define AND_FIND(name, ...) &&find(library, #name, (void *)&adf_cuda.name)

static const char *describe(int result) {
  const char *text = NULL;
  return adf_cuda.cuGetErrorString(result, &text) == 0 ? text : "an unknown error";
}

static bool load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) snprintf(failure, sizeof failure, "there is no NVIDIA driver (%s)", dlerror());
  if (!(library ADF_CUDA_DRIVER(AND_FIND))) return false;
  int result = adf_cuda.cuInit(0);
  if (result != 0)
    snprintf(failure, sizeof failure, "there is no usable GPU (%s)", describe(result));
  return result == 0;
}

static bool load_compiler(void) {
  static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  void *library = NULL;
  for (size_t k = 0; k < sizeof names / sizeof *names && !library; k++)
    library = dlopen(names[k], RTLD_NOW | RTLD_LOCAL);
  if (!library)
    snprintf(failure, sizeof failure,
             "there is no NVRTC (%s); add the CUDA toolkit's lib64 to LD_LIBRARY_PATH", dlerror());
  return library ADF_CUDA_COMPILER(AND_FIND);
}

static void load_both(void) {
  if (load_driver()) load_compiler();
}

ad_status adf_cuda_load(adf_engine *engine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_both);
  if (!failure[0]) return AD_OK;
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
