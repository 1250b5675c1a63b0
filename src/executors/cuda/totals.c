/* Each block of a launch leaves its part of every tally, and one more launch joins the parts in a
 * fixed tree. */
#include "executors/cuda/launch.h"
#include "executors/cuda/orders.h"
#include "tape/base/threads.h"

enum { FINISHED_AT_ONCE = (ADF_GPU_UTILITY_WORDS - 4) / 2 };

double *adf_gpu_sole_element(const adf_gpu_pass *pass, int32_t store) {
  const adf_access *access = adf_gpu_access(pass, store);
  int64_t element = access->offset;
  for (int axis = 0; axis < pass->plan->box.rank; axis++)
    element += adf_step_along(access, axis, pass->plan->box.begin[axis]);
  return (double *)access->buffer + element;
}

static adf_gpu_manner destination_of(const adf_gpu_pass *pass, int32_t effect,
                                     const void **destination, ad_status *status) {
  const adf_instruction *i = adf_gpu_at(pass, effect);
  if (adf_is_total(i)) {
    bool is_kept = pass->plan->kept.all && i->detail == 0;
    *destination = is_kept ? (void *)pass->plan->kept.all : pass->results + i->detail;
    return is_kept ? TO_KEPT : TO_RESULT;
  }
  const adf_access *access = adf_gpu_access(pass, effect);
  bool is_whole = access->size == 1 && i->code == ADF_ADD;
  *destination = adf_gpu_sole_element(pass, effect);
  return adf_gpu_set(pass, access, is_whole ? NULL : status) && is_whole ? SET_ELEMENT
                                                                         : JOIN_ELEMENT;
}

static ad_status finish(const adf_gpu_pass *pass, int32_t first, int64_t blocks) {
  const adf_gpu_launch *launch = pass->launch;
  adf_gpu_call call = {
      .utility = "FINISH_TOTALS",
      .blocks = adf_lesser(launch->tally_count - first, FINISHED_AT_ONCE),
      .threads =
          (int)adf_lesser(adf_pieces(blocks, ADF_GPU_WARP) * ADF_GPU_WARP, ADF_GPU_LARGEST_BLOCK),
      .words = {
          {.p = launch->parts + first * blocks}, {.n = blocks}, {.p = pass->plan->kept.value}}};
  ad_status status = AD_OK;
  for (int k = 0; k < call.blocks; k++) {
    const adf_gpu_tally *tally = &launch->tallies[first + k];
    adf_gpu_manner how = destination_of(pass, tally->effect, &call.words[5 + 2 * k].p, &status);
    call.words[4 + 2 * k].n = 2 * (int)how + tally->is_max;
  }
  return status != AD_OK ? status : adf_gpu_call_utility(pass->engine, &call);
}

/* All of a plan's tallies are in one launch. */
ad_status adf_gpu_queue_with_tallies(adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  if (launch->tally_count == 0) return adf_gpu_queue(pass);
  int64_t blocks = adf_gpu_blocks_of(launch);
  size_t count = (size_t)(pass->plan->total_count + launch->tally_count * blocks);
  pass->scratch_bytes = count * sizeof(adf_total);
  ad_status status = adf_gpu_take_scratch(pass->engine, &pass->scratch_bytes, &pass->scratch);
  if (status != AD_OK) return status;
  pass->results = pass->scratch;
  launch->parts = pass->results + pass->plan->total_count;
  int wanted = pass->plan->total_count;
  bool *is_taken = &adf_gpu_of(pass->engine)->is_mapped_taken;
  pass->has_mapped_results =
      !*is_taken && wanted > (pass->plan->kept.all != NULL) && wanted <= ADF_GPU_MAPPED_TOTALS;
  *is_taken |= pass->has_mapped_results;
  if (pass->has_mapped_results) status = adf_gpu_map_totals(pass->engine, &pass->results);
  if (status != AD_OK) return status;
  status = adf_gpu_queue(pass);
  for (int32_t first = 0; first < launch->tally_count && status == AD_OK; first += FINISHED_AT_ONCE)
    status = finish(pass, first, launch->blocks);
  return status;
}
