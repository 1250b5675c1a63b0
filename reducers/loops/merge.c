/* Merges the gradients of tiles that read the same variables, as the tiles finish, so that these
 * are not kept once for each. Groups of tiles form a fixed binary tree, and whichever of two
 * siblings finishes last merges them. So no thread waits, and the order of addition depends on the
 * box alone.
 */
#include "reducers/loops/reduce.h"
#include "tape/sweep.h"

/* Merging works on whole blocks, so it pays only for gradients that fill this much of theirs. */
enum { LEAST_PARTIALS_PER_PAGE = 32 };

static bool is_mergeable(const adf_outcome *outcome) {
  const adf_gradient *gradient = outcome->gradients;
  if (!adf_is_reverse(outcome->mode) || !gradient || gradient->next) return false;
  int64_t partials = 0;
  for (int64_t k = 0; k < gradient->page_count; k++) partials += gradient->pages[k].count;
  return partials > 0 && partials >= LEAST_PARTIALS_PER_PAGE * gradient->page_count;
}

static bool merge(const adf_reduce_job *job, adf_scratch *scratch, const adf_fold *fold,
                  adf_outcome *left, adf_outcome *right) {
  const int channel = fold->first_channel;
  adf_gradient *first = left->gradients, *second = right->gradients;
  double weights[2];
  adf_summary group = fold->reducer.detail->merge(left->group, right->group, weights);
  weights[0] *= first->weight;
  weights[1] *= second->weight;
  if (!adf_is_finite_and_not_zero(weights[0]) || !adf_is_finite_and_not_zero(weights[1]) ||
      4 * adf_scratch_common_pages(scratch, channel, first, second) <
          first->page_count + second->page_count)
    return false;

  adf_scratch_add(scratch, channel, first, weights[0]);
  adf_scratch_add(scratch, channel, second, weights[1]);
  adf_give(job->loop.pool, first);
  adf_give(job->loop.pool, second);
  left->gradients = adf_scratch_take(scratch, channel);
  left->group = group;
  right->gradients = NULL;
  right->absorbed = true;
  return true;
}

void adf_merge_upward(adf_reduce_job *job, adf_scratch *scratch, int tile, int fold) {
  const uint32_t arrival = UINT32_C(1) << fold;
  for (int size = 1; is_mergeable(adf_outcome_of(job, tile, fold)); size *= 2) {
    const int left = tile & ~size, right = tile | size;
    if (right >= job->loop.tiles) return;
    if ((atomic_fetch_or(&job->arrivals[right], arrival) & arrival) == 0) return;
    if (!merge(job, scratch, &job->folds[fold], adf_outcome_of(job, left, fold),
               adf_outcome_of(job, right, fold)))
      return;
    tile = left;
  }
}
