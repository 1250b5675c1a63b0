/* See points.h. */
#include "executors/cuda/points.h"

#include "executors/cuda/lists.h"

/* A GPU has no integer divider. Below 2^31, a product and a shift give the same quotient. */
static void write_quotient(writer *w, int64_t divisor) {
  if (!w->is_narrow) {
    ADF_SAY(&w->script, "rest / a.w[$].n", whole(w, divisor));
    return;
  }
  int shift = 31 + 64 - __builtin_clzll((uint64_t)divisor - 1);
  int factor = whole(w, (INT64_C(1) << shift) / divisor + 1);
  ADF_SAY(&w->script, "(index)((bits)(unsigned)rest * (unsigned)a.w[$].n >> (int)a.w[$].n)", factor,
          whole(w, shift));
}

void adf_gpu_write_coordinates(writer *w, const adf_box *box, unsigned axes, int fastest,
                               const char *position, const char *letter) {
  adf_script *script = &w->script;
  unsigned left = 0;
  for (int axis = 0; axis < box->rank; axis++) {
    if (!(axes >> axis & 1)) continue;
    if (adf_extent(box, axis) > 1) left |= 1U << axis;
    if (box->begin[axis] == 0 && adf_extent(box, axis) > 1)
      ADF_SAY(script, "index @$ = 0;\n", adf_text(letter), axis);
    else
      ADF_SAY(script, "index @$ = a.w[$].n;\n", adf_text(letter), axis, whole(w, box->begin[axis]));
  }
  ADF_SAY(script, "{\nindex rest = @, outer;\n", adf_text(position));
  while (left) {
    int axis = fastest != ADF_NONE && left >> fastest & 1 ? fastest : 31 - __builtin_clz(left);
    left &= ~(1U << axis);
    if (!left) {
      ADF_SAY(script, "@$ += rest;\n", adf_text(letter), axis);
      break;
    }
    ADF_SAY(script, "outer = ");
    write_quotient(w, adf_extent(box, axis));
    ADF_SAY(script, ";\n@$ += rest - outer * (index)a.w[$].n;\nrest = outer;\n", adf_text(letter),
            axis, whole(w, adf_extent(box, axis)));
  }
  ADF_SAY(script, "}\n");
}

void adf_gpu_write_inside(writer *w, const char *letter, int axis, const adf_box *box,
                          int64_t least, int64_t most) {
  if (least < box->begin[axis])
    ADF_SAY(&w->script, " && @$ >= (index)a.w[$].n", adf_text(letter), axis,
            adf_gpu_shared_argument(w, axis, ADF_GPU_FIRST, box->begin[axis]));
  if (most > box->end[axis])
    ADF_SAY(&w->script, " && @$ <= (index)a.w[$].n", adf_text(letter), axis,
            adf_gpu_shared_argument(w, axis, ADF_GPU_LAST, box->end[axis] - 1));
}

static void write_shifted_counter(writer *w, const adf_gpu_visit *visit, int axis,
                                  bool is_clamped) {
  adf_script *script = &w->script;
  const adf_box *owners = &launch_of(w)->owners, *box = box_of(w);
  int64_t by = visit->by[axis], period = visit->periods[axis];
  int64_t least = owners->begin[axis] - by, most = owners->end[axis] - by;
  ADF_SAY(script, "index i$ = u$", axis, axis);
  if (by)
    ADF_SAY(script, " - (index)a.w[$].n", adf_gpu_shared_argument(w, axis, ADF_GPU_SHIFT, by));
  ADF_SAY(script, ";\nexists = exists");
  bool may_stray = least < 0 || most > period;
  if (period) {
    adf_box turn = {0};
    turn.end[axis] = period;
    adf_gpu_write_inside(w, "i", axis, &turn, least, most);
    int back = adf_gpu_shared_argument(w, axis, ADF_GPU_PHASE, period - visit->phases[axis]);
    ADF_SAY(script, ";\ni$ = WRAP(i$ + (index)a.w[$].n, (index)a.w[$].n);\nexists = exists", axis,
            axis, back, adf_gpu_shared_argument(w, axis, ADF_GPU_PERIOD, period));
    least = 0, most = period;
  }
  adf_gpu_write_inside(w, "i", axis, box, least, most);
  ADF_SAY(script, ";\n");
  if (!is_clamped || !((period && may_stray) || least < box->begin[axis] || most > box->end[axis]))
    return;
  int first = adf_gpu_shared_argument(w, axis, ADF_GPU_FIRST, box->begin[axis]);
  ADF_SAY(script, "i$ = CLAMP(i$, (index)a.w[$].n, (index)a.w[$].n);\n", axis, axis, first,
          adf_gpu_shared_argument(w, axis, ADF_GPU_LAST, box->end[axis] - 1));
}

void adf_gpu_write_shifted(writer *w, const adf_gpu_visit *visit, bool is_clamped) {
  const adf_gpu_launch *launch = launch_of(w);
  ADF_SAY(&w->script, "bool exists = 1;\n");
  for (int axis = 0; axis < box_of(w)->rank; axis++)
    if (!((launch->looped | launch->listed) >> axis & 1))
      write_shifted_counter(w, visit, axis, is_clamped);
}

/* Opens two blocks. */
static void open_listed(writer *w, const adf_gpu_visit *visit) {
  adf_script *script = &w->script;
  const adf_gpu_list *list = visit->list;
  int row = __builtin_ctz(launch_of(w)->listed), starts = pointer(w, list->starts);
  ADF_SAY(script, "if (u$ < (index)a.w[$].n) {\n", row, whole(w, list->rows));
  adf_gpu_know(w, (int32_t)visit->key, row);
  ADF_SAY(script,
          "const int *start = (const int *)a.w[$].p + u$, end = start[1];\n"
          "#pragma unroll 1\nfor (unsigned entry = start[0] + lane; entry < end; entry += $) {\n",
          starts, row, launch_of(w)->lanes);
  if (list->order)
    ADF_SAY(script, "const index listed = ((const int *)a.w[$].p)[entry];\n",
            pointer(w, list->order));
  adf_gpu_write_coordinates(w, box_of(w), launch_of(w)->listed, ADF_NONE,
                            list->order ? "listed" : "entry", "i");
}

/* The padding after a ragged row can be left out of the loop, unless a store must zero it. */
static bool stops_at_rows_end(const writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  int axis = w->pass->plan->ragged_axis;
  bool stops = launch->form == ADF_GPU_LOOPED && axis != ADF_NONE && launch->looped == 1U << axis &&
               box_of(w)->begin[axis] == 0 && !w->script.is_long;
  for (int32_t k = 0; k < launch->member_count; k++)
    stops &= !adf_gpu_zeroes_skipped(w->pass, &launch->members[k]);
  return stops;
}

static void open_looped(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  int part = __builtin_ctz(launch->looped),
      terms = whole(w, adf_gpu_points_along(box_of(w), launch->looped));
  ADF_SAY(&w->script, "index terms = a.w[$].n;\n", terms);
  if (stops_at_rows_end(w)) {
    int32_t last = w->pass->plan->ragged_last;
    int64_t letter = adf_gpu_want_index(w, last);
    adf_gpu_write_wanted(w);
    ADF_SAY(&w->script, "if (@$ < terms) terms = @$ < 0 ? 0 : (index)@$;\n", letter, last, letter,
            last, letter, last);
  }
  ADF_SAY(&w->script, "for (index term = u$ * $ + lane; term < terms; term += (index)a.w[$].n) {\n",
          part, launch->lanes, whole(w, launch->owners.end[part] * launch->lanes));
  bool goes_down = launch->form == ADF_GPU_ORDERED && w->pass->plan->order < 0;
  if (goes_down) ADF_SAY(&w->script, "const index back = terms - 1 - term;\n");
  adf_gpu_write_coordinates(w, box_of(w), launch->looped, launch->inner,
                            goes_down ? "back" : "term", "i");
}

int adf_gpu_open_loops(writer *w, const adf_gpu_visit *visit) {
  const adf_gpu_launch *launch = launch_of(w);
  if (launch->listed) open_listed(w, visit);
  if (launch->looped) open_looped(w);
  return (launch->listed ? 2 : 0) + (launch->looped ? 1 : 0);
}
