/* The parts of NVIDIA's driver and of NVRTC that the executor calls. Both are found at run time, so
 * one binary serves machines with and without a GPU, and the build needs no toolkit. */
#ifndef ADFOLD_EXECUTORS_CUDA_DRIVER_H
#define ADFOLD_EXECUTORS_CUDA_DRIVER_H

#include "executors/executor.h"

/* From cuda.h. */
enum { ADF_CUDA_OUT_OF_MEMORY = 2, ADF_CUDA_CAPABILITY_MAJOR = 75, ADF_CUDA_CAPABILITY_MINOR = 76 };

/* Every function gives 0 for success. A device address has the size of a pointer. */
typedef struct adf_cuda {
  int (*cuInit)(unsigned flags);
  int (*cuGetErrorString)(int error, const char **text);
  int (*cuDeviceGet)(int *device, int ordinal);
  int (*cuDeviceGetName)(char *name, int size, int device);
  int (*cuDeviceGetAttribute)(int *value, int attribute, int device);
  int (*cuDevicePrimaryCtxRetain)(void **context, int device);
  int (*cuCtxPushCurrent_v2)(void *context);
  int (*cuCtxPopCurrent_v2)(void **context);
  int (*cuMemAlloc_v2)(void **buffer, size_t bytes);
  int (*cuMemFree_v2)(void *buffer);
  int (*cuMemGetAddressRange_v2)(void **base, size_t *bytes, void *buffer);
  int (*cuMemcpyHtoD_v2)(void *to, const void *from, size_t bytes);
  int (*cuMemcpyDtoH_v2)(void *to, const void *from, size_t bytes);
  int (*cuMemsetD8_v2)(void *buffer, unsigned char byte, size_t bytes);
  int (*cuModuleLoadData)(void **module, const void *image);
  int (*cuModuleGetFunction)(void **function, void *module, const char *name);
  int (*cuLaunchKernel)(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads_x, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, void *stream, void **parameters, void **extra);

  int (*nvrtcCreateProgram)(void **program, const char *source, const char *name, int header_count,
                            const char *const *headers, const char *const *header_names);
  int (*nvrtcCompileProgram)(void *program, int option_count, const char *const *options);
  int (*nvrtcGetProgramLogSize)(void *program, size_t *size);
  int (*nvrtcGetProgramLog)(void *program, char *log);
  int (*nvrtcGetCUBINSize)(void *program, size_t *size);
  int (*nvrtcGetCUBIN)(void *program, char *cubin);
  int (*nvrtcDestroyProgram)(void **program);

  void *context; /* the first device's primary one */
  int architecture;
  char device_name[64];
} adf_cuda;

/* Loads both libraries, once for the process. Null, with the engine's failure set, if that fails.
 */
const adf_cuda *adf_cuda_open(adf_engine *engine);

/* The status for what a driver function gave. */
ad_status adf_cuda_check(adf_engine *engine, int result);

/* Runs the kernel `run` of a source, compiled if it is new, on at least so many threads. */
ad_status adf_cuda_launch(adf_engine *engine, const char *source, int64_t threads, void *arguments);

#endif
