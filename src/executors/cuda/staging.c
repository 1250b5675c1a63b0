/* Stores, in a launch of their own, the costly values that several of a stencil's visits would each
 * compute again, such as the slope of a function of a Laplacian. It serves where a brick has too
 * much surface for an exchange, as in three dimensions. No value changes. */
#include "executors/cuda/launch.h"
#include "tape/base/threads.h"

/* In instructions: taking an array through the GPU's memory. */
enum { WORK_OF_AN_ARRAY = 16, MOST_STAGED = 8, FEWEST_OWNERS = 1 << 18 };

/* Gives each instruction a bit for each visit that needs it. A staged value needs no operands. */
static void mark_visits(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  int32_t count = pass->plan->instructions.count;
  for (int32_t k = 0; k < count; k++) pass->notes[k].visits = 0;
  for (int32_t k = 0; k < launch->member_count; k++)
    pass->notes[launch->members[k].effect].visits = 1U << launch->members[k].visit;
  for (int32_t k = count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    for (int n = 0; n < i->count && !pass->notes[k].staged; n++)
      if (i->operands[n] != ADF_NONE) pass->notes[i->operands[n]].visits |= pass->notes[k].visits;
  }
}

adf_gpu_work adf_gpu_work_of(const adf_gpu_pass *pass) {
  adf_gpu_work work = {0};
  mark_visits(pass);
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    if (!adf_gpu_at(pass, k)->axes) continue;
    work.once += pass->notes[k].visits != 0;
    work.by_visits += __builtin_popcount(pass->notes[k].visits);
  }
  return work;
}

static bool is_shared(const adf_gpu_pass *pass, int32_t number) {
  return __builtin_popcount(pass->notes[number].visits) > 1;
}

/* Numbers the shared results of arithmetic that something unshared takes, and returns their count.
 */
static int find_staged(const adf_gpu_pass *pass) {
  int count = 0;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    const adf_instruction *user = adf_gpu_at(pass, k);
    for (int n = 0; n < user->count && pass->notes[k].visits && !is_shared(pass, k); n++) {
      int32_t used = user->operands[n];
      if (used == ADF_NONE || !is_shared(pass, used) || pass->notes[used].staged) continue;
      const adf_instruction *i = adf_gpu_at(pass, used);
      if (i->axes && !pass->notes[used].is_fixed && isinf(pass->notes[used].reach) &&
          (i->code == ADF_OPERATION || i->code == ADF_MULTIPLY_ADD))
        pass->notes[used].staged = (uint8_t)adf_lesser(++count, UINT8_MAX);
    }
  }
  return count;
}

static void unstage(const adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) pass->notes[k].staged = 0;
}

adf_access adf_gpu_staged_access(const adf_gpu_pass *pass, int32_t number) {
  const adf_box *box = &pass->plan->box;
  adf_access access = {.buffer = pass->staged, .size = 1};
  for (int k = box->rank; k >= 0; k--) {
    int axis = k == box->rank ? pass->launch->inner : k;
    if (k == pass->launch->inner) continue;
    access.strides[axis] = access.size;
    access.offset -= access.size * box->begin[axis];
    access.size *= adf_extent(box, axis);
  }
  access.offset += access.size * (pass->notes[number].staged - 1);
  return access;
}

/* The launch that stores them has no members. */
static ad_status queue_stage(adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch, *stage = adf_take(pass->engine->pool, 1, sizeof *stage);
  if (!stage) return AD_ERROR_MEMORY;
  *stage = (adf_gpu_launch){.form = ADF_GPU_SHIFTED,
                            .owners = pass->plan->box,
                            .inner = launch->inner,
                            .lanes = 1,
                            .visit_count = 1,
                            .stages = true};
  pass->launch = stage;
  adf_gpu_choose_brick(pass);
  if (pass->plan->explanation)
    fputs("  a launch that stores what several neighbours need\n", pass->plan->explanation);
  ad_status status = adf_gpu_queue(pass);
  pass->launch = launch;
  adf_give(pass->engine->pool, stage);
  return status;
}

ad_status adf_gpu_begin_stage(adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  const adf_plan *plan = pass->plan;
  if (launch->form != ADF_GPU_SHIFTED || launch->visit_count < 2 || adf_gpu_exchanges(launch) ||
      plan->live != ADF_NONE || plan->ragged_axis != ADF_NONE || adf_gpu_is_long(plan) ||
      !adf_rewrites(plan->rewriting, adf_points(&launch->owners) >= FEWEST_OWNERS))
    return AD_OK;
  adf_gpu_work before = adf_gpu_work_of(pass);
  int count = find_staged(pass);
  int64_t saved = before.by_visits - adf_gpu_work_of(pass).by_visits - before.once;
  if (count == 0 || count > MOST_STAGED ||
      !adf_rewrites(plan->rewriting, saved > (int64_t)WORK_OF_AN_ARRAY * 2 * (count + 1))) {
    unstage(pass);
    return AD_OK;
  }
  ad_status status =
      adf_gpu_allocate(pass->engine, (size_t)(count * adf_points(&plan->box)) * sizeof(double),
                       (void **)&pass->staged);
  return status == AD_OK ? queue_stage(pass) : status;
}

void adf_gpu_end_stage(adf_gpu_pass *pass) {
  if (!pass->staged) return;
  unstage(pass);
  adf_gpu_release(pass->engine, pass->staged);
  pass->staged = NULL;
}
