/* Opens a GPU for a tape, and closes it. */
#include "executors/cuda/device.h"

#include <stdlib.h>

#include "executors/cuda/compile.h"

/* A forked child never takes the lock, since it fails before that. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static adf_gpu_device *newest;

static int describe(adf_gpu_device *device) {
  int major = 0, minor = 0, result = adf_cuda.cuDeviceGet(&device->handle, device->ordinal);
  int handle = device->handle;
  if (result == 0) result = adf_cuda.cuDriverGetVersion(&device->driver_version);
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
  device->architecture = 10 * major + minor;
  return result;
}

static int make_pool(adf_gpu_device *device) {
  adf_cuda_pool_properties properties = {.allocation_type = ADF_CUDA_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = ADF_CUDA_MEM_LOCATION_TYPE_DEVICE,
                                         .device = device->ordinal};
  int result = adf_cuda.cuMemPoolCreate(&device->pool, &properties);
  return result
             ? result
             : adf_cuda.cuMemPoolSetAttribute(device->pool, ADF_CUDA_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                              &(uint64_t){UINT64_MAX});
}

static ad_status start(adf_engine *engine, adf_gpu_device *device) {
  int result = describe(device);
  if (result == 0) result = adf_cuda.cuDevicePrimaryCtxRetain(&device->context, device->handle);
  if (result == 0) result = adf_cuda.cuCtxGetId(device->context, &device->context_id);
  if (result == 0) result = adf_cuda.cuCtxPushCurrent_v2(device->context);
  if (result != 0) return adf_cuda_check(engine, result);
  ad_status status = adf_gpu_choose_compiler(engine, device);
  return adf_gpu_leave(status == AD_OK ? adf_cuda_check(engine, make_pool(device)) : status);
}

/* The primary context keeps its handle across a reset, but not its id. */
static bool was_reset(const adf_gpu_device *device) {
  unsigned long long id = 0;
  return adf_cuda.cuCtxGetId(device->context, &id) != 0 || id != device->context_id;
}

static ad_status find_or_start(adf_engine *engine, int ordinal, adf_gpu_device **found) {
  adf_gpu_device *device = newest;
  while (device && device->ordinal != ordinal) device = device->older;
  if (!device || was_reset(device)) {
    device = malloc(sizeof *device);
    if (!device) return AD_ERROR_MEMORY;
    *device = (adf_gpu_device){.older = newest, .ordinal = ordinal};
    ad_status status = start(engine, device);
    if (status != AD_OK) {
      free(device);
      return status;
    }
    newest = device;
  }
  device->tapes++;
  *found = device;
  return AD_OK;
}

static ad_status join_device(adf_engine *engine) {
  int count = 0, ordinal = engine->options->device;
  ad_status status = adf_cuda_check(engine, adf_cuda.cuDeviceGetCount(&count));
  if (status != AD_OK) return status;
  if (ordinal < 0 || ordinal >= count)
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                           "the cuda executor cannot run: the tape's options name GPU %d, and this "
                           "process sees %d, numbered from 0",
                           ordinal, count);
  pthread_mutex_lock(&lock);
  status = find_or_start(engine, ordinal, &adf_gpu_of(engine)->device);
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
  if (gpu->device && adf_gpu_enter_to_free(engine)) {
    pthread_mutex_lock(&lock);
    bool is_last = --gpu->device->tapes == 0;
    pthread_mutex_unlock(&lock);
    if (gpu->mapped && !was_reset(gpu->device)) adf_cuda.cuMemFreeHost(gpu->mapped);
    /* A buffer is free once its stream has got there. */
    if (is_last) adf_cuda.cuStreamSynchronize(gpu->stream);
    if (is_last) adf_cuda.cuMemPoolTrimTo(gpu->device->pool, 0);
    adf_gpu_leave(AD_OK);
  }
  adf_give(engine->pool, gpu);
  engine->state = NULL;
}

ad_status adf_gpu_enter(adf_engine *engine) {
  const adf_gpu_device *device = adf_gpu_of(engine)->device;
  ad_status status = adf_cuda_check_process(engine);
  if (status != AD_OK) return status;
  if (was_reset(device))
    return adf_engine_fail(engine, AD_ERROR_EXECUTOR,
                           "the cuda executor cannot run: GPU %d was reset, as by cudaDeviceReset, "
                           "after this tape began to use it; destroy the tape, and make another",
                           device->ordinal);
  return adf_cuda_check(engine, adf_cuda.cuCtxPushCurrent_v2(device->context));
}

bool adf_gpu_enter_to_free(adf_engine *engine) {
  adf_gpu *gpu = adf_gpu_of(engine);
  void *context = gpu->device->context;
  if (adf_cuda_check_process(engine) != AD_OK) return false;
  if (was_reset(gpu->device)) {
    gpu->stream = NULL; /* the user's went with the context */
    if (adf_cuda.cuDevicePrimaryCtxRetain(&context, gpu->device->handle) != 0) return false;
  }
  return adf_cuda.cuCtxPushCurrent_v2(context) == 0;
}

ad_status adf_gpu_leave(ad_status status) {
  void *context;
  adf_cuda.cuCtxPopCurrent_v2(&context);
  return status;
}
