/* Opens a GPU for a tape, and closes it. */
#include "executors/cuda/device.h"

enum { MOST_DEVICES = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static adf_gpu_device devices[MOST_DEVICES];

static int start(adf_gpu_device *device, int ordinal) {
  int handle = 0, major = 0, minor = 0, result = adf_cuda.cuDeviceGet(&handle, ordinal);
  if (result == 0) result = adf_cuda.cuDeviceGetName(device->name, sizeof device->name, handle);
  if (result == 0)
    result = adf_cuda.cuDeviceGetAttribute(
        &major, ADF_CUDA_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
  if (result == 0)
    result = adf_cuda.cuDeviceGetAttribute(
        &minor, ADF_CUDA_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
  if (result == 0)
    result = adf_cuda.cuDeviceGetAttribute(&device->multiprocessors,
                                           ADF_CUDA_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle);
  if (result == 0) result = adf_cuda.cuDevicePrimaryCtxRetain(&device->context, handle);
  adf_cuda_pool_properties properties = {.allocation_type = ADF_CUDA_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = ADF_CUDA_MEM_LOCATION_TYPE_DEVICE,
                                         .device = ordinal};
  void *pool = NULL;
  if (result == 0) result = adf_cuda.cuMemPoolCreate(&pool, &properties);
  if (result == 0)
    result = adf_cuda.cuMemPoolSetAttribute(pool, ADF_CUDA_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                            &(uint64_t){UINT64_MAX});
  device->ordinal = ordinal;
  device->architecture = 10 * major + minor;
  if (result == 0) device->pool = pool;
  return result;
}

static ad_status join_device(adf_engine *engine) {
  int count = 0, ordinal = engine->options->device;
  ad_status status = adf_cuda_check(engine, adf_cuda.cuDeviceGetCount(&count));
  if (status != AD_OK) return status;
  if (ordinal < 0 || ordinal >= count || ordinal >= MOST_DEVICES)
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                           "the cuda executor cannot run: the tape's options name GPU %d, and this "
                           "process sees %d, numbered from 0",
                           ordinal, count);
  adf_gpu_device *device = &devices[ordinal];
  pthread_mutex_lock(&lock);
  if (!device->pool) status = adf_cuda_check(engine, start(device, ordinal));
  if (status == AD_OK) device->tapes++, adf_gpu_of(engine)->device = device;
  pthread_mutex_unlock(&lock);
  return status;
}

static ad_status check_stream(adf_engine *engine) {
  const adf_gpu *gpu = adf_gpu_of(engine);
  ad_status status = adf_gpu_enter(engine);
  if (status != AD_OK) return status;
  void *context = NULL;
  if (adf_cuda.cuStreamGetCtx(gpu->stream, &context) != 0 || context != gpu->device->context)
    status = adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                             "the cuda executor cannot run: the tape's stream does not belong to "
                             "GPU %d; create it after cudaSetDevice(%d)",
                             gpu->device->ordinal, gpu->device->ordinal);
  return adf_gpu_leave(status);
}

ad_status adf_gpu_open(adf_engine *engine) {
  ad_status status = adf_cuda_load(engine);
  if (status != AD_OK) return status;
  adf_gpu *gpu = engine->state = adf_take(engine->pool, 1, sizeof *gpu);
  if (!gpu) return AD_ERROR_MEMORY;
  *gpu = (adf_gpu){0};
  status = join_device(engine);
  gpu->stream = engine->options->stream;
  if (status == AD_OK) status = check_stream(engine);
  if (status == AD_OK) {
    snprintf(engine->description, sizeof engine->description, "cuda (%s, sm_%d)", gpu->device->name,
             gpu->device->architecture);
  } else {
    gpu->stream = NULL;
    adf_gpu_close(engine);
  }
  return status;
}

void adf_gpu_close(adf_engine *engine) {
  adf_gpu *gpu = adf_gpu_of(engine);
  pthread_mutex_lock(&lock);
  bool is_last = gpu->device && --gpu->device->tapes == 0;
  pthread_mutex_unlock(&lock);
  if (is_last && adf_gpu_enter(engine) == AD_OK) {
    adf_cuda.cuStreamSynchronize(gpu->stream); /* a buffer is free once its stream has got there */
    adf_cuda.cuMemPoolTrimTo(gpu->device->pool, 0);
    adf_gpu_leave(AD_OK);
  }
  adf_give(engine->pool, gpu);
  engine->state = NULL;
}

ad_status adf_gpu_enter(adf_engine *engine) {
  return adf_cuda_check(engine, adf_cuda.cuCtxPushCurrent_v2(adf_gpu_of(engine)->device->context));
}

ad_status adf_gpu_leave(ad_status status) {
  void *context;
  adf_cuda.cuCtxPopCurrent_v2(&context);
  return status;
}
