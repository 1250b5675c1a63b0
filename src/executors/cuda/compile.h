/* Turns source into a function on the tape's GPU, through the cache on disk. */
#ifndef ADFOLD_EXECUTORS_CUDA_COMPILE_H
#define ADFOLD_EXECUTORS_CUDA_COMPILE_H

#include "executors/cuda/device.h"

/* Gives the source's kernel `run`, which is never unloaded. */
ad_status adf_gpu_compile(adf_engine *engine, const char *source, void **function);

#endif
