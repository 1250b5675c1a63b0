/* Shares a sum among several threads. If its points lie side by side in memory, neighbouring lanes
 * of a warp take turns. And where few elements each sum many points, several owners take a part of
 * each sum, and one more plan then sums the parts. */
#include "executors/cuda/lists.h"
#include "plan/builder.h"
#include "tape/base/threads.h"

enum { ENOUGH_THREADS = 1 << 20, POINTS_OF_A_PART = 32, POINTS_OF_A_LANE = 4 };

/* More lanes than fill a cache line only add to the joins, unless the sums are long. */
enum { LANES_OF_A_LINE = 8, POINTS_OF_A_FURTHER_LANE = 8 };

/* The points of the mean sum, or 0 if they do not lie side by side. */
static int64_t points_side_by_side(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  if (launch->form == ADF_GPU_LOOPED && launch->looped >> launch->inner & 1)
    return adf_gpu_points_along(&pass->plan->box, launch->looped);
  if (launch->form != ADF_GPU_LISTED || launch->looped || !(launch->listed >> launch->inner & 1))
    return 0;
  int64_t points = INT64_MAX;
  for (const adf_gpu_visit *v = launch->visits; v < launch->visits + launch->visit_count; v++)
    points = adf_lesser(points, v->list->entries / v->list->rows);
  return points;
}

void adf_gpu_choose_lanes(const adf_gpu_pass *pass) {
  int64_t points = points_side_by_side(pass);
  int lanes = 1;
  while (lanes < ADF_GPU_WARP &&
         points >=
             2 * lanes * (lanes < LANES_OF_A_LINE ? POINTS_OF_A_LANE : POINTS_OF_A_FURTHER_LANE))
    lanes *= 2;
  pass->launch->lanes = lanes;
}

static int64_t part_count(const adf_gpu_pass *pass) {
  const adf_gpu_launch *launch = pass->launch;
  int64_t points = adf_gpu_points_along(&pass->plan->box, launch->looped);
  int64_t parts =
      adf_lesser(points / POINTS_OF_A_PART, ENOUGH_THREADS / adf_points(&launch->owners)) /
      launch->lanes;
  return parts > 2 ? parts : 1;
}

// NOLINTNEXTLINE(misc-no-recursion): each plan has fewer parts by a fixed factor
ad_status adf_gpu_queue_in_parts(adf_gpu_pass *pass) {
  adf_gpu_launch *launch = pass->launch;
  adf_box *owners = &launch->owners;
  int part_axis = __builtin_ctz(launch->looped);
  owners->end[part_axis] = part_count(pass);
  if (owners->end[part_axis] == 1 || launch->sink_count == 0)
    return adf_gpu_queue_with_tallies(pass);

  adf_access parts = {.size = 1};
  int fastest = launch->looped >> launch->inner & 1 ? part_axis : launch->inner;
  for (int k = owners->rank; k >= 0; k--) {
    int axis = k == owners->rank ? fastest : k;
    if (k == fastest || adf_extent(owners, axis) == 1) continue;
    parts.strides[axis] = parts.size;
    parts.offset -= parts.size * owners->begin[axis];
    parts.size *= adf_extent(owners, axis);
  }
  double *buffer = NULL;
  ad_status status = adf_gpu_allocate(
      pass->engine, (size_t)(launch->sink_count * parts.size) * sizeof *buffer, (void **)&buffer);
  if (status != AD_OK) return status;

  adf_plan sum;
  bool begun = adf_plan_begin(&sum, pass->engine->pool, owners);
  for (int k = 0; k < launch->sink_count; k++) {
    adf_gpu_sink *sink = &launch->sinks[k];
    parts.buffer = buffer + k * parts.size;
    sink->access.fresh = sink->writing == ADF_GPU_COVERS;
    if (begun)
      adf_store(&sum, sink->code, &sink->access, ADF_NONE, adf_load(&sum, &parts, ADF_NONE),
                ADF_NONE);
    *sink = (adf_gpu_sink){
        .access = parts, .box = *owners, .code = sink->code, .writing = ADF_GPU_COVERS};
  }
  status = adf_gpu_queue_with_tallies(pass);
  if (status == AD_OK)
    status = adf_gpu_run_own(pass->engine, &sum, NULL);
  else
    adf_plan_free(&sum);
  adf_gpu_release(pass->engine, buffer);
  return status;
}
