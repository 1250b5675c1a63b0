/* The parts of NVIDIA's driver and of NVRTC that the executor calls. Both are found at run time, so
 * one binary serves machines with and without a GPU, and the build needs no toolkit. */
#ifndef ADFOLD_EXECUTORS_CUDA_DRIVER_H
#define ADFOLD_EXECUTORS_CUDA_DRIVER_H

#include "executors/executor.h"

/* From cuda.h, less the prefix CUDA_ or CU_. */
#define ADF_CUDA_CONSTANTS(X)                           \
  X(CUDA_, ERROR_OUT_OF_MEMORY, 2)                      \
  X(CU_, DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)     \
  X(CU_, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_, POINTER_ATTRIBUTE_MEMORY_TYPE, 2)              \
  X(CU_, POINTER_ATTRIBUTE_IS_MANAGED, 8)               \
  X(CU_, POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)           \
  X(CU_, MEMHOSTALLOC_DEVICEMAP, 2)                     \
  X(CU_, MEMORYTYPE_DEVICE, 2)                          \
  X(CU_, MEM_ALLOCATION_TYPE_PINNED, 1)                 \
  X(CU_, MEM_LOCATION_TYPE_DEVICE, 1)                   \
  X(CU_, MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)

#define ADF_CUDA_CONSTANT(prefix, name, number) ADF_CUDA_##name = (number),
enum { ADF_CUDA_CONSTANTS(ADF_CUDA_CONSTANT) };

/* CUmemPoolProps. */
typedef struct adf_cuda_pool_properties {
  int allocation_type, handle_types, location_type, device;
  void *security;
  unsigned char reserved[64];
} adf_cuda_pool_properties;

/* Every function gives 0 for success. A device address has the size of a pointer. */
// clang-format off
#define ADF_CUDA_DRIVER(X)                                                                         \
  X(cuInit, unsigned flags)                                                                        \
  X(cuDriverGetVersion, int *version)                                                              \
  X(cuGetErrorString, int error, const char **text)                                                \
  X(cuDeviceGetCount, int *count)                                                                  \
  X(cuDeviceGet, int *device, int ordinal)                                                         \
  X(cuDeviceGetName, char *name, int size, int device)                                             \
  X(cuDeviceGetAttribute, int *value, int attribute, int device)                                   \
  X(cuDevicePrimaryCtxRetain, void **context, int device)                                          \
  X(cuCtxGetId, void *context, unsigned long long *id)                                             \
  X(cuCtxPushCurrent_v2, void *context)                                                            \
  X(cuCtxPopCurrent_v2, void **context)                                                            \
  X(cuStreamGetCtx, void *stream, void **context)                                                  \
  X(cuStreamSynchronize, void *stream)                                                             \
  X(cuPointerGetAttributes, unsigned count, int *attributes, void **values, const void *pointer)   \
  X(cuMemPoolCreate, void **pool, const adf_cuda_pool_properties *properties)                      \
  X(cuMemPoolSetAttribute, void *pool, int attribute, void *value)                                 \
  X(cuMemPoolTrimTo, void *pool, size_t bytes)                                                     \
  X(cuMemAllocFromPoolAsync, void **buffer, size_t bytes, void *pool, void *stream)                \
  X(cuMemFreeAsync, void *buffer, void *stream)                                                    \
  X(cuMemHostAlloc, void **host, size_t bytes, unsigned flags)                                     \
  X(cuMemHostGetDevicePointer_v2, void **buffer, void *host, unsigned flags)                       \
  X(cuMemFreeHost, void *host)                                                                     \
  X(cuMemcpyHtoDAsync_v2, void *to, const void *from, size_t bytes, void *stream)                  \
  X(cuMemcpyDtoHAsync_v2, void *to, const void *from, size_t bytes, void *stream)                  \
  X(cuMemsetD8Async, void *buffer, unsigned char byte, size_t bytes, void *stream)                 \
  X(cuModuleLoadData, void **module, const void *image)                                            \
  X(cuModuleGetFunction, void **function, void *module, const char *name)                          \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, void *function, int threads,         \
    size_t shared_bytes)                                                                           \
  X(cuLaunchKernel, void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,       \
    unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,             \
    void *stream, void **parameters, void **extra)

#define ADF_CUDA_COMPILER(X)                                                                       \
  X(nvrtcVersion, int *major, int *minor)                                                          \
  X(nvrtcGetNumSupportedArchs, int *count)                                                         \
  X(nvrtcGetSupportedArchs, int *architectures)                                                    \
  X(nvrtcCreateProgram, void **program, const char *source, const char *name, int header_count,    \
    const char *const *headers, const char *const *header_names)                                   \
  X(nvrtcCompileProgram, void *program, int option_count, const char *const *options)              \
  X(nvrtcGetProgramLogSize, void *program, size_t *size)                                           \
  X(nvrtcGetProgramLog, void *program, char *log)                                                  \
  X(nvrtcGetCUBINSize, void *program, size_t *size)                                                \
  X(nvrtcGetCUBIN, void *program, char *cubin)                                                     \
  X(nvrtcDestroyProgram, void **program)
// clang-format on

#define ADF_CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__);
typedef struct adf_cuda_functions {
  ADF_CUDA_DRIVER(ADF_CUDA_MEMBER)
} adf_cuda_functions;

typedef struct adf_nvrtc_functions {
  ADF_CUDA_COMPILER(ADF_CUDA_MEMBER)
} adf_nvrtc_functions;

/* Set once adf_cuda_load has succeeded. */
extern adf_cuda_functions adf_cuda;

/* Loads the driver, once for the process. */
ad_status adf_cuda_load(adf_engine *engine);

/* Fails in a process that was forked after the driver was loaded, where no call to it is safe. */
ad_status adf_cuda_check_process(adf_engine *engine);

/* Loads one NVRTC. Returns null, or else the name of a function that it lacks, or "" if there is no
 * such library. */
const char *adf_nvrtc_load(const char *library, adf_nvrtc_functions *nvrtc);

/* The status for what a driver function gave. */
ad_status adf_cuda_check(adf_engine *engine, int result);

#endif
