/* The GPU's memory. Freed buffers are kept for the next of their size, since the driver's own
 * allocation waits for the device. */
#ifndef ADFOLD_EXECUTORS_CUDA_MEMORY_H
#define ADFOLD_EXECUTORS_CUDA_MEMORY_H

#include "executors/cuda/driver.h"

/* An engine's state. */
typedef struct adf_gpu {
  const adf_cuda *cuda;
  struct adf_gpu_buffer *idle;
  size_t idle_count;
} adf_gpu;

/* The calling thread's own context is put back afterwards. */
ad_status adf_gpu_enter(adf_engine *engine);
ad_status adf_gpu_leave(adf_engine *engine, ad_status status);

ad_status adf_gpu_allocate(adf_engine *engine, size_t bytes, void **buffer);
void adf_gpu_release(adf_engine *engine, void *buffer);
void adf_gpu_free_idle(adf_engine *engine);
ad_status adf_gpu_upload(adf_engine *engine, void *buffer, const void *host, size_t bytes);
ad_status adf_gpu_download(adf_engine *engine, void *host, const void *buffer, size_t bytes);

#endif
