/* Runs a plan's launches one after the other. */
#include <string.h>

#include "executors/cuda/lists.h"
#include "executors/cuda/values.h"
#include "executors/emitter.h"
#include "plan/builder.h"
#include "tape/base/threads.h"

int64_t adf_gpu_points_along(const adf_box *box, unsigned axes) {
  int64_t points = 1;
  for (int axis = 0; axis < box->rank; axis++)
    if (axes >> axis & 1) points *= adf_extent(box, axis);
  return points;
}

bool adf_gpu_set(const adf_gpu_pass *pass, const adf_access *access, ad_status *status) {
  bool was_unset = false;
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    if (!pass->notes[k].is_unset || adf_gpu_access(pass, k)->buffer != access->buffer) continue;
    pass->notes[k].is_unset = false;
    was_unset = true;
  }
  if (was_unset && status && *status == AD_OK)
    *status = adf_gpu_zero(pass->engine, access->buffer, (size_t)access->size * sizeof(double));
  return was_unset;
}

int64_t adf_gpu_blocks_of(const adf_gpu_launch *launch) {
  int64_t blocks = adf_gpu_blocks(adf_points(&launch->owners) * launch->lanes);
  if (!launch->has_bricks) return blocks;
  return adf_lesser(adf_points(&launch->brick.all), launch->tally_count ? blocks : INT32_MAX / 2);
}

adf_gpu_range adf_gpu_range_of(const adf_gpu_sink *sink) {
  const adf_access *access = &sink->access;
  int64_t lowest = access->offset, highest = lowest;
  for (int axis = 0; axis < sink->box.rank; axis++) {
    int64_t period = access->periods[axis], stride = access->strides[axis];
    int64_t first = period ? 0 : sink->box.begin[axis];
    int64_t last = (period ? period : sink->box.end[axis]) - 1;
    lowest += stride * (stride < 0 ? last : first);
    highest += stride * (stride < 0 ? first : last);
  }
  return (adf_gpu_range){lowest, highest};
}

/* The sink has one owner for each element, so it covers a buffer that it fills from end to end. */
static bool covers(const adf_gpu_sink *sink) {
  adf_gpu_range range = adf_gpu_range_of(sink);
  int64_t size = sink->access.size;
  return adf_points(&sink->box) == size && range.lowest == 0 && range.highest == size - 1;
}

static ad_status set_buffers(const adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  ad_status status = AD_OK;
  for (int k = 0; k < launch->sink_count; k++) {
    adf_gpu_sink *sink = &launch->sinks[k];
    bool is_whole = launch->form != ADF_GPU_MEASURING && sink->code == ADF_ADD && covers(sink);
    if (adf_gpu_set(pass, &sink->access, is_whole ? NULL : &status) && sink->code == ADF_ADD)
      sink->writing = is_whole ? ADF_GPU_COVERS : ADF_GPU_OVER_ZEROS;
  }
  for (int32_t k = 0; k < launch->member_count; k++) {
    adf_gpu_member *member = &launch->members[k];
    if (member->sink != ADF_NONE || member->tally != ADF_NONE) continue;
    const adf_instruction *store = adf_gpu_at(pass, member->effect);
    bool rides = launch->form == ADF_GPU_LOOPED || launch->form == ADF_GPU_LISTED;
    bool is_whole = rides && store->code == ADF_ADD && adf_covers(pass->plan, store);
    member->covers =
        adf_gpu_set(pass, adf_gpu_access(pass, member->effect), is_whole ? NULL : &status) &&
        is_whole;
  }
  return status;
}

static void explain(const adf_gpu_pass *pass) {
  static const char *const ways[] = {
      [ADF_GPU_SHIFTED] = "in which each point writes its own elements",
      [ADF_GPU_LOOPED] = "in which each element sums along the ranges that it does not use",
      [ADF_GPU_LISTED] = "in which each element gathers its points through a transposed map",
      [ADF_GPU_ORDERED] = "in which each thread takes a column through all steps",
      [ADF_GPU_MEASURING] = "that scatters in fixed point, with integer atomics, which is slower"};
  const adf_gpu_launch *launch = pass->launch;
  bool is_stencil = launch->form == ADF_GPU_SHIFTED && launch->visit_count > 1;
  bool is_by_rows = launch->form == ADF_GPU_LOOPED && launch->sink_count == 0;
  fprintf(pass->plan->explanation, "  a launch %s%s%s\n",
          adf_gpu_exchanges(launch) ? "in which each point passes terms to its neighbours"
          : is_stencil              ? "in which each element gathers from its neighbours"
                                    : ways[is_by_rows ? ADF_GPU_SHIFTED : launch->form],
          launch->has_bricks ? ", in bricks"
          : is_by_rows       ? ", row by row"
                             : "",
          launch->stages ? ", and stores its other terms" : "");
}

static bool has_waiting(const adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++)
    if (pass->notes[k].is_waiting) return true;
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): the executor's own plans are ever simpler
static ad_status run_launches(adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  adf_gpu_choose_terms(pass, adf_gpu_work_of_waiting(pass));
  adf_gpu_choose_tables(pass);
  while (has_waiting(pass)) {
    ad_status status = adf_gpu_choose(pass);
    if (status != AD_OK) return status;
    if (launch->member_count == 0)
      return adf_engine_fail(pass->engine, AD_ERROR_EXECUTOR,
                             "the cuda executor found no way to run a store; please report this");
    status = adf_gpu_begin_stage(pass);
    if (pass->plan->explanation) explain(pass);
    if (status == AD_OK) status = set_buffers(pass);
    if (status == AD_OK)
      status = launch->form == ADF_GPU_MEASURING ? adf_gpu_queue_exact(pass)
               : launch->form == ADF_GPU_LOOPED  ? adf_gpu_queue_in_parts(pass)
                                                 : adf_gpu_queue_with_tallies(pass);
    if (pass->stash.kind == ADF_GPU_FOR_NEIGHBOURS) adf_gpu_end_stage(pass);
    if (status != AD_OK) return status;
  }
  return AD_OK;
}

/* A bound, as on the index of a ragged row's padding, changes few of the elements. */
static uint8_t rising_axes_of(const adf_gpu_pass *pass, const adf_instruction *i) {
  if (i->code == ADF_COUNTER) return i->axes;
  if (i->code == ADF_ADDRESS) return pass->notes[i->operands[0]].rising_axes;
  if (!adf_is_operation(i, AD_DETAIL_OP_add) && !adf_is_operation(i, AD_DETAIL_OP_min) &&
      !adf_is_operation(i, AD_DETAIL_OP_max) && !adf_is_operation(i, AD_DETAIL_OP_fmin) &&
      !adf_is_operation(i, AD_DETAIL_OP_fmax))
    return 0;
  int32_t x = i->operands[0], y = i->operands[1];
  return (uint8_t)((pass->notes[x].rising_axes & ~adf_gpu_at(pass, y)->axes) |
                   (pass->notes[y].rising_axes & ~adf_gpu_at(pass, x)->axes));
}

static ad_status take_notes(const adf_gpu_pass *pass) {
  for (int32_t k = 0; k < pass->plan->instructions.count; k++) {
    const adf_instruction *i = adf_gpu_at(pass, k);
    if (i->code == ADF_CALL)
      return adf_engine_fail(
          pass->engine, AD_ERROR_UNSUPPORTED,
          "the primitive %s is a C function, which the cuda executor cannot call; write it "
          "in ad_real operations, or use simd",
          i->primitive->name);
    adf_gpu_note *note = &pass->notes[k];
    *note = (adf_gpu_note){.reach = adf_gpu_reach(pass, i),
                           .rising_axes = rising_axes_of(pass, i),
                           .is_fixed = i->code != ADF_LOAD || adf_gpu_access(pass, k)->map != 0,
                           .is_waiting = adf_is_effect(i),
                           .is_unset = adf_is_store(i) && adf_gpu_access(pass, k)->fresh};
    for (int n = 0; n < i->count; n++)
      if (i->operands[n] != ADF_NONE) note->is_fixed &= pass->notes[i->operands[n]].is_fixed;
  }
  return AD_OK;
}

static ad_status fetch_totals(const adf_gpu_pass *pass, adf_total *totals) {
  const adf_plan *plan = pass->plan;
  int first = plan->kept.all != NULL;
  if (first) totals[0] = adf_no_total(ADF_TOTAL_MAX);
  if (plan->total_count == first) return AD_OK;
  if (plan->explanation) fputs("  the host waits for its totals\n", plan->explanation);
  size_t bytes = (size_t)(plan->total_count - first) * sizeof *totals;
  if (!pass->has_mapped_results)
    return adf_gpu_download(pass->engine, totals + first, pass->results + first, bytes);
  const adf_gpu *gpu = adf_gpu_of(pass->engine);
  ad_status status = adf_cuda_check(pass->engine, adf_cuda.cuStreamSynchronize(gpu->stream));
  if (status == AD_OK) memcpy(totals + first, gpu->mapped + first, bytes);
  return status;
}

// NOLINTNEXTLINE(misc-no-recursion): see run_launches
ad_status adf_gpu_run(adf_engine *engine, const adf_plan *plan, adf_total *totals) {
  size_t count = (size_t)plan->instructions.count;
  if (count > ADF_MOST_EMITTED)
    return adf_engine_fail(
        engine, AD_ERROR_LIMIT,
        "this kernel has %zu instructions, and the cuda executor takes %d; split it", count,
        ADF_MOST_EMITTED);
  size_t each = sizeof(adf_gpu_note) + sizeof(adf_gpu_member) + sizeof(adf_gpu_tally);
  adf_gpu_launch *launch = adf_take(engine->pool, sizeof *launch + count * each, 1);
  if (!launch) return AD_ERROR_MEMORY;
  adf_gpu_pass pass = {
      .engine = engine, .plan = plan, .notes = (adf_gpu_note *)(launch + 1), .launch = launch};
  launch->members = (adf_gpu_member *)(pass.notes + count);
  launch->tallies = (adf_gpu_tally *)(launch->members + count);

  ad_status status = take_notes(&pass);
  for (int32_t k = 0; k < plan->instructions.count && status == AD_OK; k++)
    if (adf_gpu_is_contraction(&pass, k)) status = adf_gpu_queue_contraction(&pass, k);
  if (status == AD_OK) status = run_launches(&pass);
  adf_gpu_end_stage(&pass);
  if (status == AD_OK && totals) status = fetch_totals(&pass, totals);
  if (pass.has_mapped_results) adf_gpu_of(engine)->is_mapped_taken = false;
  adf_gpu_give_scratch(engine, pass.scratch, pass.scratch_bytes);
  adf_give(engine->pool, launch);
  return status;
}

// NOLINTNEXTLINE(misc-no-recursion): see run_launches
ad_status adf_gpu_run_own(adf_engine *engine, adf_plan *plan, adf_total *totals) {
  if (!plan->out_of_memory) adf_plan_end(plan);
  ad_status status = plan->out_of_memory ? AD_ERROR_MEMORY : adf_gpu_run(engine, plan, totals);
  adf_plan_free(plan);
  return status;
}
