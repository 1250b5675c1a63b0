/* Writes the loop over a launch's bricks, and the exchange of terms within one. */
#include "executors/cuda/points.h"

/* The terms that each thread passes at once. They fill 32 kB of shared memory. */
enum { TERMS_OF_A_ROUND = 16 };

static const adf_gpu_brick *brick_of(const writer *w) { return &launch_of(w)->brick; }

/* The threads from one place along an axis to the next. */
static int step_along(const writer *w, int axis) {
  const adf_gpu_launch *launch = launch_of(w);
  if (axis == launch->inner) return 1;
  int step = launch->brick.sides[launch->inner];
  for (int other = axis + 1; other < launch->owners.rank; other++)
    if (other != launch->inner) step *= launch->brick.sides[other];
  return step;
}

void adf_gpu_open_brick(writer *w) {
  adf_script *script = &w->script;
  const adf_gpu_brick *brick = brick_of(w);
  const adf_box *owners = &launch_of(w)->owners;
  ADF_SAY(script, "for (index brick = blockIdx.x; brick < (index)a.w[$].n; brick += gridDim.x) {\n",
          whole(w, adf_points(&brick->all)));
  adf_gpu_write_coordinates(w, &brick->all, ~0U, launch_of(w)->inner, "brick", "b");
  ADF_SAY(script, "#pragma unroll 1\nfor (int step = 0; step < $; step++) {\nbool owns = 1;\n",
          brick->steps);
  for (int axis = 0; axis < owners->rank; axis++) {
    int64_t halo = brick->exchanges ? brick->high[axis] : 0;
    int each = whole(w, adf_gpu_owners_along(brick, axis));
    ADF_SAY(script, "const int place$ = (int)(threadIdx.x / $ % $) + step * $ - $;\n", axis,
            step_along(w, axis), brick->sides[axis],
            axis == brick->marching ? brick->sides[axis] : 0, halo);
    ADF_SAY(script, "const index u$ = (index)a.w[$].n + b$ * (index)a.w[$].n + place$;\n", axis,
            whole(w, owners->begin[axis]), axis, each, axis);
    ADF_SAY(script, "owns &= u$ < (index)a.w[$].n;\n", axis, whole(w, owners->end[axis]));
    if (brick->exchanges && brick->high[axis] > brick->low[axis])
      ADF_SAY(script, "owns &= (unsigned)place$ < (unsigned)a.w[$].n;\n", axis, each);
  }
}

void adf_gpu_open_brick_point(writer *w) {
  const adf_box *box = box_of(w);
  for (int axis = 0; axis < box->rank; axis++) {
    if (!(brick_of(w)->rings >> axis & 1)) {
      ADF_SAY(&w->script, "const index i$ = u$;\n", axis, axis);
      continue;
    }
    int period = whole(w, box->end[axis]);
    ADF_SAY(&w->script,
            "const index i$ = u$ < 0 ? u$ + (index)a.w[$].n : WRAP(u$, (index)a.w[$].n);\n", axis,
            axis, axis, period, axis, period);
  }
  ADF_SAY(&w->script, "if (1");
  for (int axis = 0; axis < box->rank; axis++)
    adf_gpu_write_inside(w, "i", axis, box, INT64_MIN, INT64_MAX);
  ADF_SAY(&w->script, ") {\n");
}

bool adf_gpu_is_passed(const writer *w, int32_t member) {
  const adf_gpu_launch *launch = launch_of(w);
  return adf_gpu_exchanges(launch) && launch->members[member].visit > 0;
}

/* From the thread that computes a member's term to its owner. */
static int64_t distance_of(const writer *w, int32_t member) {
  const adf_gpu_launch *launch = launch_of(w);
  int64_t distance = 0;
  for (int axis = 0; axis < launch->owners.rank; axis++)
    distance += step_along(w, axis) *
                adf_gpu_shift_of(&launch->visits[launch->members[member].visit], axis);
  return distance;
}

/* Passes the terms of some members, and joins them to their owners' sums. */
static void write_round(writer *w, int count, const int32_t *members) {
  ADF_SAY(&w->script, "BARRIER;\n");
  for (int k = 0; k < count; k++)
    ADF_SAY(&w->script, "passed[$][threadIdx.x] = e$;\n", k, members[k]);
  ADF_SAY(&w->script, "BARRIER;\nif (owns) {\n");
  for (int k = 0; k < count; k++) {
    int sink = launch_of(w)->members[members[k]].sink;
    ADF_SAY(&w->script, "s$ = joined(s$, passed[$][(int)threadIdx.x - ($)], $);\n", sink, sink, k,
            distance_of(w, members[k]), launch_of(w)->sinks[sink].code == ADF_RAISE);
  }
  ADF_SAY(&w->script, "}\n");
}

/* The terms are joined in the order of their visits, so that an exchange changes no bits. */
void adf_gpu_write_exchange(writer *w) {
  int32_t members[TERMS_OF_A_ROUND], count = 0, left = 0;
  for (int32_t k = 0; k < launch_of(w)->member_count; k++) left += adf_gpu_is_passed(w, k);
  ADF_SAY(&w->script, "SHARED double passed[$][$];\n",
          left < 1                  ? 1
          : left < TERMS_OF_A_ROUND ? left
                                    : TERMS_OF_A_ROUND,
          ADF_GPU_BLOCK);
  for (int visit = 1; left > 0; visit++)
    for (int32_t k = 0; k < launch_of(w)->member_count; k++) {
      if (launch_of(w)->members[k].visit != visit) continue;
      members[count++] = k;
      if (--left > 0 && count < TERMS_OF_A_ROUND) continue;
      write_round(w, count, members);
      count = 0;
    }
}
