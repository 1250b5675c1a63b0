/* The GPU executor's table. Each entry makes the device's context current, and masks the traps that
 * the host's share of the arithmetic, and NVRTC's own, could raise. */
#include "executors/cuda/lists.h"
#include "tape/base/threads.h"

enum { KEPT_LISTS = 64, DIGEST_BLOCKS = 1024 };

#define ON_DEVICE(engine, work)                      \
  fenv_t traps = adf_mask_traps();                   \
  ad_status status = adf_gpu_enter(engine);          \
  if (status == AD_OK) status = adf_gpu_leave(work); \
  adf_restore_traps(&traps);                         \
  return status

static ad_status open(adf_engine *engine) {
  fenv_t traps = adf_mask_traps();
  ad_status status = adf_gpu_open(engine);
  adf_restore_traps(&traps);
  return status;
}

static void close(adf_engine *engine) {
  bool entered = adf_gpu_enter_to_free(engine);
  adf_gpu_of(engine)->is_unreachable = !entered;
  adf_gpu_drop_lists(engine, 0, NULL);
  adf_gpu_free_kept(engine);
  if (entered) adf_gpu_leave(AD_OK);
  adf_gpu_close(engine);
}

/* Transposed maps can be made again, so they go when memory is short. */
static ad_status tidy(adf_engine *engine, ad_status status) {
  adf_gpu_drop_lists(engine, status == AD_ERROR_MEMORY ? 0 : KEPT_LISTS, NULL);
  return status;
}

static ad_status allocate(adf_engine *engine, size_t bytes, void **buffer) {
  ad_status status = adf_gpu_enter(engine);
  return status != AD_OK ? status
                         : adf_gpu_leave(tidy(engine, adf_gpu_allocate(engine, bytes, buffer)));
}

static void release(adf_engine *engine, void *buffer) {
  if (!adf_gpu_enter_to_free(engine)) return;
  adf_gpu_drop_lists(engine, KEPT_LISTS, buffer);
  adf_gpu_release(engine, buffer);
  adf_gpu_leave(AD_OK);
}

static ad_status upload(adf_engine *engine, void *buffer, const void *host, size_t bytes) {
  ON_DEVICE(engine, adf_gpu_upload(engine, buffer, host, bytes));
}

static ad_status download(adf_engine *engine, void *host, const void *buffer, size_t bytes) {
  ON_DEVICE(engine, adf_gpu_download(engine, host, buffer, bytes));
}

static ad_status run(adf_engine *engine, adf_plan *plan, adf_total *totals) {
  ON_DEVICE(engine, tidy(engine, adf_gpu_run(engine, plan, totals)));
}

static ad_status reduce(adf_engine *engine, const adf_plain *plain, adf_tally *tally) {
  ON_DEVICE(engine, adf_gpu_reduce(engine, plain, tally));
}

static ad_status find(adf_engine *engine, const void *first, size_t bytes, ad_memory *memory) {
  ON_DEVICE(engine, adf_gpu_find(engine, first, bytes, memory));
}

/* The sum of the words, each mixed with its position by a function that is one-to-one. */
static ad_status sum_mixed_words(adf_engine *engine, const void *buffer, int64_t words,
                                 uint64_t *sum) {
  uint64_t sums[ADF_GPU_BLOCK];
  void *on_device = NULL;
  ad_status status = adf_gpu_allocate_zeros(engine, sizeof sums, &on_device);
  if (status == AD_OK)
    status = adf_gpu_call_utility(
        engine, &(adf_gpu_call){.utility = "DIGEST",
                                .blocks = adf_lesser(adf_gpu_blocks(words), DIGEST_BLOCKS),
                                .words = {{.p = buffer}, {.n = words}, {.p = on_device}}});
  if (status == AD_OK) status = adf_gpu_download(engine, sums, on_device, sizeof sums);
  *sum = 0;
  for (int k = 0; k < ADF_GPU_BLOCK && status == AD_OK; k++) *sum += sums[k];
  adf_gpu_release(engine, on_device);
  return status;
}

static ad_status digest(adf_engine *engine, const void *buffer, int64_t words, uint64_t *sum) {
  ON_DEVICE(engine, sum_mixed_words(engine, buffer, words, sum));
}

static ad_status wait_for_stream(adf_engine *engine) {
  ON_DEVICE(engine,
            adf_cuda_check(engine, adf_cuda.cuStreamSynchronize(adf_gpu_of(engine)->stream)));
}

const adf_executor adf_cuda_executor = {.name = "cuda",
                                        .open = open,
                                        .close = close,
                                        .allocate = allocate,
                                        .release = release,
                                        .upload = upload,
                                        .download = download,
                                        .run = run,
                                        .reduce = reduce,
                                        .find = find,
                                        .digest = digest,
                                        .wait = wait_for_stream};
