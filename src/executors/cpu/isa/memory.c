/* Loads and stores of a block. Only its real points touch memory, never a group's leftovers. */
#include <string.h>

#include "executors/cpu/isa/isa.h"

/* A block's elements: each piece starts at its own, and goes on by a stride, plus offsets if any.
 * They count from `first`. */
typedef struct {
  int64_t first, stride;
  int pieces, width;
  const int64_t *starts;  /* by piece */
  const int64_t *offsets; /* by point */
  int64_t wrapped[ADF_BLOCK];
  bool is_one_run; /* with a stride of 1, and no gap between pieces */
} elements;

static const adf_access *access_of(const adf_step *step, const adf_frame *frame) {
  return &frame->accesses[step->instruction->detail];
}

static const int64_t *addresses_in(const adf_frame *frame, int32_t value) {
  return (const int64_t *)frame->values[value].at;
}

/* A periodic column axis is left out, since it is taken point by point. */
static void find_starts(const adf_step *step, adf_frame *frame) {
  const adf_access *access = access_of(step, frame);
  int64_t *restrict starts = (int64_t *)adf_output(step, frame, 0);
  int axis = frame->steps->row_axis;
  int pieces = step->is_dense && frame->has_whole_rows ? 1 : frame->pieces;
  int64_t first = frame->point[axis], down = access->strides[axis];
  int64_t across = access->periods[frame->axis] ? 0 : access->strides[frame->axis];
  const int32_t *rows = frame->rows, *columns = frame->columns;
  if (access->periods[axis]) {
    for (int k = 0; k < pieces; k++)
      starts[k] = adf_step_along(access, axis, first + rows[k]) -
                  adf_step_along(access, axis, first) + columns[k] * across;
  } else if (down == (int32_t)down && across == (int32_t)across) {
    for (int k = 0; k < pieces; k++) /* which vectors can multiply */
      starts[k] = (int64_t)rows[k] * (int32_t)down + (int64_t)columns[k] * (int32_t)across;
  } else {
    for (int k = 0; k < pieces; k++) starts[k] = rows[k] * down + columns[k] * across;
  }
  if (step->inputs[0] == ADF_NONE) return;
  const int64_t *addresses = addresses_in(frame, step->inputs[0]);
#pragma GCC unroll 4
  for (int k = 0; k < pieces; k++) starts[k] += addresses[rows[k]];
}

/* A block that may cross the seam of a ring goes point by point. */
static void unwrap(const adf_frame *frame, const adf_access *access, elements *e) {
  int64_t origin = adf_step_along(access, frame->axis, frame->point[frame->axis]);
  for (int piece = 0, k = 0; piece < e->pieces; piece++) {
    int64_t first = frame->point[frame->axis] + (frame->is_in_pieces ? frame->columns[piece] : 0);
    for (int lane = 0; lane < e->width; lane++, k++)
      e->wrapped[k] = adf_step_along(access, frame->axis, first + lane) - origin +
                      (e->offsets ? e->offsets[k] : 0);
  }
  e->offsets = e->wrapped;
  e->stride = 0;
}

AD_DETAIL_INLINE void find_elements(const adf_step *step, const adf_frame *frame, elements *e) {
  static const int64_t at_first = 0;
  const adf_pass *pass = &frame->steps->pass;
  const adf_access *access = access_of(step, frame);
  int32_t address = step->inputs[ADF_PLACE];
  int64_t period = access->periods[frame->axis];
  e->first = access->offset;
  for (int axis = 0; axis < pass->plan->box.rank; axis++)
    e->first += adf_step_along(access, axis, frame->point[axis]);
  e->stride = access->strides[frame->axis];
  e->starts = frame->is_in_pieces ? addresses_in(frame, step->inputs[ADF_STARTS]) : &at_first;
  e->offsets = NULL;
  e->pieces = frame->pieces;
  e->width = frame->width;
  if (address != ADF_NONE && (frame->axis != pass->column_axis || adf_is_cell(pass, address)))
    e->offsets = addresses_in(frame, address);
  else if (address != ADF_NONE && !frame->is_in_pieces)
    e->first += addresses_in(frame, address)[frame->row];
  if (period &&
      (frame->is_in_pieces ||
       adf_wrapped(access, frame->axis, frame->point[frame->axis]) + frame->width > period))
    unwrap(frame, access, e);
  e->is_one_run = e->stride == 1 && !e->offsets &&
                  (!frame->is_in_pieces || (step->is_dense && frame->has_whole_rows));
  if (!e->is_one_run) return;
  e->first += e->starts[0];
  e->starts = &at_first;
  e->pieces = 1;
  e->width = frame->count;
}

/* The loop for the cases that have none of their own. */
#define FOR_EACH_ELEMENT(e, statement)                                                \
  for (int piece = 0, k = 0; piece < (e).pieces; piece++)                             \
    for (int lane = 0; lane < (e).width; lane++, k++) {                               \
      int64_t element =                                                               \
          (e).starts[piece] + lane * (e).stride + ((e).offsets ? (e).offsets[k] : 0); \
      statement;                                                                      \
    }

/* Asking for a whole block at once would stall until most of it had come, so a chain does it. */
static inline void prefetch_after(const adf_step *step, adf_frame *frame, const double *run) {
  if (!step->prefetches) return;
  if (frame->steps->has_chain && frame->prefetch_count < ADF_MOST_PREFETCHES)
    frame->prefetches[frame->prefetch_count++] = run;
  else
    adf_prefetch(run, (size_t)frame->count * sizeof *run);
}

/* The rows ahead have other lengths, so this covers the gaps between pieces too. */
static void prefetch_pieces(const adf_step *step, adf_frame *frame, const double *run,
                            const elements *e) {
  int64_t last = e->starts[frame->pieces - 1];
  for (int64_t at = e->starts[0]; at <= last && last - at <= 4 * ADF_BLOCK; at += ADF_BLOCK)
    prefetch_after(step, frame, run + at);
}

/* True if one list holds the element of every point. */
static bool is_listed(const adf_frame *frame, const elements *e) {
  return frame->is_in_pieces ? frame->width == 1 && !e->offsets : e->stride == 0 && e->offsets;
}

static const int64_t *list_of(const elements *e) { return e->offsets ? e->offsets : e->starts; }

static bool is_in_vectors(const adf_frame *frame, const elements *e) {
  return frame->is_in_pieces && frame->width == ADF_VECTOR && e->stride == 1 && !e->offsets;
}

static bool is_strided(const adf_frame *frame, const elements *e) {
  return !frame->is_in_pieces && !e->offsets && !e->is_one_run;
}

static void load_doubles(const adf_step *step, adf_frame *frame) {
  double *buffer = frame->buffers[step->instruction->detail];
  double *restrict z = adf_output(step, frame, 0);
  int count = frame->count;
  elements e;
  find_elements(step, frame, &e);
  double *run = buffer + e.first;
  const int64_t *list = list_of(&e);
  frame->values[step->outputs[0]].at = z;
  if (e.is_one_run) {
    prefetch_after(step, frame, run);
    if (count % ADF_GROUP == 0)
      frame->values[step->outputs[0]].at = run;
    else
      memcpy(z, run, (size_t)count * sizeof *run);
  } else if (is_listed(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) z[k] = run[list[k]];
  } else if (is_in_vectors(frame, &e)) {
    prefetch_pieces(step, frame, run, &e);
#pragma GCC unroll 4
    for (int piece = 0, pieces = frame->pieces; piece < pieces; piece++)
      adf_put_vector(z + piece * ADF_VECTOR, adf_vector_at(run + e.starts[piece]));
  } else if (is_strided(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) z[k] = run[k * e.stride];
  } else {
    FOR_EACH_ELEMENT(e, z[k] = run[element])
  }
}

#define DEFINE_INTEGER_LOAD(name, from, to)                                 \
  static void name(const adf_step *step, adf_frame *frame) {                \
    const from *buffer = frame->buffers[step->instruction->detail];         \
    to *restrict z = (to *)adf_output(step, frame, 0);                      \
    int count = frame->count;                                               \
    elements e;                                                             \
    find_elements(step, frame, &e);                                         \
    const from *run = buffer + e.first;                                     \
    const int64_t *list = list_of(&e);                                      \
    if (e.is_one_run) {                                                     \
      if (step->prefetches) adf_prefetch(run, (size_t)count * sizeof *run); \
      for (int k = 0; k < count; k++) z[k] = (to)run[k];                    \
    } else if (is_listed(frame, &e)) {                                      \
      for (int k = 0; k < count; k++) z[k] = (to)run[list[k]];              \
    } else {                                                                \
      FOR_EACH_ELEMENT(e, z[k] = (to)run[element])                          \
    }                                                                       \
  }
DEFINE_INTEGER_LOAD(load_int32, int32_t, double)
DEFINE_INTEGER_LOAD(load_int64, int64_t, double)
DEFINE_INTEGER_LOAD(load_int32_address, int32_t, int64_t)
DEFINE_INTEGER_LOAD(load_int64_address, int64_t, int64_t)

static inline void stream(double *run, adf_operand x, int64_t count) {
  int64_t k = 0;
  for (; (uintptr_t)(run + k) % sizeof(adf_vector) != 0 && k < count; k++) run[k] = *adf_lane(x, k);
  for (; k + ADF_VECTOR <= count; k += ADF_VECTOR)
    adf_stream_vector(run + k, adf_vector_at(adf_lane(x, k)));
  for (; k < count; k++) run[k] = *adf_lane(x, k);
}

void adf_stream(double *run, const double *source, int64_t count) {
  double zeros[ADF_VECTOR] = {0};
  stream(run, source ? (adf_operand){(double *)source, -1} : (adf_operand){zeros, 0}, count);
}

static void assign(const adf_step *step, adf_frame *frame) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int count = frame->count;
  elements e;
  find_elements(step, frame, &e);
  double *run = buffer + e.first;
  if (step->inputs[ADF_MASK] != ADF_NONE) {
    adf_operand mask = adf_input(step, frame, ADF_MASK);
    FOR_EACH_ELEMENT(e, if (*adf_lane(mask, k) != 0) run[element] = *adf_lane(x, k))
  } else if (is_strided(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) run[k * e.stride] = *adf_lane(x, k);
  } else if (!e.is_one_run && is_in_vectors(frame, &e)) {
#pragma GCC unroll 4
    for (int piece = 0, pieces = frame->pieces; piece < pieces; piece++)
      adf_put_vector(run + e.starts[piece], adf_vector_at(adf_lane(x, piece * ADF_VECTOR)));
  } else if (!e.is_one_run && is_listed(frame, &e)) {
    const int64_t *list = list_of(&e);
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) run[list[k]] = *adf_lane(x, k);
  } else if (!e.is_one_run) {
    FOR_EACH_ELEMENT(e, run[element] = *adf_lane(x, k))
  } else if (access_of(step, frame)->size >= ADF_STREAMED_ELEMENTS &&
             !frame->steps->pass.plan->order) {
    stream(run, x, count);
  } else {
    int k = 0;
    prefetch_after(step, frame, run);
#pragma GCC unroll 4
    for (; k + ADF_VECTOR <= count; k += ADF_VECTOR)
      adf_put_vector(run + k, adf_vector_at(adf_lane(x, k)));
    for (; k < count; k++) run[k] = *adf_lane(x, k);
  }
}

AD_DETAIL_INLINE void add_vector(double *run, const double *x, double sign) {
  adf_put_vector(run, adf_vector_at(run) + sign * adf_vector_at(x));
}

AD_DETAIL_INLINE void add_run(double *run, const double *x, int count, double sign) {
  int k = 0;
#pragma GCC unroll 4
  for (; k + ADF_VECTOR <= count; k += ADF_VECTOR) add_vector(run + k, x + k, sign);
  for (; k < count; k++) run[k] += sign * x[k];
}

static inline double sum_of_lanes(adf_vector x) {
  for (int half = ADF_VECTOR / 2; half > 0; half /= 2)
    for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
  return x[0];
}

static inline double sum_of_run(const double *x, int count) {
  adf_vector parts[4] = {{0}};
  int k = 0;
  for (; k + 4 * ADF_VECTOR <= count; k += 4 * ADF_VECTOR)
    for (int part = 0; part < 4; part++) parts[part] += adf_vector_at(x + k + part * ADF_VECTOR);
  double sum = sum_of_lanes((parts[0] + parts[1]) + (parts[2] + parts[3]));
  for (; k < count; k++) sum += x[k];
  return sum;
}

/* The pieces of a row, which are whole vectors, are summed before they reach its one element. */
AD_DETAIL_INLINE void add_rows(double *run, const int64_t *starts, const double *x, int pieces,
                               double sign) {
  for (int piece = 0; piece < pieces;) {
    int64_t start = starts[piece];
    adf_vector sum = adf_vector_at(x + piece * ADF_VECTOR);
    for (piece++; piece < pieces && starts[piece] == start; piece++)
      sum += adf_vector_at(x + piece * ADF_VECTOR);
    run[start] += sign * sum_of_lanes(sum);
  }
}

AD_DETAIL_INLINE void add_signed(const adf_step *step, adf_frame *frame, double sign) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int count = frame->count, pieces = frame->pieces;
  elements e;
  find_elements(step, frame, &e);
  double *run = buffer + e.first;
  const int64_t *list = list_of(&e);
  bool is_one_element = e.stride == 0 && !e.offsets;
  if (x.wrap && e.is_one_run) {
    if (buffer == access_of(step, frame)->buffer) prefetch_after(step, frame, run);
    add_run(run, x.at, count, sign);
  } else if (x.wrap && is_listed(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) run[list[k]] += sign * x.at[k];
  } else if (x.wrap && is_in_vectors(frame, &e)) {
    prefetch_pieces(step, frame, run, &e);
#pragma GCC unroll 4
    for (int piece = 0; piece < pieces; piece++)
      add_vector(run + e.starts[piece], x.at + piece * ADF_VECTOR, sign);
  } else if (x.wrap && is_one_element && frame->is_in_pieces) {
    add_rows(run, e.starts, x.at, pieces, sign);
  } else if (x.wrap && is_one_element) {
    *run += sign * sum_of_run(x.at, count);
  } else if (x.wrap && is_strided(frame, &e)) {
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) run[k * e.stride] += sign * x.at[k];
  } else {
    FOR_EACH_ELEMENT(e, run[element] += sign * *adf_lane(x, k))
  }
}

static void add(const adf_step *step, adf_frame *frame) { add_signed(step, frame, 1); }
static void subtract(const adf_step *step, adf_frame *frame) { add_signed(step, frame, -1); }

static void raise_to(const adf_step *step, adf_frame *frame) {
  double *buffer = frame->buffers[step->instruction->detail];
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  elements e;
  find_elements(step, frame, &e);
  double *run = buffer + e.first;
  FOR_EACH_ELEMENT(e, run[element] = ad_detail_value_max(run[element], *adf_lane(x, k)))
}

adf_step_function adf_resolve_memory(const adf_step *step) {
  adf_code code = step->instruction->code;
  if (step->kind == ADF_STEP_STARTS) return find_starts;
  if (step->subtracts) return subtract;
  if (code != ADF_LOAD) return code == ADF_ASSIGN ? assign : code == ADF_ADD ? add : raise_to;
  if (step->type == ADF_FLOAT64) return load_doubles;
  if (step->kind == ADF_STEP_LOAD_ADDRESS)
    return step->type == ADF_INT32 ? load_int32_address : load_int64_address;
  return step->type == ADF_INT32 ? load_int32 : load_int64;
}
