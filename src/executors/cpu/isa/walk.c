/* Walks a box, block by block, and runs the steps on each. */
#include <string.h>

#include "executors/cpu/isa/isa.h"
#include "tape/base/threads.h"

static void count_points(const adf_step *step, adf_frame *frame) {
  static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  int axis = step->instruction->detail;
  double *z = adf_output(step, frame, 0), along = axis == frame->axis;
  adf_vector first = (double)frame->point[axis] + along * adf_vector_at(lanes);
  if (frame->is_in_pieces) {
    /* A single point's vector runs into the next, which is written afterwards, or the padding. */
    for (int piece = 0, pieces = frame->pieces, width = frame->width; piece < pieces; piece++)
      adf_put_vector(z + piece * width, first + frame->columns[piece]);
    return;
  }
  for (int k = 0, count = frame->count; k < count; k += ADF_GROUP, first += along * ADF_GROUP)
    for (int n = 0; n < ADF_GROUP; n += ADF_VECTOR) adf_put_vector(z + k + n, first + along * n);
}

/* A whole number plus 1.5 * 2^52 has that number in its lowest bits. */
static void to_address(const adf_step *step, adf_frame *frame) {
  const double *x = adf_input(step, frame, 0).at;
  double *z = adf_output(step, frame, 0);
  adf_vector shift = adf_splat(0x1.8p52);
  for (int k = 0, count = frame->count; k < count; k += ADF_VECTOR)
    *(adf_lanes *)(z + k) = (adf_lanes)(adf_vector_at(x + k) + shift) - (adf_lanes)shift;
}

static void spread(const adf_step *step, adf_frame *frame) {
  const double *values = adf_input(step, frame, 0).at;
  double *z = frame->values[step->outputs[0]].at;
  if (frame->steps->has_long_rows) {
    adf_vector value = adf_splat(values[frame->row]);
    for (int k = 0; k < ADF_GROUP; k += ADF_VECTOR) adf_put_vector(z + k, value);
    return;
  }
#pragma GCC unroll 4
  for (int piece = 0, pieces = frame->pieces, width = frame->width; piece < pieces; piece++)
    adf_put_vector(z + piece * width, adf_splat(values[frame->rows[piece]]));
}

static void call_primitive(const adf_step *step, adf_frame *frame) {
  double *z = adf_output(step, frame, 0), x[AD_MAX_OPERANDS];
  for (int k = 0; k < frame->count; k++) {
    for (int n = 0; n < step->input_count; n++) x[n] = *adf_lane(adf_input(step, frame, n), k);
    z[k] = adf_call_primitive(step->instruction, x);
  }
}

static adf_step_function resolve(const adf_step *step) {
  if (step->kind == ADF_STEP_SPREAD) return spread;
  if (step->kind == ADF_STEP_CHAINED) return adf_run_chain;
  switch (step->instruction->code) {
    case ADF_COUNTER:
      return count_points;
    case ADF_ADDRESS:
      return to_address;
    case ADF_CALL:
      return call_primitive;
    case ADF_OPERATION: {
      adf_step_function vectorised = adf_resolve_vector_math(step);
      return vectorised ? vectorised : adf_resolve_arithmetic(step);
    }
    default:
      return adf_is_total(step->instruction) ? adf_resolve_total(step) : adf_resolve_memory(step);
  }
}

static void run_steps(adf_frame *frame, int32_t first, int32_t end) {
  for (const adf_step *step = frame->steps->steps + first, *last = frame->steps->steps + end;
       step < last; step += step->length)
    step->run(step, frame);
}

static void take_run(adf_frame *frame, int axis, int64_t count) {
  frame->axis = axis;
  frame->is_in_pieces = false;
  frame->pieces = 1;
  frame->width = frame->count = (int)count;
}

typedef struct {
  int64_t begin, end;
} span;

/* What bounds the columns of a batch's rows. */
typedef struct {
  span box;
  bool is_ragged;
  adf_operand first, last;
} limits;

static inline limits limits_of(const adf_frame *frame, const adf_box *box) {
  const adf_plan *plan = frame->steps->pass.plan;
  int axis = frame->steps->pass.column_axis;
  limits l = {.box = {box->begin[axis], box->end[axis]}, .is_ragged = plan->ragged_axis == axis};
  if (l.is_ragged) l.first = frame->values[plan->ragged_first];
  if (l.is_ragged) l.last = frame->values[plan->ragged_last];
  return l;
}

/* The columns of a row, without its padding. */
static inline span columns_of(limits l, int row) {
  if (!l.is_ragged) return l.box;
  return (span){adf_greater(l.box.begin, (int64_t)*adf_lane(l.first, row)),
                adf_lesser(l.box.end, (int64_t)*adf_lane(l.last, row))};
}

static bool is_padding(const adf_frame *frame, int row) {
  const adf_plan *plan = frame->steps->pass.plan;
  double counter = (double)frame->point[plan->ragged_axis];
  return counter < *adf_lane(frame->values[plan->ragged_first], row) ||
         counter >= *adf_lane(frame->values[plan->ragged_last], row);
}

static void run_long_row(adf_frame *frame, const adf_box *box, int row) {
  const adf_steps *steps = frame->steps;
  int axis = steps->pass.column_axis;
  span columns = columns_of(limits_of(frame, box), row);
  if (adf_has_empty_rows(&steps->pass) && is_padding(frame, row)) return;
  frame->row = row;
  run_steps(frame, steps->first_for_row, steps->first_for_block);
  for (int64_t first = columns.begin; first < columns.end; first += ADF_BLOCK) {
    frame->point[axis] = first;
    take_run(frame, axis, adf_lesser(ADF_BLOCK, columns.end - first));
    run_steps(frame, steps->first_for_block, steps->step_count);
  }
}

/* Runs the first of the listed pieces, and moves the rest to the front. */
static void run_pieces(adf_frame *frame, int pieces, int listed) {
  frame->pieces = pieces;
  frame->count = pieces * frame->width;
  run_steps(frame, frame->steps->first_for_block, frame->steps->step_count);
  size_t bytes = (size_t)(listed - pieces) * sizeof(int32_t);
  memmove(frame->rows, frame->rows + pieces, bytes);
  memmove(frame->columns, frame->columns + pieces, bytes);
}

/* Pieces are listed four at a time, so that the length of a ragged row seldom decides a branch. */
AD_DETAIL_INLINE void run_short_rows(adf_frame *frame, const adf_box *box, int rows, int width) {
  typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));
  const adf_pass *pass = &frame->steps->pass;
  int axis = pass->column_axis, listed = 0;
  int64_t origin = frame->point[axis] = box->begin[axis];
  frame->axis = axis;
  frame->width = width;
  frame->is_in_pieces = true;
  limits l = limits_of(frame, box);
  frame->has_whole_rows =
      !l.is_ragged && adf_extent(box, axis) == adf_extent(&pass->plan->box, axis);
  for (int row = 0; row < rows; row++) {
    span columns = columns_of(l, row);
    if (columns.begin >= columns.end) continue;
    int first = (int)(columns.begin - origin) & -width;
    int pieces = (int)((unsigned)(columns.end - origin - first + width - 1) / (unsigned)width);
    for (int k = 0; k < pieces; k += 4) {
      *(four *)(frame->rows + listed + k) = row + (four){0};
      *(four *)(frame->columns + listed + k) = first + k * width + (four){0, 1, 2, 3} * width;
    }
    listed += pieces;
    if (listed < ADF_BLOCK / width) continue;
    run_pieces(frame, ADF_BLOCK / width, listed);
    listed -= ADF_BLOCK / width;
  }
  if (listed > 0) run_pieces(frame, listed, listed);
}

/* The columns that fill whole vectors go first, and then the rest as single points. Rows with no
 * gap between them stay whole, since a block of those is one run. */
static void run_batch(adf_frame *frame, const adf_box *box, int rows) {
  int axis = frame->steps->pass.column_axis;
  int64_t left_over = adf_extent(box, axis) % ADF_VECTOR;
  adf_box vectors = *box, points = *box;
  vectors.end[axis] = points.begin[axis] =
      left_over == 0 || frame->steps->has_gaps ? box->end[axis] - left_over : box->begin[axis];
  if (adf_extent(&vectors, axis) > 0) run_short_rows(frame, &vectors, rows, ADF_VECTOR);
  if (left_over > 0) run_short_rows(frame, &points, rows, 1);
}

static void run_plane(adf_frame *frame, const adf_box *box) {
  const adf_steps *steps = frame->steps;
  int axis = steps->row_axis, column = steps->pass.column_axis;
  if (axis == ADF_NONE) {
    frame->row = 0;
    take_run(frame, column, 1);
    run_steps(frame, 0, steps->first_for_row);
    run_long_row(frame, box, 0);
    return;
  }
  for (int64_t first = box->begin[axis]; first < box->end[axis]; first += ADF_BLOCK) {
    int rows = (int)adf_lesser(ADF_BLOCK, box->end[axis] - first);
    frame->point[axis] = first;
    take_run(frame, axis, rows);
    run_steps(frame, 0, steps->first_for_row);
    if (steps->has_long_rows)
      for (int row = 0; row < rows; row++, frame->point[axis]++) run_long_row(frame, box, row);
    else
      run_batch(frame, box, rows);
  }
}

static void interpret(adf_worker *worker, const adf_box *box) {
  adf_frame *frame = worker->scratch;
  frame->totals = worker->totals;
  adf_clear_sums(frame);
  frame->doubt = frame->prefetch_count = 0;
  memcpy(frame->point, box->begin, sizeof frame->point);
  for (int axis = 0; axis >= 0;) {
    run_plane(frame, box);
    for (axis = box->rank - 1; axis >= 0; axis--) {
      if (axis == frame->steps->pass.column_axis || axis == frame->steps->row_axis) continue;
      if (++frame->point[axis] < box->end[axis]) break;
      frame->point[axis] = box->begin[axis];
    }
  }
  if (worker->pass->plan->total_count > 0) adf_report_sums(frame);
}

#define QUOTED(text) #text
#define NAME_OF(isa) QUOTED(isa)

const adf_isa ADF_FOR_ISA(adf_isa) = {.name = NAME_OF(ADF_ISA),
#ifdef ADF_SLEEF_PREFIX
                                      .math = "SLEEF",
#else
                                      .math = "libm, since SLEEF was not found",
#endif
                                      .flags = (const char *const[]){ADF_ISA_FLAGS NULL},
                                      .lanes = ADF_VECTOR,
                                      .vector_functions = adf_vector_functions,
                                      .stream = adf_stream,
                                      .end_streams = adf_end_streams,
                                      .resolve = resolve,
                                      .interpret = interpret};
