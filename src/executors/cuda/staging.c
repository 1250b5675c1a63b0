/* Stores costly values ahead of the launches that would compute them again and again. No value
 * changes. There are three kinds:
 * - What several of a stencil's visits need, such as the slope of a function of a Laplacian, where
 *   a brick has too much surface for an exchange, as in three dimensions.
 * - All the terms of a heavy point that has more visits than fit a launch, or that adds through
 *   many indices, as a stencil does that is clamped at its walls.
 * - Tables of functions that use few of a large sum's axes, such as exp(scale[k, d]). */
#include <adfold/operations.h>

#include "executors/cuda/launch.h"
#include "math/operations.h"
#include "tape/base/threads.h"

/* In instructions: taking an array through the GPU's memory. */
enum { WORK_OF_AN_ARRAY = 16, MOST_STAGED = 8, FEWEST_OWNERS = 1 << 18 };

/* The stored terms must stay in proportion to the arrays that they are added to. */
enum { MOST_TERMS = 128, POINTS_FOR_AN_ELEMENT = 4, FEWEST_POINTS = 1 << 14 };

/* A table must stay in the cache, and save more than its launch costs. */
enum { LARGEST_TABLE = 1 << 14, POINTS_FOR_AN_ENTRY = 4, FEWEST_POINTS_FOR_TABLES = 1 << 22 };

/* Passes each effect's bits on to the instructions that it needs. A staged value needs none. */
static adf_gpu_work spread_visits(const adf_gpu_pass *pass) {
  adf_gpu_work work = {0};
  for (int32_t k = pass->plan->instructions.count - 1; k >= 0; k--) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    for (int n = 0; n < i->count && !pass->notes[k].staged; n++)
      if (i->operands[n] != ADF_NONE) pass->notes[i->operands[n]].visits |= pass->notes[k].visits;
    if (!i->axes) continue;
    work.once += pass->notes[k].visits != 0;
    work.by_visits += __builtin_popcount(pass->notes[k].visits);
  }
  return work;
}

adf_gpu_work adf_gpu_work_of(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) pass->notes[k].visits = 0;
  for (int32_t k = 0; k < launch->member_count; k++)
    pass->notes[launch->members[k].effect].visits = 1U << launch->members[k].visit;
  return spread_visits(pass);
}

adf_gpu_work adf_gpu_work_of_waiting(const adf_gpu_pass *pass) {
  enum { OF_THE_REST = 1, OF_FIXED_POINT = 2 | 4, FIRST_KEY = 3 };
  int32_t keys[ADF_GPU_MOST_VISITS];
  for (int32_t k = 0, end = FIRST_KEY; k < pass->plan->instructions.count; k++) {
    adf_gpu_note *note = &pass->notes[k];
    adf_gpu_form form = note->is_waiting ? adf_gpu_form_of(pass, k) : ADF_GPU_SHIFTED;
    note->visits = form == ADF_GPU_MEASURING ? OF_FIXED_POINT : note->is_waiting ? OF_THE_REST : 0;
    if (form != ADF_GPU_LISTED) continue;
    int32_t key = adf_gpu_key_of(pass, adf_address_of(adf_gpu_at(pass, k)), &(int64_t){0});
    int own = FIRST_KEY;
    while (own < end && keys[own] != key) own++;
    if (own == ADF_GPU_MOST_VISITS) continue;
    if (own == end) keys[end++] = key;
    note->visits = 1U << own;
  }
  return spread_visits(pass);
}

/* The value of which this one is a constant multiple. A stencil's weights make many of one. */
static int32_t unscaled(const adf_gpu_pass *pass, int32_t number) {
  for (;;) {
    const adf_instruction *i = adf_gpu_at(pass, number);
    const int32_t *x = i->operands;
    bool is_product =
        adf_is_operation(i, AD_DETAIL_OP_mul) || adf_is_operation(i, AD_DETAIL_OP_strong);
    if (adf_is_operation(i, AD_DETAIL_OP_neg) || (is_product && !adf_gpu_at(pass, x[1])->axes))
      number = x[0];
    else if (is_product && !adf_gpu_at(pass, x[0])->axes)
      number = x[1];
    else
      return number;
  }
}

/* Numbers what must be stored for a value, if that is a new result of arithmetic on data. */
static void stage(const adf_gpu_pass *pass, int32_t value, int *count) {
  int32_t number = unscaled(pass, value);
  const adf_instruction *i = adf_gpu_at(pass, number);
  adf_gpu_note *note = &pass->notes[number];
  if (i->axes && !note->staged && !note->is_fixed && isinf(note->reach) &&
      (i->code == ADF_OPERATION || i->code == ADF_MULTIPLY_ADD))
    note->staged = (uint8_t)adf_lesser(++*count, UINT8_MAX);
}

static bool is_shared(const adf_gpu_pass *pass, int32_t number) {
  return __builtin_popcount(pass->notes[number].visits) > 1;
}

/* Numbers the shared results of arithmetic that something unshared takes, and returns their count.
 */
static int find_shared(const adf_gpu_pass *pass) {
  int count = 0;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    const adf_instruction *user = adf_gpu_at(pass, k);
    for (int n = 0; n < user->count && pass->notes[k].visits && !is_shared(pass, k); n++) {
      int32_t used = user->operands[n];
      if (used != ADF_NONE && is_shared(pass, used)) stage(pass, used, &count);
    }
  }
  return count;
}

static int find_terms(const adf_gpu_pass *pass) {
  int count = 0;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (pass->notes[k].is_waiting) stage(pass, adf_gpu_at(pass, k)->operands[ADF_VALUE], &count);
  return count;
}

static void unstage(adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) pass->notes[k].staged = 0;
  pass->stash = (adf_gpu_stash){0};
}

adf_access adf_gpu_staged_access(const adf_gpu_pass *pass, int32_t number) {
  const adf_gpu_stash *stash = &pass->stash;
  const adf_box *box = &stash->box;
  adf_access access = {.buffer = stash->values, .size = 1};
  for (int k = box->rank; k >= 0; k--) {
    int axis = k == box->rank ? stash->inner : k;
    if (k == stash->inner || adf_extent(box, axis) == 1) continue;
    access.strides[axis] = access.size;
    access.offset -= access.size * box->begin[axis];
    access.size *= adf_extent(box, axis);
  }
  access.offset += access.size * (pass->notes[number].staged - 1);
  return access;
}

static bool may_stage(const adf_gpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  return pass->stash.count == 0 && plan->live == ADF_NONE && plan->ragged_axis == ADF_NONE;
}

static bool pays(const adf_gpu_pass *pass, adf_gpu_work before, adf_gpu_work after, int arrays) {
  int64_t saved = before.by_visits - after.by_visits - before.once;
  return adf_rewrites(pass->plan->rewriting, saved > (int64_t)WORK_OF_AN_ARRAY * 2 * (arrays + 1));
}

static int64_t largest_target(const adf_gpu_pass *pass) {
  int64_t size = 0;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (adf_is_store(adf_gpu_at(pass, k))) size = adf_greater(size, adf_gpu_access(pass, k)->size);
  return size;
}

void adf_gpu_choose_terms(adf_gpu_pass *pass, adf_gpu_work before) {
  const adf_plan *plan = pass->plan;
  int64_t points = adf_points(&plan->box);
  if (!may_stage(pass) || plan->order || before.by_visits == before.once ||
      !adf_rewrites(plan->rewriting, points >= FEWEST_POINTS) ||
      points > POINTS_FOR_AN_ELEMENT * largest_target(pass))
    return;
  int count = find_terms(pass);
  if (count > 0 && count <= MOST_TERMS && pays(pass, before, adf_gpu_work_of_waiting(pass), count))
    pass->stash =
        (adf_gpu_stash){ADF_GPU_TERMS, count, plan->box, adf_gpu_inner_axis(pass, 0), NULL};
  else
    unstage(pass);
}

static bool has_looped_effect(const adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (adf_gpu_waits_for(pass, k, ADF_GPU_LOOPED)) return true;
  return false;
}

static bool is_costly(const adf_instruction *i) {
  return i->code == ADF_OPERATION &&
         (adf_is_transcendental(i->detail) || i->detail == AD_DETAIL_OP_div ||
          i->detail == AD_DETAIL_OP_sqrt);
}

void adf_gpu_choose_tables(adf_gpu_pass *pass) {
  const adf_plan *plan = pass->plan;
  adf_box box = plan->box;
  if (!may_stage(pass) || plan->order ||
      !adf_rewrites(plan->rewriting, adf_points(&box) >= FEWEST_POINTS_FOR_TABLES) ||
      !has_looped_effect(pass))
    return;
  int64_t room = adf_lesser(LARGEST_TABLE, adf_points(&box) / POINTS_FOR_AN_ENTRY);
  unsigned axes = 0;
  int count = 0;
  for (int32_t k = 0; k < plan->instructions.count && count < MOST_TERMS; k++) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    if (!is_costly(i) || adf_gpu_points_along(&box, axes | i->axes) > room) continue;
    stage(pass, k, &count);
    if (pass->notes[k].staged) axes |= i->axes;
  }
  for (int axis = 0; axis < box.rank; axis++)
    if (!(axes >> axis & 1)) box.end[axis] = box.begin[axis] + 1;
  if (count > 0)
    pass->stash = (adf_gpu_stash){ADF_GPU_TABLES, count, box, adf_gpu_inner_axis(pass, 0), NULL};
}

static void choose_for_neighbours(adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  const adf_plan *plan = pass->plan;
  if (!may_stage(pass) || launch->form != ADF_GPU_SHIFTED || launch->visit_count < 2 ||
      adf_gpu_exchanges(launch) || adf_gpu_is_long(plan) ||
      !adf_rewrites(plan->rewriting, adf_points(&launch->owners) >= FEWEST_OWNERS))
    return;
  adf_gpu_work before = adf_gpu_work_of(pass);
  int count = find_shared(pass);
  if (count > 0 && count <= MOST_STAGED && pays(pass, before, adf_gpu_work_of(pass), count))
    pass->stash = (adf_gpu_stash){ADF_GPU_FOR_NEIGHBOURS, count, plan->box, launch->inner, NULL};
  else
    unstage(pass);
}

/* This launch has no members. */
static ad_status queue_stage(adf_gpu_pass *pass) {
  static const char *const contents[] = {[ADF_GPU_FOR_NEIGHBOURS] = "what several neighbours need",
                                         [ADF_GPU_TERMS] = "each point's terms",
                                         [ADF_GPU_TABLES] = "tables of functions"};
  adf_gpu_launch *launch = pass->launch,
                 *storing = adf_take(pass->engine->pool, 1, sizeof *storing);
  if (!storing) return AD_ERROR_MEMORY;
  *storing = (adf_gpu_launch){.form = ADF_GPU_SHIFTED,
                              .owners = pass->stash.box,
                              .inner = pass->stash.inner,
                              .lanes = 1,
                              .visit_count = 1,
                              .stages = true};
  pass->launch = storing;
  adf_gpu_choose_brick(pass);
  if (pass->plan->explanation)
    fprintf(pass->plan->explanation, "  a launch that stores %s\n", contents[pass->stash.kind]);
  ad_status status = adf_gpu_queue(pass);
  pass->launch = launch;
  adf_give(pass->engine->pool, storing);
  return status;
}

/* A launch in which each owner visits just its own point stores the other launches' terms itself.
 */
static void store_terms_in_launch(adf_gpu_pass *pass) {
  adf_gpu_stash stash = pass->stash;
  unstage(pass);
  stash.count = find_terms(pass);
  pass->launch->stages = stash.count > 0;
  if (stash.count > 0) pass->stash = stash;
}

ad_status adf_gpu_begin_stage(adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  adf_gpu_stash *stash = &pass->stash;
  if (stash->values) return AD_OK;
  choose_for_neighbours(pass);
  if (stash->kind == ADF_GPU_TERMS && launch->form == ADF_GPU_SHIFTED && launch->visit_count == 1)
    store_terms_in_launch(pass);
  if (stash->count == 0) return AD_OK;
  size_t bytes = (size_t)(stash->count * adf_points(&stash->box)) * sizeof(double);
  ad_status status = adf_gpu_allocate(pass->engine, bytes, (void **)&stash->values);
  return status != AD_OK || launch->stages ? status : queue_stage(pass);
}

void adf_gpu_end_stage(adf_gpu_pass *pass) {
  if (pass->stash.count == 0) return;
  adf_gpu_release(pass->engine, pass->stash.values);
  unstage(pass);
}
