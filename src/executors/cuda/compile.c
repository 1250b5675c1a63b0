/* See compile.h. */
#include "executors/cuda/compile.h"

#include <stdlib.h>

#include "executors/cache.h"

static ad_status report_log(adf_engine *engine, void *program) {
  size_t size = 0;
  char *log = adf_cuda.nvrtcGetProgramLogSize(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
  if (log) adf_cuda.nvrtcGetProgramLog(program, log);
  adf_engine_fail(engine, AD_ERROR_EXECUTOR, "NVRTC failed for sm_%d: %s",
                  adf_gpu_of(engine)->device->architecture, log ? log : "");
  free(log);
  return AD_ERROR_EXECUTOR;
}

/* The caller frees the cubin. */
static ad_status make_cubin(adf_engine *engine, const char *source, int count,
                            const char *const *options, char **cubin, size_t *size) {
  void *program = NULL;
  if (adf_cuda.nvrtcCreateProgram(&program, source, "adfold.cu", 0, NULL, NULL) != 0)
    return AD_ERROR_MEMORY;
  ad_status status = AD_OK;
  if (adf_cuda.nvrtcCompileProgram(program, count, options) != 0 ||
      adf_cuda.nvrtcGetCUBINSize(program, size) != 0)
    status = report_log(engine, program);
  if (status == AD_OK) *cubin = malloc(*size);
  if (status == AD_OK && (!*cubin || adf_cuda.nvrtcGetCUBIN(program, *cubin) != 0))
    status = AD_ERROR_MEMORY;
  adf_cuda.nvrtcDestroyProgram(&program);
  return status;
}

ad_status adf_gpu_compile(adf_engine *engine, const char *source, void **function) {
  enum { MINIMAL_SINCE = 1204 };
  int major = 0, minor = 0;
  adf_cuda.nvrtcVersion(&major, &minor);
  char target[32], *key = NULL;
  snprintf(target, sizeof target, "--gpu-architecture=sm_%d",
           adf_gpu_of(engine)->device->architecture);
  /* A max recomputes its terms to find the ties, so a*b + c must round alike wherever it stands. */
  const char *const options[] = {target, "--fmad=false", "--device-int128", "--disable-warnings",
                                 "--minimal"};
  int count = (int)(sizeof options / sizeof *options) - (100 * major + minor < MINIMAL_SINCE);
  if (asprintf(&key, "NVRTC %d.%d %s %s\n%s", major, minor, target, options[1], source) < 0)
    return AD_ERROR_MEMORY;

  char *folder = adf_cache_folder(), *path = folder ? adf_cache_path(folder, key, "cubin") : NULL;
  char *cubin = path ? adf_cache_read(path, key) : NULL;
  ad_status status = AD_OK;
  if (!cubin) {
    size_t size = 0;
    status = make_cubin(engine, source, count, options, &cubin, &size);
    if (status == AD_OK && path) adf_cache_write(path, key, cubin, size);
  }
  void *module = NULL;
  if (status == AD_OK) status = adf_cuda_check(engine, adf_cuda.cuModuleLoadData(&module, cubin));
  if (status == AD_OK)
    status = adf_cuda_check(engine, adf_cuda.cuModuleGetFunction(function, module, "run"));
  char *owned[] = {key, folder, path, cubin};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
  return status;
}
