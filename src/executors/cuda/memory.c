/* Allocates on the GPU, and copies to and from it. */
#include "executors/cuda/memory.h"

/* If more than so many are idle, and none has the size that is wanted, all are freed. */
enum { MOST_IDLE = 64 };

typedef struct adf_gpu_buffer {
  void *memory;
  size_t bytes;
} gpu_buffer;

static const adf_cuda *cuda_of(const adf_engine *engine) {
  return ((const adf_gpu *)engine->state)->cuda;
}

ad_status adf_gpu_enter(adf_engine *engine) {
  return adf_cuda_check(engine, cuda_of(engine)->cuCtxPushCurrent_v2(cuda_of(engine)->context));
}

ad_status adf_gpu_leave(adf_engine *engine, ad_status status) {
  void *context;
  cuda_of(engine)->cuCtxPopCurrent_v2(&context);
  return status;
}

void adf_gpu_free_idle(adf_engine *engine) {
  adf_gpu *gpu = engine->state;
  if (gpu->cuda->cuCtxPushCurrent_v2(gpu->cuda->context) != 0) return;
  while (gpu->idle_count > 0) gpu->cuda->cuMemFree_v2(gpu->idle[--gpu->idle_count].memory);
  adf_gpu_leave(engine, AD_OK);
}

static ad_status allocate_new(adf_engine *engine, size_t bytes, void **buffer) {
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  void *memory = NULL;
  int result = cuda_of(engine)->cuMemAlloc_v2(&memory, bytes);
  if (result == ADF_CUDA_OUT_OF_MEMORY) {
    adf_gpu_free_idle(engine);
    result = cuda_of(engine)->cuMemAlloc_v2(&memory, bytes);
  }
  if (result == 0) *buffer = memory;
  if (result == ADF_CUDA_OUT_OF_MEMORY)
    status = adf_engine_fail(engine, AD_ERROR_MEMORY,
                             "the GPU's memory ran out at a buffer of %zu bytes; release arrays "
                             "that are done with, or reset the tape",
                             bytes);
  else
    status = adf_cuda_check(engine, result);
  return adf_gpu_leave(engine, status);
}

ad_status adf_gpu_allocate(adf_engine *engine, size_t bytes, void **buffer) {
  adf_gpu *gpu = engine->state;
  if (bytes == 0) bytes = 1; /* the driver refuses 0 */
  for (size_t k = gpu->idle_count; k-- > 0;) {
    if (gpu->idle[k].bytes != bytes) continue;
    *buffer = gpu->idle[k].memory;
    gpu->idle[k] = gpu->idle[--gpu->idle_count];
    return AD_OK;
  }
  if (gpu->idle_count > MOST_IDLE) adf_gpu_free_idle(engine);
  return allocate_new(engine, bytes, buffer);
}

/* The driver knows each buffer's size, so those in use need no list. */
void adf_gpu_release(adf_engine *engine, void *buffer) {
  adf_gpu *gpu = engine->state;
  if (!buffer || gpu->cuda->cuCtxPushCurrent_v2(gpu->cuda->context) != 0) return;
  gpu_buffer kept = {0};
  gpu_buffer *idle = adf_grow(engine->pool, gpu->idle, gpu->idle_count + 1, sizeof *idle);
  if (idle) gpu->idle = idle;
  if (idle && gpu->cuda->cuMemGetAddressRange_v2(&kept.memory, &kept.bytes, buffer) == 0)
    idle[gpu->idle_count++] = kept;
  else
    gpu->cuda->cuMemFree_v2(buffer);
  adf_gpu_leave(engine, AD_OK);
}

ad_status adf_gpu_upload(adf_engine *engine, void *buffer, const void *host, size_t bytes) {
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  return adf_gpu_leave(
      engine, adf_cuda_check(engine, cuda_of(engine)->cuMemcpyHtoD_v2(buffer, host, bytes)));
}

ad_status adf_gpu_download(adf_engine *engine, void *host, const void *buffer, size_t bytes) {
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  return adf_gpu_leave(
      engine, adf_cuda_check(engine, cuda_of(engine)->cuMemcpyDtoH_v2(host, buffer, bytes)));
}
