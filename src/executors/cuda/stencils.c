/* Turns stores to x[i - 1], x[i] and x[i + 1] into one to x[i], whose owner visits three points. */
#include <stdlib.h>
#include <string.h>

#include "executors/cuda/launch.h"
#include "plan/stencils.h"
#include "tape/base/threads.h"

/* Owners beyond the plan's points are idle in most visits, so there may be only so many. */
enum { MOST_STORES = 64, OWNERS_FOR_A_POINT = 2, SPARE_OWNERS = 1024 };

typedef struct {
  const adf_gpu_pass *pass;
  int count;
  int32_t stores[MOST_STORES];
} family;

/* Of an array whose last index is a field, only the stores into one field. */
static family family_of(const adf_gpu_pass *pass, int32_t store) {
  family f = {.pass = pass};
  const adf_access *first = adf_gpu_access(pass, store);
  for (int32_t k = store; k < pass->plan->instructions.count && f.count < MOST_STORES; k++) {
    if (pass->notes[k].is_waiting && adf_is_store(adf_gpu_at(pass, k)) &&
        adf_is_shift_of(pass->plan, adf_gpu_at(pass, store), adf_gpu_at(pass, k)) &&
        !adf_gpu_are_out_of_step(first, adf_gpu_access(pass, k)))
      f.stores[f.count++] = k;
  }
  return f;
}

/* The median is a stencil's centre, so that the arrays of one plan share their visits. */
static int64_t central_offset(const family *f) {
  int64_t centre = INT64_MAX;
  for (int k = 0; k < f->count; k++) {
    int64_t offset = adf_gpu_access(f->pass, f->stores[k])->offset;
    int at_most = 0;
    for (int n = 0; n < f->count; n++)
      at_most += adf_gpu_access(f->pass, f->stores[n])->offset <= offset;
    if (2 * at_most >= f->count) centre = adf_lesser(centre, offset);
  }
  return centre;
}

/* Writes the distance from the centre as whole steps along the axes, the longest stride first. */
bool adf_gpu_find_visit(const adf_box *box, const adf_access *access, int64_t centre,
                        adf_gpu_visit *visit) {
  *visit = (adf_gpu_visit){0};
  int64_t rest = access->offset - centre;
  for (unsigned done = 0;;) {
    int next = ADF_NONE;
    for (int axis = 0; axis < box->rank; axis++)
      if (!(done >> axis & 1) && access->strides[axis] != 0 &&
          (next == ADF_NONE || llabs(access->strides[axis]) > llabs(access->strides[next])))
        next = axis;
    if (next == ADF_NONE) return rest == 0;
    done |= 1U << next;
    int64_t stride = access->strides[next];
    visit->by[next] = (rest + (rest < 0 ? -1 : 1) * ((llabs(stride) - 1) / 2)) / stride;
    rest -= visit->by[next] * stride;
    /* A shift past the whole range shares no element with the centre, so a visit would be wasted.
     */
    if (adf_extent(box, next) > MOST_STORES && llabs(visit->by[next]) >= adf_extent(box, next))
      return false;
    visit->periods[next] = access->periods[next];
    visit->phases[next] = access->phases[next];
    if (access->periods[next] && box->end[next] > access->periods[next]) return false;
  }
}

/* The owners of a visit's points. */
static adf_box owners_of(adf_box box, const adf_gpu_visit *visit) {
  for (int axis = 0; axis < box.rank; axis++) {
    if (visit->periods[axis]) box.begin[axis] = 0, box.end[axis] = visit->periods[axis];
    box.begin[axis] += visit->by[axis];
    box.end[axis] += visit->by[axis];
  }
  return box;
}

static bool is_compact(const adf_box *owners, const adf_box *box) {
  double count = 1;
  for (int axis = 0; axis < box->rank; axis++) count *= (double)adf_extent(owners, axis);
  return count <= OWNERS_FOR_A_POINT * (double)adf_points(box) + SPARE_OWNERS;
}

bool adf_gpu_take_stencil(const adf_gpu_pass *pass, int32_t effect) {
  family f = family_of(pass, effect);
  if (f.count < 2) return false;
  adf_gpu_launch *launch = pass->launch;
  const adf_box *box = &pass->plan->box;
  adf_gpu_sink sink = {.access = *adf_gpu_access(pass, effect),
                       .code = (adf_code)adf_gpu_at(pass, effect)->code};
  sink.access.offset = central_offset(&f);
  memset(sink.access.periods, 0, sizeof sink.access.periods);
  memset(sink.access.phases, 0, sizeof sink.access.phases);

  adf_box owners = launch->owners;
  int visits[MOST_STORES], visits_before = launch->visit_count, first = ADF_NONE;
  bool differ = false;
  for (int k = 0; k < f.count; k++) {
    adf_gpu_visit visit;
    adf_gpu_sink wider = sink;
    adf_box more = owners;
    visits[k] = ADF_NONE;
    if (!adf_gpu_find_visit(box, adf_gpu_access(pass, f.stores[k]), sink.access.offset, &visit))
      continue;
    adf_box reached = owners_of(*box, &visit);
    adf_gpu_widen(&wider.box, &reached);
    adf_gpu_widen(&more, &reached);
    if (is_compact(&more, box) && adf_gpu_sink_fits(launch, &wider, launch->sink_count))
      visits[k] = adf_gpu_visit_number(pass, &visit);
    if (visits[k] == ADF_NONE) continue;
    if (first == ADF_NONE) first = visits[k];
    differ |= visits[k] != first;
    sink = wider;
    owners = more;
  }
  if (!differ) {
    launch->visit_count = visits_before;
    return false;
  }
  for (int k = 0; k < f.count; k++)
    if (visits[k] != ADF_NONE)
      adf_gpu_take(pass, f.stores[k], visits[k], launch->sink_count, ADF_NONE);
  launch->sinks[launch->sink_count++] = sink;
  launch->owners = owners;
  return true;
}
