/* Loads the driver and NVRTC, and compiles and launches kernels. */
#include "executors/cuda/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "executors/loaded.h"
#include "tape/threads.h"

enum { THREADS_PER_BLOCK = 256 };

static adf_cuda cuda;
static char open_failure[256];

static bool find(void *library, const char *name, void *function) {
  void *symbol = dlsym(library, name);
  memcpy(function, &symbol, sizeof symbol);
  if (!symbol)
    snprintf(open_failure, sizeof open_failure, "%s is missing; CUDA 12.1 or later is needed",
             name);
  return symbol != NULL;
}

#define FIND(library, name) find(library, #name, (void *)&cuda.name)

static const char *describe(int result) {
  const char *text = NULL;
  return cuda.cuGetErrorString(result, &text) == 0 ? text : "an unknown error";
}

static bool open_device(void) {
  int device = 0, major = 0, minor = 0, result = cuda.cuInit(0);
  if (result == 0) result = cuda.cuDeviceGet(&device, 0);
  if (result == 0) result = cuda.cuDeviceGetName(cuda.device_name, sizeof cuda.device_name, device);
  if (result == 0) result = cuda.cuDeviceGetAttribute(&major, ADF_CUDA_CAPABILITY_MAJOR, device);
  if (result == 0) result = cuda.cuDeviceGetAttribute(&minor, ADF_CUDA_CAPABILITY_MINOR, device);
  if (result == 0) result = cuda.cuDevicePrimaryCtxRetain(&cuda.context, device);
  if (result != 0)
    snprintf(open_failure, sizeof open_failure, "there is no usable GPU (%s)", describe(result));
  cuda.architecture = 10 * major + minor;
  return result == 0;
}

static bool open_driver(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!driver)
    snprintf(open_failure, sizeof open_failure, "there is no NVIDIA driver (%s)", dlerror());
  return driver && FIND(driver, cuInit) && FIND(driver, cuGetErrorString) &&
         FIND(driver, cuDeviceGet) && FIND(driver, cuDeviceGetName) &&
         FIND(driver, cuDeviceGetAttribute) && FIND(driver, cuDevicePrimaryCtxRetain) &&
         FIND(driver, cuCtxPushCurrent_v2) && FIND(driver, cuCtxPopCurrent_v2) &&
         FIND(driver, cuMemAlloc_v2) && FIND(driver, cuMemFree_v2) &&
         FIND(driver, cuMemGetAddressRange_v2) && FIND(driver, cuMemcpyHtoD_v2) &&
         FIND(driver, cuMemcpyDtoH_v2) && FIND(driver, cuMemsetD8_v2) &&
         FIND(driver, cuModuleLoadData) && FIND(driver, cuModuleGetFunction) &&
         FIND(driver, cuLaunchKernel);
}

static bool open_compiler(void) {
  static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  void *nvrtc = NULL;
  for (size_t k = 0; k < sizeof names / sizeof *names && !nvrtc; k++)
    nvrtc = dlopen(names[k], RTLD_NOW | RTLD_LOCAL);
  if (!nvrtc)
    snprintf(open_failure, sizeof open_failure,
             "there is no NVRTC (%s); add the CUDA toolkit's lib64 to LD_LIBRARY_PATH", dlerror());
  return nvrtc && FIND(nvrtc, nvrtcCreateProgram) && FIND(nvrtc, nvrtcCompileProgram) &&
         FIND(nvrtc, nvrtcGetProgramLogSize) && FIND(nvrtc, nvrtcGetProgramLog) &&
         FIND(nvrtc, nvrtcGetCUBINSize) && FIND(nvrtc, nvrtcGetCUBIN) &&
         FIND(nvrtc, nvrtcDestroyProgram);
}

static void open_all(void) {
  fenv_t traps = adf_mask_traps();
  if (open_driver() && open_device()) open_compiler();
  adf_restore_traps(&traps);
}

const adf_cuda *adf_cuda_open(adf_engine *engine) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_all);
  if (!open_failure[0]) return &cuda;
  adf_engine_fail(engine, AD_ERROR_EXECUTOR, "the cuda executor cannot run: %s; use simd",
                  open_failure);
  return NULL;
}

ad_status adf_cuda_check(adf_engine *engine, int result) {
  if (result == 0) return AD_OK;
  if (result == ADF_CUDA_OUT_OF_MEMORY)
    return adf_engine_fail(
        engine, AD_ERROR_MEMORY,
        "the GPU's memory ran out; release arrays that are done with, or reset the tape");
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR, "CUDA failed: %s", describe(result));
}

typedef struct {
  adf_engine *engine;
  const char *source;
} job;

static ad_status report_log(adf_engine *engine, void *program) {
  size_t size = 0;
  char *log = cuda.nvrtcGetProgramLogSize(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
  if (log) cuda.nvrtcGetProgramLog(program, log);
  adf_engine_fail(engine, AD_ERROR_EXECUTOR, "NVRTC failed for sm_%d: %s", cuda.architecture,
                  log ? log : "");
  free(log);
  return AD_ERROR_EXECUTOR;
}

static ad_status compile(void *data, void **function) {
  const job *j = data;
  char target[32];
  snprintf(target, sizeof target, "--gpu-architecture=sm_%d", cuda.architecture);
  /* A max recomputes its terms to find the ties, so a*b + c must round alike wherever it stands. */
  const char *const options[] = {target, "--fmad=false", "--device-int128", "--disable-warnings"};
  void *program = NULL, *module = NULL;
  if (cuda.nvrtcCreateProgram(&program, j->source, "adfold.cu", 0, NULL, NULL) != 0)
    return AD_ERROR_MEMORY;
  size_t size = 0;
  bool compiled =
      cuda.nvrtcCompileProgram(program, sizeof options / sizeof *options, options) == 0 &&
      cuda.nvrtcGetCUBINSize(program, &size) == 0;
  char *cubin = compiled ? malloc(size) : NULL;
  ad_status status = !compiled ? report_log(j->engine, program)
                     : cubin && cuda.nvrtcGetCUBIN(program, cubin) == 0 ? AD_OK
                                                                        : AD_ERROR_MEMORY;
  if (status == AD_OK) status = adf_cuda_check(j->engine, cuda.cuModuleLoadData(&module, cubin));
  if (status == AD_OK)
    status = adf_cuda_check(j->engine, cuda.cuModuleGetFunction(function, module, "run"));
  free(cubin);
  cuda.nvrtcDestroyProgram(&program);
  return status;
}

ad_status adf_cuda_launch(adf_engine *engine, const char *source, int64_t threads,
                          void *arguments) {
  void *function = NULL;
  ad_status status =
      adf_find_or_load(source, strlen(source), compile, &(job){engine, source}, &function);
  if (status != AD_OK) return status;
  unsigned blocks = (unsigned)adf_pieces(threads, THREADS_PER_BLOCK);
  return adf_cuda_check(engine, cuda.cuLaunchKernel(function, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1,
                                                    0, NULL, &arguments, NULL));
}
