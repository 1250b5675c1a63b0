/* Memory on the GPU. Buffers come from one of the driver's stream-ordered pools, which keeps what
 * is freed until the GPU's last tape is destroyed. A call to it takes as long as a small launch, so
 * a tape cuts its arrays of rank 0 from slabs, each twice as large as the last. */
#include "executors/cuda/device.h"

#define SLOT_BYTES ((size_t)32)
#define FIRST_SLOTS ((size_t)256)

static ad_status allocate(adf_engine *engine, size_t bytes, void **buffer) {
  const adf_gpu *gpu = adf_gpu_of(engine);
  void *memory = NULL;
  int result = adf_cuda.cuMemAllocFromPoolAsync(&memory, bytes, gpu->device->pool, gpu->stream);
  if (result == 0) *buffer = memory;
  if (result != ADF_CUDA_ERROR_OUT_OF_MEMORY) return adf_cuda_check(engine, result);
  return adf_engine_fail(engine, AD_ERROR_MEMORY,
                         "the GPU's memory ran out at a buffer of %zu bytes; release arrays that "
                         "are done with, or reset the tape",
                         bytes);
}

static ad_status add_slab(adf_engine *engine) {
  adf_gpu *gpu = adf_gpu_of(engine);
  size_t slots = FIRST_SLOTS << gpu->slab_count;
  void **idle = adf_grow(engine->pool, gpu->idle, 2 * slots, sizeof *idle);
  if (idle) gpu->idle = idle;
  if (!idle || gpu->slab_count == ADF_GPU_MOST_SLABS) return AD_ERROR_MEMORY;
  ad_status status = allocate(engine, slots * SLOT_BYTES, (void **)&gpu->slabs[gpu->slab_count]);
  if (status != AD_OK) return status;
  while (slots-- > 0) idle[gpu->idle_count++] = gpu->slabs[gpu->slab_count] + slots * SLOT_BYTES;
  gpu->slab_count++;
  return AD_OK;
}

ad_status adf_gpu_allocate(adf_engine *engine, size_t bytes, void **buffer) {
  adf_gpu *gpu = adf_gpu_of(engine);
  if (bytes > SLOT_BYTES) return allocate(engine, bytes, buffer);
  ad_status status = gpu->idle_count > 0 ? AD_OK : add_slab(engine);
  if (status == AD_OK) *buffer = gpu->idle[--gpu->idle_count];
  return status;
}

ad_status adf_gpu_allocate_zeros(adf_engine *engine, size_t bytes, void **buffer) {
  ad_status status = adf_gpu_allocate(engine, bytes, buffer);
  return status != AD_OK ? status : adf_gpu_zero(engine, *buffer, bytes);
}

void adf_gpu_release(adf_engine *engine, void *buffer) {
  adf_gpu *gpu = adf_gpu_of(engine);
  for (int k = 0; k < gpu->slab_count; k++) {
    if ((uintptr_t)buffer - (uintptr_t)gpu->slabs[k] >= (FIRST_SLOTS << k) * SLOT_BYTES) continue;
    gpu->idle[gpu->idle_count++] = buffer;
    return;
  }
  if (buffer && !gpu->is_unreachable) adf_cuda.cuMemFreeAsync(buffer, gpu->stream);
}

ad_status adf_gpu_take_scratch(adf_engine *engine, size_t *bytes, void **buffer) {
  adf_gpu *gpu = adf_gpu_of(engine);
  if (!gpu->scratch || gpu->scratch_bytes < *bytes) return adf_gpu_allocate(engine, *bytes, buffer);
  *buffer = gpu->scratch;
  *bytes = gpu->scratch_bytes;
  gpu->scratch = NULL;
  return AD_OK;
}

void adf_gpu_give_scratch(adf_engine *engine, void *buffer, size_t bytes) {
  adf_gpu *gpu = adf_gpu_of(engine);
  if (!buffer) return;
  adf_gpu_release(engine, gpu->scratch);
  gpu->scratch = buffer;
  gpu->scratch_bytes = bytes;
}

ad_status adf_gpu_map_totals(adf_engine *engine, adf_total **on_device) {
  adf_gpu *gpu = adf_gpu_of(engine);
  void *mapped = gpu->mapped;
  int result = mapped ? 0
                      : adf_cuda.cuMemHostAlloc(&mapped, ADF_GPU_MAPPED_TOTALS * sizeof(adf_total),
                                                ADF_CUDA_MEMHOSTALLOC_DEVICEMAP);
  if (result == 0) gpu->mapped = mapped;
  if (result == 0) result = adf_cuda.cuMemHostGetDevicePointer_v2((void **)on_device, mapped, 0);
  return adf_cuda_check(engine, result);
}

void adf_gpu_free_kept(adf_engine *engine) {
  adf_gpu *gpu = adf_gpu_of(engine);
  adf_gpu_release(engine, gpu->scratch);
  for (int k = 0; k < gpu->slab_count && !gpu->is_unreachable; k++)
    adf_cuda.cuMemFreeAsync(gpu->slabs[k], gpu->stream);
  adf_give(engine->pool, gpu->idle);
}

ad_status adf_gpu_zero(adf_engine *engine, void *buffer, size_t bytes) {
  return adf_cuda_check(engine,
                        adf_cuda.cuMemsetD8Async(buffer, 0, bytes, adf_gpu_of(engine)->stream));
}

/* A copy from or to pinned memory has only been queued. */
static ad_status finish_copy(adf_engine *engine, int result) {
  return adf_cuda_check(engine,
                        result ? result : adf_cuda.cuStreamSynchronize(adf_gpu_of(engine)->stream));
}

ad_status adf_gpu_upload(adf_engine *engine, void *buffer, const void *host, size_t bytes) {
  return finish_copy(
      engine, adf_cuda.cuMemcpyHtoDAsync_v2(buffer, host, bytes, adf_gpu_of(engine)->stream));
}

ad_status adf_gpu_download(adf_engine *engine, void *host, const void *buffer, size_t bytes) {
  return finish_copy(
      engine, adf_cuda.cuMemcpyDtoHAsync_v2(host, buffer, bytes, adf_gpu_of(engine)->stream));
}

typedef struct {
  unsigned type, is_managed;
  int ordinal;
} place;

/* The driver gives zeros for an address that it does not know. */
static place place_of(const void *pointer) {
  place found = {0};
  int attributes[] = {ADF_CUDA_POINTER_ATTRIBUTE_MEMORY_TYPE, ADF_CUDA_POINTER_ATTRIBUTE_IS_MANAGED,
                      ADF_CUDA_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&found.type, &found.is_managed, &found.ordinal};
  adf_cuda.cuPointerGetAttributes(sizeof values / sizeof *values, attributes, values, pointer);
  return found;
}

ad_status adf_gpu_find(adf_engine *engine, const void *first, size_t bytes, ad_memory *memory) {
  place begin = place_of(first);
  if (begin.is_managed) return AD_OK;
  *memory = begin.type == ADF_CUDA_MEMORYTYPE_DEVICE ? AD_MEMORY_DEVICE : AD_MEMORY_HOST;
  int ordinal = adf_gpu_of(engine)->device->ordinal;
  if (*memory == AD_MEMORY_HOST) return AD_OK;
  if (begin.ordinal != ordinal)
    return adf_engine_fail(engine, AD_ERROR_ARGUMENT,
                           "a buffer is on GPU %d, and the tape on GPU %d; set the tape's option "
                           "`device`",
                           begin.ordinal, ordinal);
  if (place_of((const char *)first + bytes - 1).type == begin.type) return AD_OK;
  return adf_engine_fail(engine, AD_ERROR_RANGE,
                         "a buffer of %zu bytes runs past the end of its allocation on the GPU; "
                         "check its shape",
                         bytes);
}
