/* Turns source into a function on the tape's GPU, through the cache on disk. */
#ifndef ADFOLD_EXECUTORS_CUDA_COMPILE_H
#define ADFOLD_EXECUTORS_CUDA_COMPILE_H

#include "executors/cuda/device.h"

/* Picks an NVRTC that suits the driver and the GPU, and proves that a kernel from it loads. */
ad_status adf_gpu_choose_compiler(adf_engine *engine, adf_gpu_device *device);

/* Gives the source's kernel `run`, which is never unloaded. */
ad_status adf_gpu_compile(adf_engine *engine, const adf_gpu_device *device, const char *source,
                          void **function);

#endif
