/* Writes a launch's kernel. Each thread takes every so-manyth owner; an owner makes its visits,
 * which add into its sums s0, s1 and so on, and then writes those to its sinks. */
#include <stdlib.h>

#include "executors/cuda/points.h"
#include "tape/base/threads.h"

static bool is_exact(const writer *w) {
  return launch_of(w)->form == ADF_GPU_MEASURING || launch_of(w)->form == ADF_GPU_ADDING;
}

static void write_tally(writer *w, int32_t tally, int32_t value) {
  if (!launch_of(w)->tallies[tally].is_max) {
    ADF_SAY(&w->script, "t$.value += v$;\n", tally, value);
    return;
  }
  ADF_SAY(&w->script, "join_point(&t$, v$, 0", tally, value);
  for (int axis = 0; axis < box_of(w)->rank; axis++)
    ADF_SAY(&w->script, " + i$ * a.w[$].n", axis, whole(w, w->pass->plan->weights[axis]));
  ADF_SAY(&w->script, ");\n");
}

/* In an exchange a point is computed by several bricks, and in a clamped visit by several owners.
 */
static void write_effect(writer *w, int32_t number) {
  const adf_gpu_member *member = &launch_of(w)->members[number];
  const adf_instruction *effect = adf_gpu_at(w->pass, member->effect);
  int32_t value = effect->operands[ADF_VALUE], mask = effect->operands[ADF_MASK];
  ADF_SAY(&w->script,
          member->sink == ADF_NONE && adf_gpu_exchanges(launch_of(w)) ? "if (owns" : "if (exists");
  ADF_SAY(&w->script, mask == ADF_NONE ? ") {\n" : " && v$ != 0) {\n", mask);
  if (member->tally != ADF_NONE) {
    write_tally(w, member->tally, value);
  } else if (is_exact(w)) {
    adf_gpu_write_unowned(w, number, effect);
  } else if (adf_gpu_is_passed(w, number)) {
    write_join(w, ADF_ASSIGN, "e", number, value);
  } else if (member->sink != ADF_NONE) {
    write_join(w, (adf_code)effect->code, "s", member->sink, value);
  } else {
    ADF_SAY(&w->script, "double *into$ = &", number);
    adf_gpu_write_element(w, member->effect);
    ADF_SAY(&w->script, member->covers ? ";\n*into$ = 0;\n" : ";\n", number);
    if (effect->code == ADF_ADD && !member->covers && launch_of(w)->form != ADF_GPU_ORDERED)
      ADF_SAY(&w->script, "add_to(into$, v$);\n", number, value);
    else
      write_join(w, (adf_code)effect->code, "*into", number, value);
  }
  ADF_SAY(&w->script, "}\n");
}

/* Opens the blocks that skip a point at which every effect is masked, and returns their count. */
static int open_guards(writer *w) {
  const adf_plan *plan = w->pass->plan;
  if (plan->ragged_axis != ADF_NONE) {
    int64_t first = adf_gpu_want_index(w, plan->ragged_first),
            last = adf_gpu_want_index(w, plan->ragged_last);
    adf_gpu_write_wanted(w);
    ADF_SAY(&w->script, "if (@$ <= i$ && i$ < @$) {\n", first, plan->ragged_first,
            plan->ragged_axis, plan->ragged_axis, last, plan->ragged_last);
  }
  if (plan->live != ADF_NONE) {
    adf_gpu_want(w, plan->live);
    adf_gpu_write_wanted(w);
    ADF_SAY(&w->script, "if (v$ != 0) {\n", plan->live);
  }
  return (plan->ragged_axis != ADF_NONE) + (plan->live != ADF_NONE);
}

static void close_blocks(writer *w, int count) {
  for (int k = 0; k < count; k++) ADF_SAY(&w->script, "}\n");
}

/* Those of one visit, or of all for ADF_NONE. A listed store needs no address. */
static void want_effects(writer *w, int visit) {
  const adf_gpu_launch *launch = launch_of(w);
  for (int32_t k = 0; k < w->pass->plan->instructions.count && launch->stages; k++)
    if (w->pass->notes[k].staged) adf_gpu_want(w, k);
  for (int32_t k = 0; k < launch->member_count; k++) {
    if (!adf_gpu_is_in_visit(&launch->members[k], visit)) continue;
    const adf_instruction *effect = adf_gpu_at(w->pass, launch->members[k].effect);
    bool is_listed = launch->listed && launch->members[k].sink != ADF_NONE;
    for (int n = ADF_VALUE; n <= (is_listed ? ADF_MASK : ADF_PLACE); n++)
      adf_gpu_want(w, effect->operands[n]);
  }
}

/* Computes, ahead of a loop, what the effects and their guards need that it does not change. */
static void hoist(writer *w, int visit, unsigned moving) {
  const adf_plan *plan = w->pass->plan;
  if (w->script.is_long) return;
  want_effects(w, visit);
  adf_gpu_want(w, plan->live);
  if (plan->ragged_axis != ADF_NONE) {
    adf_gpu_want_index(w, plan->ragged_first);
    adf_gpu_want_index(w, plan->ragged_last);
  }
  adf_gpu_write_unmoved(w, moving, visit == ADF_NONE, true);
}

static void write_point(writer *w, int visit) {
  const adf_gpu_launch *launch = launch_of(w);
  ADF_SAY(&w->script, "bool skipped = 1;\n");
  int guards = open_guards(w);
  want_effects(w, visit);
  adf_gpu_write_speculatively(w, visit);
  for (int32_t k = 0; k < launch->member_count; k++)
    if (adf_gpu_is_in_visit(&launch->members[k], visit)) write_effect(w, k);
  for (int32_t k = 0; k < w->pass->plan->instructions.count && launch->stages; k++) {
    if (!w->pass->notes[k].staged) continue;
    adf_gpu_write_staged_element(w, k);
    ADF_SAY(&w->script, " = v$;\n", k);
  }
  ADF_SAY(&w->script, "skipped = 0;\n");
  close_blocks(w, guards);
  for (int32_t k = 0; k < launch->member_count && guards > 0; k++) {
    const adf_gpu_member *member = &launch->members[k];
    if (!adf_gpu_is_in_visit(member, visit) || !adf_gpu_zeroes_skipped(w->pass, member)) continue;
    ADF_SAY(&w->script, adf_gpu_exchanges(launch) ? "if (skipped && owns) " : "if (skipped) ");
    adf_gpu_write_element(w, member->effect);
    ADF_SAY(&w->script, " = 0;\n");
  }
}

/* A light stencil's visits have no branches between them, so that all their loads are in flight at
 * once. */
static bool clamps_visits(const writer *w) {
  enum { LONGEST_LIGHT_PLAN = 128 };
  const adf_plan *plan = w->pass->plan;
  return launch_of(w)->form == ADF_GPU_SHIFTED && plan->live == ADF_NONE &&
         plan->ragged_axis == ADF_NONE && plan->instructions.count <= LONGEST_LIGHT_PLAN;
}

static void write_visit(writer *w, int number) {
  const adf_gpu_launch *launch = launch_of(w);
  const adf_gpu_visit *visit = &launch->visits[number];
  adf_gpu_forget(w);
  ADF_SAY(&w->script, "{\n");
  adf_gpu_write_shifted(w, visit, clamps_visits(w));
  ADF_SAY(&w->script, clamps_visits(w) ? "{\n" : "if (exists) {\n");
  if (launch->looped && !launch->listed) hoist(w, number, launch->looped);
  int loops = adf_gpu_open_loops(w, visit);
  write_point(w, number);
  close_blocks(w, 2 + loops);
}

static void write_exchanging_point(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  for (int32_t k = 0; k < launch->member_count; k++)
    if (adf_gpu_is_passed(w, k))
      ADF_SAY(&w->script, "double e$ = @;\n", k,
              identity_of(launch->sinks[launch->members[k].sink].code));
  adf_gpu_forget(w);
  ADF_SAY(&w->script, "const bool exists = 1;\n");
  adf_gpu_open_brick_point(w);
  write_point(w, ADF_NONE);
  close_blocks(w, 1);
  adf_gpu_write_exchange(w);
}

/* An owner to which nothing was added may have no element, so only a covering sink
 * always writes. */
static void write_sink(writer *w, int number) {
  const adf_gpu_launch *launch = launch_of(w);
  const adf_gpu_sink *sink = &launch->sinks[number];
  if (launch->lanes > 1)
    ADF_SAY(&w->script, "s$ = join_lanes(s$, $, $);\n", number, number, sink->code == ADF_RAISE,
            launch->lanes);
  ADF_SAY(&w->script,
          sink->writing == ADF_GPU_COVERS ? "if (lane == 0" : "if (lane == 0 && s$ != @", number,
          identity_of(sink->code));
  for (int axis = 0; axis < sink->box.rank && sink->writing == ADF_GPU_COVERS; axis++)
    adf_gpu_write_inside(w, "u", axis, &sink->box, launch->owners.begin[axis],
                         launch->owners.end[axis]);
  ADF_SAY(&w->script, ") {\ndouble *into = &");
  adf_gpu_write_sink_element(w, sink);
  ADF_SAY(&w->script,
          sink->writing != ADF_GPU_JOINS ? ";\n*into = s$;\n}\n"
          : sink->code == ADF_ADD        ? ";\nadd_to(into, s$);\n}\n"
                                         : ";\n*into = raised(*into, s$);\n}\n",
          number);
}

/* The owners' axis that stands for the launch's inner one. A sum's whole warp reads full cache
 * lines by itself, so the next warp takes the same part of the next sum, whose other reads are
 * near. */
static int fastest_owner_axis(const adf_gpu_launch *launch) {
  if (launch->listed >> launch->inner & 1) return __builtin_ctz(launch->listed);
  for (int axis = launch->owners.rank - 1; axis >= 0 && launch->lanes == ADF_GPU_WARP; axis--)
    if (!(launch->looped >> axis & 1) && adf_extent(&launch->owners, axis) > 1) return axis;
  return launch->looped >> launch->inner & 1 ? __builtin_ctz(launch->looped) : launch->inner;
}

/* True if the owners that have anything to do are a run of whole rows, as for a max's
 * sole winner. */
static bool has_window(const writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  const adf_plan *plan = w->pass->plan;
  bool has = launch->form == ADF_GPU_SHIFTED && launch->visit_count == 1 &&
             plan->ragged_axis == 0 && plan->box.begin[0] == 0 &&
             (launch->inner != 0 || plan->box.rank == 1) &&
             !adf_gpu_at(w->pass, plan->ragged_first)->axes &&
             !adf_gpu_at(w->pass, plan->ragged_last)->axes;
  for (int k = 0; k < launch->sink_count; k++) has &= launch->sinks[k].writing != ADF_GPU_COVERS;
  return has;
}

static void write_window(writer *w) {
  const int32_t bounds[] = {w->pass->plan->ragged_first, w->pass->plan->ragged_last};
  int rows = whole(w, box_of(w)->end[0]), row = whole(w, adf_gpu_points_along(box_of(w), ~1U));
  for (int k = 0; k < 2; k++) {
    int64_t letter = adf_gpu_want_index(w, bounds[k]);
    adf_gpu_write_unmoved(w, ~0U, true, false);
    ADF_SAY(&w->script,
            "@_task = (@$ < 0 ? 0 : @$ < a.w[$].n ? (whole)@$ : a.w[$].n) * a.w[$].n;\n",
            adf_text(k ? "end" : "first"), letter, bounds[k], letter, bounds[k], rows, letter,
            bounds[k], rows, row);
  }
}

/* A max alone may run in any order. Backwards, it starts on what the last launch left in the cache,
 * and leaves there what the next will start on. */
static bool runs_backwards(const adf_gpu_launch *launch) {
  return launch->member_count == 1 && launch->tally_count == 1 && launch->tallies[0].is_max;
}

static void open_task(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  ADF_SAY(&w->script, "index first_task = 0, end_task = a.w[$].n;\n",
          whole(w, adf_points(&launch->owners) * launch->lanes));
  if (has_window(w)) write_window(w);
  ADF_SAY(&w->script,
          "#pragma unroll 1\nfor (index task = first_task + (index)THREAD; task < end_task; task "
          "+= (index)THREADS) {\nconst bool owns = 1;\nconst index owner = (@) >> $;\n",
          adf_text(runs_backwards(launch) ? "first_task + end_task - 1 - task" : "task"),
          __builtin_ctz((unsigned)launch->lanes));
  adf_gpu_write_coordinates(w, &launch->owners, ~0U, fastest_owner_axis(launch), "owner", "u");
}

static void write_owners(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  int sinks = is_exact(w) ? 0 : launch->sink_count;
  ADF_SAY(&w->script, "const int lane = threadIdx.x % $;\n", launch->lanes);
  (launch->has_bricks ? adf_gpu_open_brick : open_task)(w);
  for (int k = 0; k < sinks; k++)
    ADF_SAY(&w->script, "double s$ = @;\n", k, identity_of(launch->sinks[k].code));
  if (adf_gpu_exchanges(launch)) write_exchanging_point(w);
  ADF_SAY(&w->script, "if (owns) {\n");
  for (int k = 0; k < launch->visit_count && !adf_gpu_exchanges(launch); k++) write_visit(w, k);
  for (int k = 0; k < sinks; k++) write_sink(w, k);
  close_blocks(w, launch->has_bricks ? 3 : 2);
}

/* A sum must have the same bits whether or not its plan also takes partials, which needs more
 * registers. And both launches of a fixed-point sum must form the same runs. */
static bool has_fixed_grid(const writer *w) {
  bool is_fixed = launch_of(w)->form != ADF_GPU_SHIFTED;
  if (launch_of(w)->has_bricks && launch_of(w)->tally_count == 0) return true;
  for (int32_t k = 0; k < launch_of(w)->tally_count; k++)
    is_fixed |= adf_gpu_at(w->pass, launch_of(w)->tallies[k].effect)->code == ADF_TOTAL_SUM;
  return is_fixed;
}

/* Where a recurrence's threads each read along a row of their own, a cache line serves many steps,
 * but only if few enough threads share the cache for it to stay there. */
static int64_t most_blocks(const adf_gpu_pass *pass) {
  enum { BLOCKS_THAT_KEEP_THEIR_LINES = 3, NUMBERS_OF_A_LINE = 16 };
  for (int32_t k = 0; k < pass->plan->instructions.count && pass->launch->form == ADF_GPU_ORDERED;
       k++) {
    if (adf_gpu_at(pass, k)->code != ADF_LOAD) continue;
    const int64_t *strides = adf_gpu_access(pass, k)->strides;
    int64_t across = llabs(strides[pass->launch->inner]), along = llabs(strides[0]);
    if (along > 0 && along < NUMBERS_OF_A_LINE && across >= NUMBERS_OF_A_LINE)
      return (int64_t)BLOCKS_THAT_KEEP_THEIR_LINES *
             adf_gpu_of(pass->engine)->device->multiprocessors;
  }
  return INT64_MAX;
}

ad_status adf_gpu_queue(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  writer w = adf_gpu_writer_begin(pass);
  bool skips = pass->plan->ragged_axis != ADF_NONE || pass->plan->live != ADF_NONE;
  for (int32_t k = 0; k < launch->tally_count; k++) {
    ADF_SAY(&w.script, "total t$ = no_total($);\n", k, launch->tallies[k].is_max);
    if (skips && !launch->tallies[k].is_max)
      ADF_SAY(&w.script, "t$.value = 0;\n", k); /* as a masked term is */
  }
  if (is_exact(&w)) adf_gpu_begin_unowned(&w);
  hoist(&w, ADF_NONE, ~0U);
  write_owners(&w);
  if (is_exact(&w)) adf_gpu_end_unowned(&w);
  int parts = launch->tally_count ? pointer(&w, launch->parts) : ADF_NONE;
  for (int32_t k = 0; k < launch->tally_count; k++)
    ADF_SAY(&w.script,
            "t$ = join_block(t$, $, $);\n"
            "if (threadIdx.x == 0) ((total *)a.w[$].p)[$ * gridDim.x + blockIdx.x] = t$;\n",
            k, k, launch->tallies[k].is_max, k, parts, k, k);
  pass->launch->blocks = adf_lesser(adf_gpu_blocks_of(launch), most_blocks(pass));
  return adf_script_run(&w.script, &pass->launch->blocks,
                        has_fixed_grid(&w) ? 0 : adf_points(&launch->owners));
}
