/* Scatters whose places are known only as they run, such as particles' cells. Floating-point
 * atomics would round differently in every run, and integer ones do not. So a first launch finds
 * the largest exponent among each element's terms, and a second adds the terms as integers, in
 * limbs that reach at least 64 bits below it and have room for every carry. */
#include "executors/cuda/launch.h"
#include "executors/cuda/orders.h"
#include "tape/base/threads.h"

enum { KEPT_BITS = 64, LIMB_CAPACITY = 62, WIDEST_LIMB = 52 };

/* Blocks add into different copies of a small array, since atomics on one address take turns. */
enum { MOST_COPIES = 256, COPIED_ELEMENTS = 1 << 18, POINTS_FOR_A_COPY = 64 };

/* If all the limbs fit, each block adds into its shared memory, and at its end into one of a few
 * copies. */
enum { COPIES_OF_SHARED_LIMBS = 8 };

static void choose_limbs(const adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  int64_t points = adf_points(&pass->plan->box), limbs = 0;
  int carry_bits = ilogb((double)points * launch->member_count) + 1;
  for (adf_gpu_sink *sink = launch->sinks; sink < launch->sinks + launch->sink_count; sink++) {
    adf_gpu_exact *exact = &sink->exact;
    *exact = (adf_gpu_exact){.copies = 1, .first_shared = limbs, .limb_count = 1};
    if (sink->code != ADF_ADD) continue;
    exact->limb_bits = (int)adf_greater(1, adf_lesser(LIMB_CAPACITY - carry_bits, WIDEST_LIMB));
    exact->limb_count = (int)adf_pieces(KEPT_BITS, exact->limb_bits);
    int64_t elements = adf_lesser(COPIED_ELEMENTS, points / POINTS_FOR_A_COPY);
    exact->copies = adf_greater(1, adf_lesser(elements / sink->access.size, MOST_COPIES));
    limbs += sink->access.size * exact->limb_count;
  }
  int64_t terms_of_a_block = points / adf_gpu_blocks_of(launch) * launch->member_count;
  if (limbs <= MOST_SHARED_LIMBS &&
      adf_rewrites(pass->plan->rewriting, terms_of_a_block >= 2 * limbs))
    launch->shared_limbs = limbs;
}

static ad_status begin(const adf_gpu_pass *pass, adf_gpu_sink *sink) {
  int64_t size = sink->access.size;
  adf_gpu_exact *exact = &sink->exact;
  if (pass->launch->shared_limbs) exact->copies = adf_lesser(exact->copies, COPIES_OF_SHARED_LIMBS);
  size_t limb_bytes = (size_t)(exact->copies * size * exact->limb_count) * sizeof(int64_t);
  ad_status status =
      adf_gpu_allocate_zeros(pass->engine, limb_bytes + (size_t)size * sizeof(int), &exact->limbs);
  if (status == AD_OK) exact->exponents = (char *)exact->limbs + limb_bytes;
  return status;
}

static ad_status finish(const adf_gpu_pass *pass, const adf_gpu_sink *sink) {
  const adf_gpu_exact *exact = &sink->exact;
  return adf_gpu_call_utility(pass->engine,
                              &(adf_gpu_call){.utility = "FINISH_EXACT",
                                              .blocks = adf_gpu_blocks(sink->access.size),
                                              .words = {{.p = sink->access.buffer},
                                                        {.n = sink->access.size},
                                                        {.n = exact->copies},
                                                        {.n = exact->limb_count},
                                                        {.n = exact->limb_bits},
                                                        {.p = exact->limbs},
                                                        {.p = exact->exponents}}});
}

ad_status adf_gpu_queue_exact(const adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  ad_status status = AD_OK;
  bool adds = false;
  choose_limbs(pass);
  for (int k = 0; k < launch->sink_count && status == AD_OK; k++) {
    status = begin(pass, &launch->sinks[k]);
    adds |= launch->sinks[k].code == ADF_ADD;
  }
  if (status == AD_OK) status = adf_gpu_queue(pass);
  launch->form = ADF_GPU_ADDING;
  if (status == AD_OK && adds) status = adf_gpu_queue(pass);
  for (int k = 0; k < launch->sink_count; k++) {
    if (status == AD_OK) status = finish(pass, &launch->sinks[k]);
    adf_gpu_release(pass->engine, launch->sinks[k].exact.limbs);
  }
  return status;
}
