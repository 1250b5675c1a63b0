/* Loads and stores of a block. Only its real points touch memory, never a group's leftovers. */
#include <string.h>

#include "executors/simd/isa/isa.h"

/* Far ahead and into the second level, since the first is full of registers. */
enum { PREFETCH_BYTES = 16 << 10, PREFETCH_LOCALITY = 2 };

/* A block's elements: each row starts at its own, and goes on by a stride, plus offsets if any. */
typedef struct {
  int64_t starts[ADF_BLOCK];
  int64_t stride;
  const int64_t *offsets; /* by point */
  int64_t wrapped[ADF_BLOCK];
  bool is_one_run; /* with a stride of 1, and no gap between rows */
} elements;

/* The rare block that crosses the seam of a ring goes point by point. */
static void unwrap(const adf_frame *frame, const adf_access *access, elements *e) {
  for (int row = 0, k = 0; row < frame->rows; row++)
    for (int column = 0; column < frame->width; column++, k++)
      e->wrapped[k] = adf_step_along(access, frame->axis, frame->point[frame->axis] + column) -
                      adf_step_along(access, frame->axis, frame->point[frame->axis]) +
                      (e->offsets ? e->offsets[k] : 0);
  e->offsets = e->wrapped;
  e->stride = 0;
}

AD_DETAIL_INLINE void find_elements(const adf_step *step, const adf_frame *frame, int32_t address,
                                    elements *e) {
  const adf_steps *steps = frame->steps;
  const adf_access *access = &frame->accesses[step->instruction->detail];
  int64_t start = access->offset, period = access->periods[frame->axis];
  for (int axis = 0; axis < steps->pass.program->box.rank; axis++)
    start += adf_step_along(access, axis, frame->point[axis]);
  e->stride = access->strides[frame->axis];
  e->starts[0] = start;
  e->offsets = NULL;
  e->is_one_run = e->stride == 1;

  if (frame->rows > 1) {
    int axis = steps->row_axis;
    int64_t first = frame->point[axis], stride = access->strides[axis];
    for (int row = 1; row < frame->rows; row++) e->starts[row] = start + row * stride;
    for (int row = 1; access->periods[axis] && row < frame->rows; row++)
      e->starts[row] =
          start + adf_step_along(access, axis, first + row) - adf_step_along(access, axis, first);
    e->is_one_run &= stride == frame->width && !access->periods[axis] && address == ADF_NONE;
  }
  if (address != ADF_NONE) {
    const int64_t *addresses = (const int64_t *)frame->values[address].at;
    if (frame->axis != steps->pass.column_axis || adf_is_cell(&steps->pass, address))
      e->offsets = addresses;
    else
      for (int row = 0; row < frame->rows; row++)
        e->starts[row] += addresses[frame->first_row + row];
  }
  if (period && adf_wrapped(access, frame->axis, frame->point[frame->axis]) + frame->width > period)
    unwrap(frame, access, e);
  e->is_one_run &= !e->offsets;
}

/* The loop for the cases that have none of their own. */
#define FOR_EACH_ELEMENT(frame, e, statement)                                         \
  for (int row = 0, k = 0; row < (frame)->rows; row++)                                \
    for (int column = 0; column < (frame)->width; column++, k++) {                    \
      int64_t element =                                                               \
          (e).starts[row] + column * (e).stride + ((e).offsets ? (e).offsets[k] : 0); \
      statement;                                                                      \
    }

static inline void prefetch_after(const adf_step *step, const void *run, size_t bytes) {
  if (!step->prefetches) return;
#pragma GCC unroll 4
  for (size_t k = 0; k < bytes; k += ADF_CACHE_LINE)
    __builtin_prefetch((const char *)run + PREFETCH_BYTES + k, 0, PREFETCH_LOCALITY);
}

/* Rows that lie close together are probably followed by those beyond them, as in a sorted mesh. */
static void prefetch_rows(const adf_step *step, const adf_frame *frame, const double *buffer,
                          const elements *e) {
  int64_t span = e->starts[frame->rows - 1] - e->starts[0] + frame->width;
  if (span > 0 && span <= 2 * ADF_BLOCK)
    prefetch_after(step, buffer + e->starts[0], (size_t)span * sizeof *buffer);
}

static bool is_gather(const adf_frame *frame, const elements *e) {
  return e->offsets && frame->rows == 1 && e->stride == 0;
}

static void load_doubles(const adf_step *step, adf_frame *frame) {
  const double *buffer = frame->buffers[step->instruction->detail];
  double *restrict z = adf_output(step, frame, 0);
  int count = frame->count;
  elements e;
  find_elements(step, frame, step->inputs[0], &e);
  const double *run = buffer + e.starts[0];
  frame->values[step->outputs[0]].at = z;
  if (e.is_one_run) {
    prefetch_after(step, run, (size_t)count * sizeof *run);
    if (count % ADF_GROUP == 0)
      frame->values[step->outputs[0]].at = run;
    else
      memcpy(z, run, (size_t)count * sizeof *run);
  } else if (is_gather(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) z[k] = run[e.offsets[k]];
  } else if (!e.offsets && e.stride == 1 && frame->width % ADF_VECTOR == 0) {
    prefetch_rows(step, frame, buffer, &e);
    for (int row = 0, rows = frame->rows, width = frame->width; row < rows; row++, z += width)
      for (int k = 0; k < width; k += ADF_VECTOR)
        adf_put_vector(z + k, adf_vector_at(buffer + e.starts[row] + k));
  } else {
    FOR_EACH_ELEMENT(frame, e, z[k] = buffer[element])
  }
}

#define DEFINE_INTEGER_LOAD(name, from, to)                                  \
  static void name(const adf_step *step, adf_frame *frame) {                 \
    const from *buffer = frame->buffers[step->instruction->detail];          \
    to *restrict z = (to *)adf_output(step, frame, 0);                       \
    elements e;                                                              \
    find_elements(step, frame, step->inputs[0], &e);                         \
    if (!e.is_one_run) {                                                     \
      FOR_EACH_ELEMENT(frame, e, z[k] = (to)buffer[element])                 \
      return;                                                                \
    }                                                                        \
    const from *run = buffer + e.starts[0];                                  \
    prefetch_after(step, run, (size_t)frame->count * sizeof *run);           \
    for (int k = 0, count = frame->count; k < count; k++) z[k] = (to)run[k]; \
  }
DEFINE_INTEGER_LOAD(load_int32, int32_t, double)
DEFINE_INTEGER_LOAD(load_int64, int64_t, double)
DEFINE_INTEGER_LOAD(load_int32_address, int32_t, int64_t)
DEFINE_INTEGER_LOAD(load_int64_address, int64_t, int64_t)

static inline void stream(double *run, adf_operand x, int64_t count) {
  int64_t k = 0, step = x.advance != 0;
  for (; (uintptr_t)(run + k) % sizeof(adf_vector) != 0 && k < count; k++) run[k] = x.at[k * step];
  for (; k + ADF_VECTOR <= count; k += ADF_VECTOR)
    adf_stream_vector(run + k, adf_vector_at(x.at + k * step));
  for (; k < count; k++) run[k] = x.at[k * step];
}

void adf_stream(double *run, const double *source, int64_t count) {
  static const double zeros[ADF_VECTOR];
  stream(run, source ? (adf_operand){source, ADF_GROUP} : (adf_operand){zeros, 0}, count);
}

static void assign(const adf_step *step, adf_frame *frame) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int count = frame->count;
  elements e;
  find_elements(step, frame, step->inputs[ADF_PLACE], &e);
  if (step->inputs[ADF_MASK] != ADF_NONE) {
    adf_operand mask = adf_input(step, frame, ADF_MASK);
    FOR_EACH_ELEMENT(frame, e, if (*adf_lane(mask, k) != 0) buffer[element] = *adf_lane(x, k))
  } else if (!e.is_one_run) {
    FOR_EACH_ELEMENT(frame, e, buffer[element] = *adf_lane(x, k))
  } else if (frame->accesses[step->instruction->detail].size >= ADF_STREAMED_ELEMENTS &&
             !frame->steps->pass.program->order) {
    stream(buffer + e.starts[0], x, count);
  } else {
    double *run = buffer + e.starts[0];
    int k = 0;
    prefetch_after(step, run, (size_t)count * sizeof *run);
    for (; k + ADF_VECTOR <= count; k += ADF_VECTOR)
      adf_put_vector(run + k, adf_vector_at(adf_lane(x, k)));
    for (; k < count; k++) run[k] = *adf_lane(x, k);
  }
}

AD_DETAIL_INLINE void add_run(double *run, const double *x, int count, double sign) {
  int k = 0;
#pragma GCC unroll 4
  for (; k + ADF_VECTOR <= count; k += ADF_VECTOR)
    adf_put_vector(run + k, adf_vector_at(run + k) + sign * adf_vector_at(x + k));
  for (; k < count; k++) run[k] += sign * x[k];
}

static inline double sum_of_run(const double *x, int count) {
  adf_vector parts[4] = {{0}};
  int k = 0;
  for (; k + 4 * ADF_VECTOR <= count; k += 4 * ADF_VECTOR)
    for (int part = 0; part < 4; part++) parts[part] += adf_vector_at(x + k + part * ADF_VECTOR);
  adf_vector all = (parts[0] + parts[1]) + (parts[2] + parts[3]);
  double sum = 0;
  for (int lane = 0; k > 0 && lane < ADF_VECTOR; lane++) sum += all[lane];
  for (; k < count; k++) sum += x[k];
  return sum;
}

AD_DETAIL_INLINE void add_signed(const adf_step *step, adf_frame *frame, double sign) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int rows = frame->rows, width = frame->width;
  elements e;
  find_elements(step, frame, step->inputs[ADF_PLACE], &e);
  double *run = buffer + e.starts[0];
  if (x.advance && e.is_one_run) {
    if (buffer == frame->accesses[step->instruction->detail].buffer)
      prefetch_after(step, run, (size_t)frame->count * sizeof *run);
    add_run(run, x.at, frame->count, sign);
  } else if (x.advance && is_gather(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < width; k++) run[e.offsets[k]] += sign * x.at[k];
  } else if (x.advance && !e.offsets && e.stride == 1) {
    prefetch_rows(step, frame, buffer, &e);
    for (int row = 0; row < rows; row++)
      add_run(buffer + e.starts[row], x.at + row * width, width, sign);
  } else if (x.advance && !e.offsets && e.stride == 0) {
    for (int row = 0; row < rows; row++)
      buffer[e.starts[row]] += sign * sum_of_run(x.at + row * width, width);
  } else {
    FOR_EACH_ELEMENT(frame, e, buffer[element] += sign * *adf_lane(x, k))
  }
}

static void add(const adf_step *step, adf_frame *frame) { add_signed(step, frame, 1); }
static void subtract(const adf_step *step, adf_frame *frame) { add_signed(step, frame, -1); }

static void raise_to(const adf_step *step, adf_frame *frame) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  elements e;
  find_elements(step, frame, step->inputs[ADF_PLACE], &e);
  FOR_EACH_ELEMENT(frame, e,
                   buffer[element] = ad_detail_value_max(buffer[element], *adf_lane(x, k)))
}

adf_step_function adf_resolve_memory(const adf_step *step) {
  adf_code code = step->instruction->code;
  if (step->subtracts) return subtract;
  if (code != ADF_LOAD) return code == ADF_ASSIGN ? assign : code == ADF_ADD ? add : raise_to;
  if (step->type == ADF_FLOAT64) return load_doubles;
  if (step->kind == ADF_STEP_LOAD_ADDRESS)
    return step->type == ADF_INT32 ? load_int32_address : load_int64_address;
  return step->type == ADF_INT32 ? load_int32 : load_int64;
}
