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
            whole(w, box->begin[axis]));
  if (most > box->end[axis])
    ADF_SAY(&w->script, " && @$ < (index)a.w[$].n", adf_text(letter), axis,
            whole(w, box->end[axis]));
}

void adf_gpu_open_shifted(writer *w, const adf_gpu_visit *visit) {
  adf_script *script = &w->script;
  const adf_gpu_launch *launch = launch_of(w);
  unsigned own = ~(launch->looped | launch->listed);
  for (int axis = 0; axis < box_of(w)->rank; axis++) {
    if (!(own >> axis & 1)) continue;
    const char *letter = visit->periods[axis] ? "wrapped" : "i";
    ADF_SAY(script, "const index @$ = u$", adf_text(letter), axis, axis);
    if (visit->by[axis]) ADF_SAY(script, " - (index)a.w[$].n", whole(w, visit->by[axis]));
    ADF_SAY(script, ";\n");
    if (!visit->periods[axis]) continue;
    int back = whole(w, visit->periods[axis] - visit->phases[axis]);
    ADF_SAY(script, "const index i$ = WRAP(wrapped$ + (index)a.w[$].n, (index)a.w[$].n);\n", axis,
            axis, back, whole(w, visit->periods[axis]));
  }
  ADF_SAY(script, "if (1");
  for (int axis = 0; axis < box_of(w)->rank; axis++) {
    if (!(own >> axis & 1)) continue;
    int64_t least = launch->owners.begin[axis] - visit->by[axis],
            most = launch->owners.end[axis] - visit->by[axis];
    if (visit->periods[axis]) {
      adf_box turn = {0};
      turn.end[axis] = visit->periods[axis];
      adf_gpu_write_inside(w, "wrapped", axis, &turn, least, most);
      least = 0, most = visit->periods[axis];
    }
    adf_gpu_write_inside(w, "i", axis, box_of(w), least, most);
  }
  ADF_SAY(script, ") {\n");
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
          "#pragma unroll 1\nfor (int entry = start[0]; entry < end; entry++) {\n",
          starts, row);
  if (list->order)
    ADF_SAY(script, "const index listed = ((const int *)a.w[$].p)[entry];\n",
            pointer(w, list->order));
  adf_gpu_write_coordinates(w, box_of(w), launch_of(w)->listed, ADF_NONE,
                            list->order ? "listed" : "entry", "i");
}

static void open_looped(writer *w) {
  const adf_gpu_launch *launch = launch_of(w);
  int part = __builtin_ctz(launch->looped),
      terms = whole(w, adf_gpu_points_along(box_of(w), launch->looped));
  ADF_SAY(&w->script, "for (index term = u$; term < (index)a.w[$].n; term += (index)a.w[$].n) {\n",
          part, terms, whole(w, launch->owners.end[part]));
  bool goes_down = launch->form == ADF_GPU_ORDERED && w->pass->plan->order < 0;
  if (goes_down) ADF_SAY(&w->script, "const index back = (index)a.w[$].n - 1 - term;\n", terms);
  adf_gpu_write_coordinates(w, box_of(w), launch->looped, launch->inner,
                            goes_down ? "back" : "term", "i");
}

int adf_gpu_open_loops(writer *w, const adf_gpu_visit *visit) {
  const adf_gpu_launch *launch = launch_of(w);
  if (launch->listed) open_listed(w, visit);
  if (launch->looped) open_looped(w);
  return (launch->listed ? 2 : 0) + (launch->looped ? 1 : 0);
}
