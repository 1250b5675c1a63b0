/* The stores of a block. Each element gets its terms in the order that pass.h defines. */
#include "executors/cpu/isa/elements.h"
#include "tape/base/threads.h"

/* More additions into one buffer than this always take turns by vectors. */
enum { MOST_SORTED = 64 };

/* Writes past the cache, which saves reading the lines that are about to be overwritten. The
 * address is aligned for a vector. */
static inline void stream_vector(double *x, vector v) {
#if LANES == 8
  _mm512_stream_pd(x, v);
#elif LANES == 4
  _mm256_stream_pd(x, v);
#elif defined(__SSE2__)
  _mm_stream_pd(x, v);
#else
  put_vector(x, v);
#endif
}

static inline void stream(double *run, adf_operand x, int64_t count) {
  int64_t k = 0;
  for (; (uintptr_t)(run + k) % sizeof(vector) != 0 && k < count; k++) run[k] = *adf_lane(x, k);
  for (; k + LANES <= count; k += LANES) stream_vector(run + k, vector_at(adf_lane(x, k)));
  for (; k < count; k++) run[k] = *adf_lane(x, k);
}

void adf_stream_zeros(double *run, int64_t count) {
  double zeros[LANES] = {0};
  stream(run, (adf_operand){zeros, 0}, count);
}

/* Stores the points [k, end), times a sign, into contiguous elements. */
AD_DETAIL_INLINE void store_run(int effect, double *run, adf_operand x, double sign, int k,
                                int end) {
  for (; k + LANES <= end; k += LANES, run += LANES)
    store(effect, run, sign * vector_at(adf_lane(x, k)));
  if (k < end) store_first(effect, run, sign * load_first(adf_lane(x, k), end - k), end - k);
}

/* For a store that no other one's order matters to. Its points simply run in order. */
AD_DETAIL_INLINE void store_alone(const adf_step *step, adf_interpreter *state, int effect,
                                  double sign) {
  double *buffer = state->buffers[step->instruction->detail];
  const adf_operand x = adf_input(step, state, ADF_VALUE);
  const adf_elements e = adf_elements_of(step, state);
  const adf_access *access = adf_access_in(step, state);
  if (adf_is_contiguous(&e) && e.is_affine) {
    double *run = buffer + (e.offset + e.starts[0]);
    if (effect == ASSIGN && access->size >= ADF_STREAMED_ELEMENTS && !state->pass->plan->order) {
      stream(run, x, state->count);
      return;
    }
    if (buffer == access->buffer) adf_prefetch_after(step, state, run);
    store_run(effect, run, x, sign, 0, state->count);
  } else if (adf_is_contiguous(&e) && state->runs < state->count) {
    const int32_t *places = state->places;
    adf_prefetch_runs(step, state, buffer + e.offset, &e);
    for (int r = 0, runs = state->runs; r < runs; r++)
      store_run(effect, buffer + (e.offset + e.starts[r]), x, sign, places[r], places[r + 1]);
  } else {
    ADF_FOR_EACH_ELEMENT(state, e,
                         buffer[element] = join(effect, buffer[element], sign * *adf_lane(x, k)));
  }
}

/* For a lone store into one element for each row. */
AD_DETAIL_INLINE void store_rows(const adf_step *step, const adf_interpreter *state, int effect,
                                 double sign) {
  double *buffer = state->buffers[step->instruction->detail];
  const adf_operand x = adf_input(step, state, ADF_VALUE);
  const adf_elements e = adf_elements_of(step, state);
  vector sum = vector_at(adf_accumulator(step, state));
  for (int r = 0, runs = state->runs; r < runs; r++) {
    sum = adf_accumulate(effect, sum, x, sign, state->places[r], state->places[r + 1]);
    if (!state->ends_row[r]) continue;
    double *element = buffer + (e.offset + e.starts[r]);
    *element = join(effect, *element, join_lanes(effect, sum));
    sum = identity(effect);
  }
  put_vector(adf_accumulator(step, state), sum);
}

static double sign_of(const adf_step *step) { return step->subtracts ? -1 : 1; }

static void assign(const adf_step *step, adf_interpreter *state) {
  store_alone(step, state, ASSIGN, 1);
}

static void assign_masked(const adf_step *step, adf_interpreter *state) {
  double *buffer = state->buffers[step->instruction->detail];
  const adf_operand x = adf_input(step, state, ADF_VALUE), live = adf_input(step, state, ADF_MASK);
  const adf_elements e = adf_elements_of(step, state);
  ADF_FOR_EACH_ELEMENT(state, e, if (*adf_lane(live, k) != 0) buffer[element] = *adf_lane(x, k));
}

static void add(const adf_step *step, adf_interpreter *state) { store_alone(step, state, ADD, 1); }

static void subtract(const adf_step *step, adf_interpreter *state) {
  store_alone(step, state, ADD, -1);
}

static void add_to_rows(const adf_step *step, adf_interpreter *state) {
  store_rows(step, state, ADD, sign_of(step));
}

static void raise_to(const adf_step *step, adf_interpreter *state) {
  store_alone(step, state, RAISE, 1);
}

static void raise_rows(const adf_step *step, adf_interpreter *state) {
  store_rows(step, state, RAISE, 1);
}

/* What follows is for several stores into one buffer, which may hit the same elements. */

typedef struct {
  double *origin;
  adf_operand x;
  double sign;
  adf_elements e;
} member;

static inline member member_of(const adf_step *step, const adf_interpreter *state) {
  adf_elements e = adf_elements_of(step, state);
  return (member){(double *)state->buffers[step->instruction->detail] + e.offset,
                  adf_input(step, state, ADF_VALUE), sign_of(step), e};
}

/* Stores the vector from point k of run r, which starts at point `first`. */
AD_DETAIL_INLINE void store_vector(int effect, const member *m, int r, int first, int k,
                                   int count) {
  const int64_t stride = m->e.stride, *addresses = m->e.addresses;
  double *run = m->origin + (m->e.starts[r] + (k - first) * stride);
  const double *x = adf_lane(m->x, k), sign = m->sign;
  if (adf_is_contiguous(&m->e)) {
    if (count == LANES)
      store(effect, run, sign * vector_at(x));
    else
      store_first(effect, run, sign * load_first(x, count), count);
    return;
  }
  for (int lane = 0; lane < count; lane++, run += stride) {
    double *element = addresses ? run + addresses[k + lane] : run;
    *element = join(effect, *element, sign * x[lane]);
  }
}

/* The whole vectors of a run, for stores that go where their addresses alone say, as on a mesh.
 * Returns the point after them. */
AD_DETAIL_INLINE int scatter_in_turns(int effect, const member *members, int count, int r, int k,
                                      int end) {
  for (; k + LANES <= end; k += LANES)
    for (const member *m = members; m < members + count; m++) {
      double *origin = m->origin + m->e.starts[r];
      const double *x = adf_lane(m->x, k), sign = m->sign;
      const int64_t *addresses = m->e.addresses + k;
#pragma GCC unroll 8
      for (int lane = 0; lane < LANES; lane++)
        origin[addresses[lane]] = join(effect, origin[addresses[lane]], sign * x[lane]);
    }
  return k;
}

/* Sorts contiguous stores from the highest start down. Each can then take a whole run at once,
 * since an element meets them in that order anyway, unless two within a vector's length of each
 * other are to run the other way round. In that case it returns false. */
static bool sort_for_run(const member *members, int count, int r, uint8_t *order) {
  int64_t starts[MOST_SORTED];
  for (int k = 0; k < count; k++) {
    int64_t start = members[k].e.offset + members[k].e.starts[r];
    int place = k;
    for (; place > 0 && starts[place - 1] < start; place--)
      starts[place] = starts[place - 1], order[place] = order[place - 1];
    if (place < k && start - starts[place + 1] < LANES) return false;
    starts[place] = start, order[place] = (uint8_t)k;
  }
  return true;
}

/* The stores that have accumulators, which go last. */
AD_DETAIL_INLINE void accumulate_run(const adf_step *first, const adf_interpreter *state,
                                     int effect, int r) {
  for (const adf_step *step = first; step < first + first->length; step++) {
    if (step->accumulator == ADF_NONE) continue;
    const member m = member_of(step, state);
    vector sum = adf_accumulate(effect, vector_at(adf_accumulator(step, state)), m.x, m.sign,
                                state->places[r], state->places[r + 1]);
    double *element = m.origin + m.e.starts[r];
    if (state->ends_row[r]) *element = join(effect, *element, join_lanes(effect, sum));
    put_vector(adf_accumulator(step, state), state->ends_row[r] ? identity(effect) : sum);
  }
}

AD_DETAIL_INLINE void store_in_turns(const adf_step *first, adf_interpreter *state, int effect) {
  const adf_step *step = first, *last = first + first->length;
  member members[MOST_SORTED];
  uint8_t order[MOST_SORTED];
  int listed = 0;
  bool are_contiguous = true, are_scatters = true;
  for (; step < last && listed < MOST_SORTED; step++) {
    if (step->accumulator != ADF_NONE) continue;
    const member m = members[listed++] = member_of(step, state);
    are_contiguous &= adf_is_contiguous(&m.e);
    are_scatters &= m.e.addresses && m.e.stride == 0;
    if (adf_is_contiguous(&m.e) && m.origin - m.e.offset == adf_access_in(step, state)->buffer)
      adf_prefetch_runs(step, state, m.origin, &m.e);
  }

  for (int r = 0; r < state->runs; r++) {
    const int begin = state->places[r], end = state->places[r + 1];
    bool is_sorted = are_contiguous && step == last && end - begin > LANES &&
                     sort_for_run(members, listed, r, order);
    for (int n = 0; n < listed && is_sorted; n++) {
      const member *m = &members[order[n]];
      store_run(effect, m->origin + m->e.starts[r], m->x, m->sign, begin, end);
    }
    int k = are_scatters && step == last ? scatter_in_turns(effect, members, listed, r, begin, end)
                                         : begin;
    for (; k < end && !is_sorted; k += LANES) {
      const int count = (int)adf_lesser(LANES, end - k);
      for (int n = 0; n < listed; n++) store_vector(effect, &members[n], r, begin, k, count);
      for (const adf_step *further = step; further < last; further++) {
        const member m = member_of(further, state);
        if (further->accumulator == ADF_NONE) store_vector(effect, &m, r, begin, k, count);
      }
    }
    if (listed < first->length) accumulate_run(first, state, effect, r);
  }
}

static void add_in_turns(const adf_step *first, adf_interpreter *state) {
  store_in_turns(first, state, ADD);
}

static void raise_in_turns(const adf_step *first, adf_interpreter *state) {
  store_in_turns(first, state, RAISE);
}

adf_step_function adf_resolve_store(const adf_step *step) {
  adf_code code = step->instruction->code;
  if (code == ADF_ASSIGN) return step->inputs[ADF_MASK] == ADF_NONE ? assign : assign_masked;
  if (step->length > 1) return code == ADF_ADD ? add_in_turns : raise_in_turns;
  if (step->accumulator != ADF_NONE) return code == ADF_ADD ? add_to_rows : raise_rows;
  return code == ADF_RAISE ? raise_to : step->subtracts ? subtract : add;
}
