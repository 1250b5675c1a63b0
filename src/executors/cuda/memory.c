/* Allocates on the GPU, and copies to and from it. */
#include "executors/cuda/memory.h"

/* Small buffers share one size, so that they serve each other. */
enum { SMALLEST_BUFFER = 1 << 12, MOST_IDLE = 64 };

typedef struct adf_gpu_buffer {
  void *memory;
  size_t bytes;
  bool is_idle;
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
  if (adf_gpu_enter(engine) != AD_OK) return;
  for (size_t k = gpu->buffer_count; k-- > 0;) {
    if (!gpu->buffers[k].is_idle) continue;
    gpu->cuda->cuMemFree_v2(gpu->buffers[k].memory);
    gpu->buffers[k] = gpu->buffers[--gpu->buffer_count];
  }
  adf_gpu_leave(engine, AD_OK);
}

static ad_status allocate_new(adf_engine *engine, size_t bytes, void **buffer) {
  adf_gpu *gpu = engine->state;
  gpu_buffer *buffers =
      adf_grow(engine->pool, gpu->buffers, gpu->buffer_count + 1, sizeof *buffers);
  if (!buffers) return AD_ERROR_MEMORY;
  gpu->buffers = buffers;
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  void *memory = NULL;
  int result = gpu->cuda->cuMemAlloc_v2(&memory, bytes);
  if (result != 0) {
    adf_gpu_free_idle(engine);
    result = gpu->cuda->cuMemAlloc_v2(&memory, bytes);
  }
  if (result == 0) buffers[gpu->buffer_count++] = (gpu_buffer){ *buffer = memory, bytes, false};
  return adf_gpu_leave(engine, adf_cuda_check(engine, result));
}

ad_status adf_gpu_allocate(adf_engine *engine, size_t bytes, void **buffer) {
  adf_gpu *gpu = engine->state;
  size_t idle = 0;
  if (bytes < SMALLEST_BUFFER) bytes = SMALLEST_BUFFER;
  for (gpu_buffer *kept = gpu->buffers; kept && kept < gpu->buffers + gpu->buffer_count; kept++) {
    idle += kept->is_idle;
    if (!kept->is_idle || kept->bytes != bytes) continue;
    kept->is_idle = false;
    *buffer = kept->memory;
    return AD_OK;
  }
  if (idle > MOST_IDLE) adf_gpu_free_idle(engine);
  return allocate_new(engine, bytes, buffer);
}

void adf_gpu_release(adf_engine *engine, void *buffer) {
  adf_gpu *gpu = engine->state;
  for (size_t k = 0; k < gpu->buffer_count; k++)
    if (gpu->buffers[k].memory == buffer) gpu->buffers[k].is_idle = true;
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
