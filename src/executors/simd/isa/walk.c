/* Walks a box, block by block, and runs the steps on each. */
#include <string.h>

#include "executors/simd/isa/isa.h"
#include "tape/threads.h"

/* A row's last group may run into the next row, which is written afterwards, or the padding. */
static void count_points(const adf_step *step, adf_frame *frame) {
  static const double ramp[] = {0, 1, 2, 3, 4, 5, 6, 7};
  int axis = step->instruction->detail, width = frame->width;
  double *z = adf_output(step, frame, 0), along = axis == frame->axis;
  adf_vector first = (double)frame->point[axis] + along * adf_vector_at(ramp);
  for (int row = 0, rows = frame->rows; row < rows; row++, z += width) {
    adf_vector counters = first;
    for (int k = 0; k < width; k += ADF_GROUP, counters += along * ADF_GROUP)
      for (int n = 0; n < ADF_GROUP; n += ADF_VECTOR)
        adf_put_vector(z + k + n, counters + along * n);
  }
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
  const double *rows = adf_input(step, frame, 0).at + frame->first_row;
  double *z = adf_output(step, frame, 0);
  int width = frame->steps->has_long_rows ? ADF_GROUP : frame->width;
  frame->values[step->outputs[0]].advance = frame->steps->has_long_rows ? 0 : ADF_GROUP;
  for (int row = 0, count = frame->rows; row < count; row++, z += width)
    for (int k = 0; k < width; k += ADF_VECTOR) adf_put_vector(z + k, adf_splat(rows[row]));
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

static void run_block(adf_frame *frame, int32_t first, int32_t end, int axis, int64_t rows,
                      int64_t width) {
  frame->axis = axis;
  frame->rows = (int)rows;
  frame->width = (int)width;
  frame->count = (int)(rows * width);
  for (const adf_step *step = frame->steps->steps + first, *last = frame->steps->steps + end;
       step < last; step++)
    step->run(step, frame);
}

/* Runs the rows in hand, without the padding of a ragged one. */
static void run_rows(adf_frame *frame, const adf_box *box, int64_t rows) {
  const adf_steps *steps = frame->steps;
  const adf_program *program = steps->pass.program;
  int axis = steps->pass.column_axis;
  int64_t begin = box->begin[axis], end = box->end[axis];
  if (program->ragged_axis == axis && rows == 1) {
    begin = adf_greater(begin,
                        (int64_t)*adf_lane(frame->values[program->ragged_first], frame->first_row));
    end =
        adf_lesser(end, (int64_t)*adf_lane(frame->values[program->ragged_last], frame->first_row));
  }
  for (frame->point[axis] = begin; frame->point[axis] < end; frame->point[axis] += ADF_BLOCK)
    run_block(frame, steps->row_step_count, steps->step_count, axis, rows,
              adf_lesser(ADF_BLOCK, end - frame->point[axis]));
}

static void run_plane(adf_frame *frame, const adf_box *box) {
  const adf_steps *steps = frame->steps;
  int axis = steps->row_axis;
  if (axis == ADF_NONE) {
    frame->first_row = 0;
    run_block(frame, 0, steps->row_step_count, steps->pass.column_axis, 1, 1);
    run_rows(frame, box, 1);
    return;
  }
  int64_t together =
      steps->has_long_rows ? 1 : ADF_BLOCK / adf_extent(box, steps->pass.column_axis);
  int64_t batch = ADF_BLOCK / together * together;
  for (int64_t first = box->begin[axis]; first < box->end[axis]; first += batch) {
    int64_t rows = adf_lesser(batch, box->end[axis] - first);
    frame->point[axis] = first;
    run_block(frame, 0, steps->row_step_count, axis, 1, rows);
    for (int64_t row = 0; row < rows; row += together) {
      frame->point[axis] = first + row;
      frame->first_row = (int)row;
      run_rows(frame, box, adf_lesser(together, rows - row));
    }
  }
}

static void interpret(adf_worker *worker, const adf_box *box) {
  adf_frame *frame = worker->scratch;
  adf_frame_clear_totals(frame);
  memcpy(frame->point, box->begin, sizeof frame->point);
  for (int axis = 0; axis >= 0;) {
    run_plane(frame, box);
    for (axis = box->rank - 1; axis >= 0; axis--) {
      if (axis == frame->steps->pass.column_axis || axis == frame->steps->row_axis) continue;
      if (++frame->point[axis] < box->end[axis]) break;
      frame->point[axis] = box->begin[axis];
    }
  }
  if (worker->pass->program->total_count > 0) adf_frame_join_totals(frame, worker->totals);
}

#define QUOTED(text) #text
#define NAME_OF(isa) QUOTED(isa)

const adf_isa ADF_FOR_ISA(adf_isa) = {.name = NAME_OF(ADF_ISA),
#ifdef ADF_SLEEF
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
