/* A tape's GPU and stream, and the memory on it. All work is queued on that stream, and only copies
 * to and from the host wait for it. */
#ifndef ADFOLD_EXECUTORS_CUDA_DEVICE_H
#define ADFOLD_EXECUTORS_CUDA_DEVICE_H

#include "executors/cuda/driver.h"

/* What the tapes on one GPU share. cudaDeviceReset destroys the context and the code in it, so
 * tapes that are made afterwards get a new record. */
typedef struct adf_gpu_device {
  struct adf_gpu_device *older;
  void *context; /* the primary one */
  unsigned long long context_id;
  void *pool;
  adf_nvrtc_functions nvrtc;
  int target; /* the architecture that NVRTC compiles for, which may be below the GPU's own */
  int handle, ordinal, architecture, multiprocessors, driver_version, tapes;
  char name[64];
} adf_gpu_device;

enum { ADF_GPU_MOST_SLABS = 24, ADF_GPU_MAPPED_TOTALS = 128 };

/* An engine's state. */
typedef struct adf_gpu {
  adf_gpu_device *device;
  void *stream;
  bool is_unreachable;        /* so that a tape that ends frees only its memory on the host */
  struct adf_gpu_list *lists; /* the latest used first */

  char *slabs[ADF_GPU_MOST_SLABS];
  void **idle; /* their slots that are not in use */
  int slab_count;
  size_t idle_count, scratch_bytes;
  void *scratch;
  adf_total *mapped;    /* or null: pinned memory on the host */
  bool is_mapped_taken; /* by a pass, within which the executor may run plans of its own */
} adf_gpu;

static inline adf_gpu *adf_gpu_of(const adf_engine *engine) { return engine->state; }

ad_status adf_gpu_open(adf_engine *engine);
void adf_gpu_close(adf_engine *engine);

/* The functions below need the device's context. The thread's own is put back afterwards. */
ad_status adf_gpu_enter(adf_engine *engine);
ad_status adf_gpu_leave(ad_status status);

/* As adf_gpu_enter, for a tape that only frees memory, which outlives a reset of the device. */
bool adf_gpu_enter_to_free(adf_engine *engine);

ad_status adf_gpu_allocate(adf_engine *engine, size_t bytes, void **buffer);
ad_status adf_gpu_allocate_zeros(adf_engine *engine, size_t bytes, void **buffer);
void adf_gpu_release(adf_engine *engine, void *buffer); /* null is ignored */
ad_status adf_gpu_zero(adf_engine *engine, void *buffer, size_t bytes);
ad_status adf_gpu_upload(adf_engine *engine, void *buffer, const void *host, size_t bytes);
ad_status adf_gpu_download(adf_engine *engine, void *host, const void *buffer, size_t bytes);

/* A buffer of at least so many bytes, for one plan. The tape keeps the last for the next plan. */
ad_status adf_gpu_take_scratch(adf_engine *engine, size_t *bytes, void **buffer);
void adf_gpu_give_scratch(adf_engine *engine, void *buffer, size_t bytes);

/* The GPU's address of the tape's `mapped` totals. A kernel writes them there sooner than a copy
 * would bring them. */
ad_status adf_gpu_map_totals(adf_engine *engine, adf_total **on_device);

/* Frees the slabs and the scratch, at a tape's end. */
void adf_gpu_free_kept(adf_engine *engine);

/* As an executor's `find`. */
ad_status adf_gpu_find(adf_engine *engine, const void *first, size_t bytes, ad_memory *memory);

#endif
