/* Chooses how a block's threads share a stencil. In a row of 256 owners, each neighbour from
 * another row would be read again from the shared cache, which then limits the kernel. So a block
 * takes a brick of owners, and marches along the outermost axis. And where visits would repeat much
 * arithmetic, each thread computes one point of the brick, and passes its terms to their owners. */
#include <stdlib.h>

#include "executors/cuda/launch.h"
#include "plan/stencils.h"
#include "tape/base/threads.h"

enum { WIDEST_SPAN = 8, RECENT_BUFFERS = 16 };

/* A smaller box has too few bricks for the GPU. */
enum { FEWEST_OWNERS = 1 << 16, FEWEST_MARCHING_OWNERS = 1 << 20 };

/* In a longer march, blocks drift so far apart that they no longer share their halos in the cache.
 */
enum { STEPS = 4 };

/* With more, most of a brick would be its halo. */
enum { MOST_EXCHANGING_AXES = 2 };

/* The shortest rows of a brick, in threads. */
enum { MARCHING_ROW = 32, EXCHANGING_ROW = 8 };

/* In instructions: finding a visit's point, passing one term, and a brick's barriers. */
enum { WORK_OF_A_VISIT = 4, WORK_OF_A_TERM = 3, WORK_OF_BARRIERS = 12 };

int64_t adf_gpu_shift_of(const adf_gpu_visit *visit, int axis) {
  int64_t period = visit->periods[axis], phase = visit->phases[axis];
  return visit->by[axis] + (2 * phase > period ? phase - period : phase);
}

static void reach(adf_gpu_brick *brick, const adf_gpu_visit *visit, int rank) {
  for (int axis = 0; axis < rank; axis++) {
    brick->low[axis] = adf_lesser(brick->low[axis], adf_gpu_shift_of(visit, axis));
    brick->high[axis] = adf_greater(brick->high[axis], adf_gpu_shift_of(visit, axis));
  }
}

static bool is_near(const adf_gpu_visit *visit, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (llabs(adf_gpu_shift_of(visit, axis)) > WIDEST_SPAN) return false;
  return true;
}

/* Measures each load from the first of its buffer. */
static void reach_loads(const adf_gpu_pass *pass, adf_gpu_brick *brick) {
  const adf_box *box = &pass->plan->box;
  const adf_access *firsts[RECENT_BUFFERS];
  for (int32_t k = 0, count = 0; k < pass->plan->instructions.count; k++) {
    if (adf_gpu_at(pass, k)->code != ADF_LOAD) continue;
    const adf_access *access = adf_gpu_access(pass, k);
    int own = 0;
    while (own < count && firsts[own]->buffer != access->buffer) own++;
    if (own == count && count < RECENT_BUFFERS) firsts[count++] = access;
    adf_gpu_visit visit;
    if (own < count && adf_gpu_find_visit(box, access, firsts[own]->offset, &visit) &&
        is_near(&visit, box->rank))
      reach(brick, &visit, box->rank);
  }
}

static int64_t span_of(const adf_gpu_brick *brick, int axis) {
  return brick->high[axis] - brick->low[axis];
}

/* Doubles the side that is shortest for its span, until the brick has a block's threads. */
static void shape(const adf_gpu_launch *launch, adf_gpu_brick *brick, int shortest_row) {
  const adf_box *owners = &launch->owners;
  for (int axis = 0; axis < owners->rank; axis++) brick->sides[axis] = 1;
  for (int threads = 1; threads < ADF_GPU_BLOCK; threads *= 2) {
    int best = launch->inner;
    double most = -1;
    for (int axis = 0; axis < owners->rank; axis++) {
      int side = brick->sides[axis];
      double need = axis == brick->marching ? 0 : (double)span_of(brick, axis) / side;
      if (axis == launch->inner) need += side < shortest_row ? HUGE_VAL : 1e-3;
      if (need < most || side >= adf_extent(owners, axis) + brick->exchanges * span_of(brick, axis))
        continue;
      best = axis, most = need;
    }
    brick->sides[best] *= 2;
  }
}

int64_t adf_gpu_owners_along(const adf_gpu_brick *brick, int axis) {
  if (brick->exchanges) return brick->sides[axis] - span_of(brick, axis);
  return brick->sides[axis] * (axis == brick->marching ? brick->steps : 1);
}

/* Sets the counts, and returns the threads that there are for each owner. */
static double count_bricks(const adf_gpu_launch *launch, adf_gpu_brick *brick) {
  brick->all = (adf_box){.rank = launch->owners.rank};
  for (int axis = 0; axis < brick->all.rank; axis++) {
    if (adf_gpu_owners_along(brick, axis) < 1) return HUGE_VAL;
    brick->all.end[axis] =
        adf_pieces(adf_extent(&launch->owners, axis), adf_gpu_owners_along(brick, axis));
  }
  return (double)adf_points(&brick->all) * ADF_GPU_BLOCK * (double)brick->steps /
         (double)adf_points(&launch->owners);
}

/* An axis that some visit wraps must be one whole turn, for points and owners alike. */
static bool find_rings(const adf_gpu_pass *pass, adf_gpu_brick *brick) {
  const adf_gpu_launch *launch = pass->launch;
  const adf_box *box = &pass->plan->box, *owners = &launch->owners;
  for (const adf_gpu_visit *v = launch->visits; v < launch->visits + launch->visit_count; v++)
    for (int axis = 0; axis < box->rank; axis++) {
      if (!v->periods[axis]) continue;
      if (box->begin[axis] || owners->begin[axis] || box->end[axis] != v->periods[axis] ||
          owners->end[axis] != v->periods[axis])
        return false;
      brick->rings |= 1U << axis;
    }
  return true;
}

static bool exchanging_pays(const adf_gpu_pass *pass, double threads_for_an_owner) {
  const adf_gpu_launch *launch = pass->launch;
  adf_gpu_work work = adf_gpu_work_of(pass);
  double visiting = (double)work.by_visits + WORK_OF_A_VISIT * launch->visit_count;
  double exchanging = (double)work.once + WORK_OF_BARRIERS;
  for (int32_t k = 0; k < launch->member_count; k++)
    exchanging += WORK_OF_A_TERM * (launch->members[k].visit > 0);
  return adf_points(&launch->owners) >= FEWEST_OWNERS &&
         exchanging * threads_for_an_owner < visiting;
}

static int shifted_axes(const adf_gpu_brick *brick) {
  int count = 0;
  for (int axis = 0; axis < ADF_MAX_AXES; axis++) count += span_of(brick, axis) > 0;
  return count;
}

static bool choose_exchange(const adf_gpu_pass *pass, adf_gpu_brick *brick) {
  const adf_gpu_launch *launch = pass->launch;
  *brick = (adf_gpu_brick){.exchanges = true, .marching = ADF_NONE, .steps = 1};
  if (launch->visit_count < 2 || !find_rings(pass, brick)) return false;
  for (int k = 0; k < launch->visit_count; k++)
    reach(brick, &launch->visits[k], launch->owners.rank);
  shape(launch, brick, EXCHANGING_ROW);
  double threads = count_bricks(launch, brick);
  return threads < HUGE_VAL && shifted_axes(brick) <= MOST_EXCHANGING_AXES &&
         adf_rewrites(pass->plan->rewriting, exchanging_pays(pass, threads));
}

/* It looks only at the stencil's shape, which is the same in every mode, as a total's bits must be.
 */
static bool choose_march(const adf_gpu_pass *pass, adf_gpu_brick *brick) {
  const adf_gpu_launch *launch = pass->launch;
  int rank = launch->owners.rank;
  bool is_large = adf_points(&launch->owners) >= FEWEST_MARCHING_OWNERS;
  *brick = (adf_gpu_brick){.marching = ADF_NONE, .steps = STEPS};
  bool may_have_window = pass->plan->ragged_axis == 0;
  if (rank < 2 || may_have_window || !adf_rewrites(pass->plan->rewriting, is_large)) return false;
  for (int k = 0; k < launch->visit_count; k++)
    if (is_near(&launch->visits[k], rank)) reach(brick, &launch->visits[k], rank);
  reach_loads(pass, brick);
  for (int axis = rank - 1; axis >= 0; axis--)
    if (axis != launch->inner && span_of(brick, axis) > 0) brick->marching = axis;
  if (brick->marching == ADF_NONE) return false;
  shape(launch, brick, MARCHING_ROW);
  return adf_rewrites(pass->plan->rewriting, count_bricks(launch, brick) < 1.5);
}

void adf_gpu_choose_brick(const adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  launch->has_bricks = launch->form == ADF_GPU_SHIFTED && (choose_exchange(pass, &launch->brick) ||
                                                           choose_march(pass, &launch->brick));
}
