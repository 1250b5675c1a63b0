/* Cuts a box into batches of rows and blocks of points, and runs the steps on each. */
#include <string.h>

#include "executors/cpu/isa/isa.h"
#include "tape/base/threads.h"

/* Here and in spread, a run's last vector spills into the next run, or into padding. */
static void count_points(const adf_step *step, adf_interpreter *state) {
  double *z = adf_output(step, state, 0);
  const int32_t *places = state->places;
  if (state->is_batch) {
    const int64_t *counters = state->counters[step->instruction->detail];
    for (int k = 0, count = state->count; k < count; k++) z[k] = (double)counters[k];
    return;
  }
  for (int r = 0, runs = state->runs; r < runs; r++) {
    const vector first = (double)state->columns[r] + ramp();
    vector past = splat(0);
    for (int k = places[r], end = places[r + 1]; k < end; k += LANES, past += LANES)
      put_vector(z + k, first + past);
  }
}

static void to_address(const adf_step *step, adf_interpreter *state) {
  const adf_operand x = adf_input(step, state, 0);
  double *z = adf_output(step, state, 0);
  for (int k = 0, count = state->count; k < count; k += LANES)
    *(mask *)(z + k) = to_integers(vector_at(adf_lane(x, k)));
}

static void spread(const adf_step *step, adf_interpreter *state) {
  const double *values = adf_input(step, state, 0).at;
  double *z = state->values[step->outputs[0]].at;
  const int32_t *places = state->places, *rows = state->rows;
  if (state->steps->has_long_rows) {
    const vector value = splat(values[rows[0]]);
    for (int k = 0; k < ADF_GROUP; k += LANES) put_vector(z + k, value);
    return;
  }
  for (int r = 0, runs = state->runs; r < runs; r++) {
    const vector value = splat(values[rows[r]]);
    double *to = z + places[r], *end = z + places[r + 1];
    do put_vector(to, value);
    while ((to += LANES) < end);
  }
}

static void call_primitive(const adf_step *step, adf_interpreter *state) {
  double *z = adf_output(step, state, 0), x[AD_MAX_OPERANDS];
  for (int k = 0; k < state->count; k++) {
    for (int n = 0; n < step->input_count; n++) x[n] = *adf_lane(adf_input(step, state, n), k);
    z[k] = adf_call_primitive(step->instruction, x);
  }
}

static adf_step_function resolve(const adf_step *step) {
  if (step->kind == ADF_STEP_SPREAD) return spread;
  if (step->kind == ADF_STEP_CHAINED) return adf_run_chain;
  if (step->kind == ADF_STEP_STARTS) return adf_resolve_load(step);
  switch (step->instruction->code) {
    case ADF_COUNTER:
      return count_points;
    case ADF_ADDRESS:
      return to_address;
    case ADF_LOAD:
      return adf_resolve_load(step);
    case ADF_CALL:
      return call_primitive;
    case ADF_OPERATION: {
      adf_step_function vectorised = adf_resolve_vector_math(step);
      return vectorised ? vectorised : adf_resolve_arithmetic(step);
    }
    default:
      return adf_is_total(step->instruction) ? adf_resolve_total(step) : adf_resolve_store(step);
  }
}

static void run_steps(adf_interpreter *state, int32_t first, int32_t end) {
  for (const adf_step *step = state->steps->steps + first, *last = state->steps->steps + end;
       step < last; step += step->length)
    step->run(step, state);
}

/* Runs the listed runs, if there are any. */
static void run_block(adf_interpreter *state) {
  state->places[state->runs] = state->count;
  if (state->runs > 0) run_steps(state, state->steps->first_for_block, state->steps->step_count);
  state->runs = state->count = 0;
}

static int64_t next_seam(const adf_interpreter *state, int64_t column, int64_t end) {
  int axis = state->pass->column_axis;
  for (int32_t k = 0; k < state->steps->periodic_count; k++) {
    const adf_access *access = &state->accesses[state->steps->periodic[k]];
    end = adf_lesser(end, column + access->periods[axis] - adf_wrapped(access, axis, column));
  }
  return end;
}

/* Lists a row's runs, and runs each block that fills. A run that does not fit is cut between two of
 * its vectors, so that the cut changes no result. */
static inline void take_row(adf_interpreter *state, int row, int64_t column, int64_t end) {
  const adf_steps *steps = state->steps;
  while (column < end) {
    int64_t length = next_seam(state, column, end) - column, room = steps->block - state->count;
    bool is_full = length > room;
    if (is_full) length = room - room % LANES;
    if (length > 0) {
      int run = state->runs++;
      state->rows[run] = row;
      state->places[run] = state->count;
      state->columns[run] = column;
      state->count += (int)length;
      column += length;
      state->ends_row[run] = column == end;
    }
    if (is_full || steps->has_long_rows) run_block(state);
  }
}

typedef struct {
  int64_t begin, end;
} span;

/* What bounds the columns of a batch's rows. */
typedef struct {
  span box;
  bool is_ragged;
  const int64_t *counters; /* of another axis that is ragged, or null */
  adf_operand first, last;
} limits;

static limits limits_of(const adf_interpreter *state, const adf_box *box) {
  const adf_plan *plan = state->pass->plan;
  int axis = state->pass->column_axis;
  limits l = {.box = {box->begin[axis], box->end[axis]}, .is_ragged = plan->ragged_axis == axis};
  if (adf_has_empty_rows(state->pass)) l.counters = state->counters[plan->ragged_axis];
  if (l.is_ragged || l.counters) l.first = state->values[plan->ragged_first];
  if (l.is_ragged || l.counters) l.last = state->values[plan->ragged_last];
  return l;
}

AD_DETAIL_INLINE span columns_of(limits l, int row) {
  if (!l.is_ragged && !l.counters) return l.box;
  double first = *adf_lane(l.first, row), last = *adf_lane(l.last, row);
  if (l.counters) {
    double counter = (double)l.counters[row];
    return counter < first || counter >= last ? (span){0, 0} : l.box;
  }
  int64_t begin = adf_greater(l.box.begin, (int64_t)first);
  return (span){begin,
                adf_lesser(l.box.end, begin + (((int64_t)last - begin + LANES - 1) & -LANES))};
}

/* Lists rows that have no seam for as long as they fit the block whole, and returns the next. */
static int take_whole_rows(adf_interpreter *state, limits l, int row, int end) {
  int32_t *restrict rows = state->rows, *restrict places = state->places;
  int64_t *restrict columns = state->columns;
  const int block = state->steps->block, first_run = state->runs;
  int runs = first_run, count = state->count;
  for (; row < end; row++) {
    const span s = columns_of(l, row);
    if (s.end <= s.begin) continue;
    if (s.end - s.begin > block - count) break;
    rows[runs] = row;
    places[runs] = count;
    columns[runs++] = s.begin;
    count += (int)(s.end - s.begin);
  }
  memset(state->ends_row + first_run, true, (size_t)(runs - first_run));
  state->runs = runs;
  state->count = count;
  return row;
}

static void run_batch(adf_interpreter *state, const adf_box *box, int rows) {
  const adf_steps *steps = state->steps;
  if (steps->first_for_row > 0) {
    state->is_batch = true;
    state->runs = state->count = state->places[rows] = rows;
    for (int row = 0; row < rows; row++) state->rows[row] = state->places[row] = row;
    run_steps(state, 0, steps->first_for_row);
  }

  state->is_batch = false;
  state->runs = state->count = 0;
  const limits l = limits_of(state, box);
  for (int row = 0; row < rows; row++) {
    if (!steps->has_long_rows && steps->periodic_count == 0)
      row = take_whole_rows(state, l, row, rows);
    if (row == rows) break;
    const span columns = columns_of(l, row);
    if (columns.end <= columns.begin) continue;
    if (steps->has_long_rows) {
      state->rows[0] = row;
      run_steps(state, steps->first_for_row, steps->first_for_block);
    }
    take_row(state, row, columns.begin, columns.end);
  }
  run_block(state);
}

/* Lists the counters of the rows from `point` on, and moves it past them. Returns their count. */
static int list_rows(const adf_interpreter *state, const adf_box *box, int64_t *point,
                     bool *is_last) {
  const int column = state->pass->column_axis, block = state->steps->block;
  const int inner = box->rank - 1 - (column == box->rank - 1);
  int rows = inner < 0;
  *is_last = inner < 0;
  while (rows < block && !*is_last) {
    const int count = (int)adf_lesser(block - rows, box->end[inner] - point[inner]);
    for (int axis = 0; axis <= inner; axis++) {
      if (axis == column) continue;
      int64_t *counters = state->counters[axis] + rows, first = point[axis], step = axis == inner;
      for (int k = 0; k < count; k++) counters[k] = first + (k & -step);
    }
    rows += count;
    point[inner] += count - 1;
    int axis = inner;
    for (; axis >= 0 && (axis == column || ++point[axis] == box->end[axis]); axis--)
      point[axis] = box->begin[axis];
    *is_last = axis < 0;
  }
  return rows;
}

static void interpret(adf_worker *worker, const adf_box *box) {
  adf_interpreter *state = worker->scratch;
  const adf_steps *steps = state->steps;
  const adf_step *first = steps->steps + steps->first_for_block,
                 *end = steps->steps + steps->step_count;
  state->totals = worker->totals;
  state->guarded_groups = state->prefetch_count = 0;
  for (const adf_step *step = first; step < end && steps->accumulator_count > 0; step++)
    if (step->accumulator != ADF_NONE)
      put_vector(adf_accumulator(step, state),
                 identity(step->instruction->code == ADF_RAISE ? RAISE : ADD));

  adf_box cursor = *box;
  for (bool is_last = false; !is_last;)
    run_batch(state, box, list_rows(state, box, cursor.begin, &is_last));

  for (const adf_step *step = first; step < end && worker->pass->plan->total_count > 0; step++)
    if (step->instruction->code == ADF_TOTAL_SUM)
      state->totals[step->instruction->detail].value +=
          join_lanes(ADD, vector_at(adf_accumulator(step, state)));
}

static void end_streams(void) {
#ifdef __SSE2__
  _mm_sfence();
#endif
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
                                      .lanes = LANES,
                                      .vector_functions = adf_vector_functions,
                                      .stream_zeros = adf_stream_zeros,
                                      .end_streams = end_streams,
                                      .resolve = resolve,
                                      .interpret = interpret};
