/* Chooses NVRTC, and compiles with it. */
#include "executors/cuda/compile.h"

#include <stdlib.h>
#include <string.h>

#include "executors/cache.h"
#include "executors/cuda/script.h"

static ad_status report_log(adf_engine *engine, const adf_gpu_device *device, void *program) {
  size_t size = 0;
  char *log =
      device->nvrtc.nvrtcGetProgramLogSize(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
  if (log) device->nvrtc.nvrtcGetProgramLog(program, log);
  adf_engine_fail(engine, AD_ERROR_EXECUTOR, "NVRTC failed for sm_%d: %s", device->target,
                  log ? log : "");
  free(log);
  return AD_ERROR_EXECUTOR;
}

/* The caller frees the cubin. */
static ad_status make_cubin(adf_engine *engine, const adf_gpu_device *device, const char *source,
                            char **cubin, size_t *size) {
  const adf_nvrtc_functions *nvrtc = &device->nvrtc;
  int major = 0, minor = 0;
  char target[32];
  nvrtc->nvrtcVersion(&major, &minor);
  snprintf(target, sizeof target, "--gpu-architecture=sm_%d", device->target);
  /* A max recomputes its terms to find the ties, so a*b + c must round alike wherever it stands. */
  const char *options[6] = {target, "--fmad=false", "--device-int128", "--disable-warnings"};
  int count = 4;
  if (major > 12 || minor >= 4) options[count++] = "--minimal";
  /* On a long plan, the last optimisations would double the time, and make it more than linear. */
  if (major > 12 && strstr(source, adf_script_leaves_kernel))
    options[count++] = "--Ofast-compile=mid";

  void *program = NULL;
  if (nvrtc->nvrtcCreateProgram(&program, source, "adfold.cu", 0, NULL, NULL) != 0)
    return AD_ERROR_MEMORY;
  ad_status status = AD_OK;
  if (nvrtc->nvrtcCompileProgram(program, count, options) != 0 ||
      nvrtc->nvrtcGetCUBINSize(program, size) != 0)
    status = report_log(engine, device, program);
  if (status == AD_OK) *cubin = malloc(*size + 1);
  if (status == AD_OK && (!*cubin || nvrtc->nvrtcGetCUBIN(program, *cubin) != 0))
    status = AD_ERROR_MEMORY;
  nvrtc->nvrtcDestroyProgram(&program);
  return status;
}

static ad_status find_or_make_cubin(adf_engine *engine, const adf_gpu_device *device,
                                    const char *source, const char *key, char **cubin) {
  char *folder = adf_cache_folder(true);
  char *path = folder ? adf_cache_path(folder, key, "cubin") : NULL;
  adf_claim claim = {0};
  *cubin = path ? adf_cache_read(path, key) : NULL;
  if (path && !*cubin) {
    adf_cache_await(path, key, &claim);
    *cubin = adf_cache_read(path, key);
  }
  size_t size = 0;
  ad_status status = *cubin ? AD_OK : make_cubin(engine, device, source, cubin, &size);
  if (status == AD_OK && path && size > 0) {
    adf_cache_write(path, key, *cubin, size);
    adf_cache_prune(folder, adf_cache_limit());
  }
  adf_cache_release(&claim);
  free(folder);
  free(path);
  return status;
}

ad_status adf_gpu_compile(adf_engine *engine, const adf_gpu_device *device, const char *source,
                          void **function) {
  int major = 0, minor = 0;
  char *key = NULL, *cubin = NULL;
  device->nvrtc.nvrtcVersion(&major, &minor);
  if (asprintf(&key, "NVRTC %d.%d sm_%d\n%s", major, minor, device->target, source) < 0)
    return AD_ERROR_MEMORY;
  ad_status status = find_or_make_cubin(engine, device, source, key, &cubin);
  void *module = NULL;
  if (status == AD_OK) status = adf_cuda_check(engine, adf_cuda.cuModuleLoadData(&module, cubin));
  if (status == AD_OK)
    status = adf_cuda_check(engine, adf_cuda.cuModuleGetFunction(function, module, "run"));
  free(key);
  free(cubin);
  return status;
}

/* A cubin runs on GPUs of its own major architecture, from its own minor one on. 0 if none does. */
static int best_target(const adf_gpu_device *device) {
  enum { MOST_TARGETS = 256 };
  int targets[MOST_TARGETS], count = 0, best = 0;
  if (device->nvrtc.nvrtcGetNumSupportedArchs(&count) != 0 || count > MOST_TARGETS ||
      device->nvrtc.nvrtcGetSupportedArchs(targets) != 0)
    return 0;
  for (int k = 0; k < count; k++)
    if (targets[k] / 10 == device->architecture / 10 && targets[k] <= device->architecture &&
        targets[k] > best)
      best = targets[k];
  return best;
}

/* A driver loads the cubins of any NVRTC up to the end of its own major version. */
static ad_status try_compiler(adf_engine *engine, adf_gpu_device *device) {
  static const char probe[] =
      "typedef struct { int unused; } arguments;\n"
      "#ifdef __CUDACC__\nextern \"C\" __global__\n#endif\nvoid run(const arguments a) {}\n";
  int major = 0, minor = 0, driver = device->driver_version / 1000;
  void *function = NULL;
  device->nvrtc.nvrtcVersion(&major, &minor);
  device->target = best_target(device);
  if (major < 12) return adf_engine_fail(engine, AD_ERROR_EXECUTOR, "NVRTC %d is too old", major);
  if (major > driver)
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                           "NVRTC %d is too new for the driver, which is for CUDA %d", major,
                           driver);
  if (device->target == 0)
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR, "NVRTC %d cannot compile for sm_%d", major,
                           device->architecture);
  return adf_gpu_compile(engine, device, probe, &function);
}

ad_status adf_gpu_choose_compiler(adf_engine *engine, adf_gpu_device *device) {
  static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  enum { LONGEST_CAUSE = 120 };
  char causes[sizeof names / sizeof *names * LONGEST_CAUSE] = "";
  for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
    const char *missing = adf_nvrtc_load(names[k], &device->nvrtc);
    if (missing && !*missing) continue;
    ad_status status =
        missing ? adf_engine_fail(engine, AD_ERROR_EXECUTOR, "%s lacks %s", names[k], missing)
                : try_compiler(engine, device);
    if (status == AD_OK) engine->failure[0] = '\0';
    if (status != AD_ERROR_EXECUTOR) return status;
    char cause[LONGEST_CAUSE];
    snprintf(cause, sizeof cause, "%.*s; ", LONGEST_CAUSE - 3, engine->failure);
    if (!strstr(causes, cause)) memcpy(causes + strlen(causes), cause, strlen(cause) + 1);
  }
  return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                         "the cuda executor cannot run: %sadd the lib64 of a CUDA toolkit from "
                         "12.1 on that suits this GPU and driver to LD_LIBRARY_PATH, or use simd",
                         *causes ? causes : "there is no NVRTC; ");
}
