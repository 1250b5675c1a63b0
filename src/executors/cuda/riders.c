/* A looped or listed launch visits every point, so it can also take the effects that would
 * otherwise need a pass of their own: tallies, and stores in which each point has its own element.
 */
#include "executors/cuda/lists.h"

/* Tallies may share an element. A sum in parts is written after them, so it must not share their
 * buffer. */
static bool can_ride(const adf_gpu_pass *pass, int32_t effect) {
  if (adf_is_total(adf_gpu_at(pass, effect))) return true;
  bool is_tallied = adf_gpu_is_tallied(pass, effect);
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (k != effect && adf_is_store(adf_gpu_at(pass, k)) &&
        adf_gpu_access(pass, k)->buffer == adf_gpu_access(pass, effect)->buffer &&
        !(is_tallied && adf_gpu_is_tallied(pass, k)))
      return false;
  return true;
}

bool adf_gpu_all_can_ride(const adf_gpu_pass *pass) {
  int32_t count = pass->plan->instructions.count, first = 0;
  while (first < count && !adf_gpu_waits_for(pass, first, ADF_GPU_LOOPED) &&
         !adf_gpu_waits_for(pass, first, ADF_GPU_LISTED))
    first++;
  for (int32_t k = 0; k < count && first < count; k++)
    if (adf_gpu_waits_for(pass, k, ADF_GPU_SHIFTED) && !can_ride(pass, k)) return false;
  return first < count;
}

/* A store rides only where its elements are visited in their order, and none is left out. */
static bool carries_stores(const adf_gpu_launch *launch, int visit) {
  const adf_gpu_list *list = launch->visits[visit].list;
  return !list || (!list->omits_padding && !(list->order && launch->listed >> launch->inner & 1));
}

void adf_gpu_take_riders(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  int visit = launch->visit_count - 1;
  for (int k = visit; k >= 0; k--)
    if (carries_stores(launch, k)) visit = k;
  int32_t count = pass->plan->instructions.count;
  for (int32_t k = 0; k < count; k++)
    if (adf_gpu_waits_for(pass, k, ADF_GPU_SHIFTED) &&
        !(can_ride(pass, k) && (carries_stores(launch, visit) || adf_gpu_is_tallied(pass, k))))
      return;
  for (int32_t k = 0; k < count; k++) {
    if (!adf_gpu_waits_for(pass, k, ADF_GPU_SHIFTED)) continue;
    if (adf_gpu_is_tallied(pass, k))
      adf_gpu_take_tallied(pass, k, visit);
    else
      adf_gpu_take(pass, k, visit, ADF_NONE, ADF_NONE);
  }
}
