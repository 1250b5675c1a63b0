/* Adds a block to a sum, a max or a digest. */
#include "executors/cpu/isa/isa.h"

/* So many running results hide an instruction's latency. */
enum { VECTORS = 4, STRIDE = VECTORS * LANES };

static void add_to_sum(const adf_step *step, adf_interpreter *state) {
  const adf_operand x = adf_input(step, state, ADF_VALUE);
  vector sum = vector_at(adf_accumulator(step, state));
  for (int r = 0, runs = state->runs; r < runs; r++)
    sum = adf_accumulate(ADD, sum, x, 1, state->places[r], state->places[r + 1]);
  put_vector(adf_accumulator(step, state), sum);
}

/* The largest number in the block's whole strides, and in `*has_nan` whether it missed a NaN. */
AD_DETAIL_INLINE double largest(adf_operand x, const adf_operand *live, int count, bool *has_nan) {
  vector lowest = splat(-HUGE_VAL), tops[VECTORS];
  mask nans = {0};
  for (int v = 0; v < VECTORS; v++) tops[v] = lowest;
  for (int k = 0; k + STRIDE <= count; k += STRIDE)
    for (int v = 0; v < VECTORS; v++) {
      vector values = vector_at(adf_lane(x, k) + v * LANES);
      if (live)
        values = pick((mask)(vector_at(adf_lane(*live, k) + v * LANES) != 0), values, lowest);
      tops[v] = adf_larger(values, tops[v]);
      nans |= is_nan(values);
    }
  *has_nan = any(nans);
  for (int v = 1; v < VECTORS; v++) tops[0] = adf_larger(tops[v], tops[0]);
  double top = -HUGE_VAL;
  for (int lane = 0; lane < LANES; lane++) top = tops[0][lane] > top ? tops[0][lane] : top;
  return top;
}

static int64_t position_of(const adf_interpreter *state, int run, int point) {
  const adf_plan *plan = state->pass->plan;
  int column = state->pass->column_axis;
  int64_t position = (state->columns[run] + point - state->places[run]) * plan->weights[column];
  for (int axis = 0; axis < plan->box.rank; axis++)
    if (axis != column) position += state->counters[axis][state->rows[run]] * plan->weights[axis];
  return position;
}

/* True if every point of the block comes after a position. */
static bool comes_after(const adf_interpreter *state, int64_t position) {
  for (int run = 0; run < state->runs; run++)
    if (position_of(state, run, state->places[run]) <= position) return false;
  return true;
}

/* Offers every point from `first` on that is not below the bar. */
static void search(const adf_step *step, const adf_interpreter *state, int first, double bar) {
  adf_operand x = adf_input(step, state, ADF_VALUE);
  const adf_operand *live =
      step->inputs[ADF_MASK] == ADF_NONE ? NULL : &state->values[step->inputs[ADF_MASK]];
  adf_total *top = &state->totals[step->instruction->detail];
  for (int start = first, run = 0; start < state->count; start += LANES) {
    if (!any(~(mask)(vector_at(adf_lane(x, start)) < bar))) continue;
    for (int k = start; k < start + LANES && k < state->count; k++) {
      if (*adf_lane(x, k) < bar || (live && *adf_lane(*live, k) == 0)) continue;
      while (state->places[run + 1] <= k) run++;
      *top = adf_join_totals(ADF_TOTAL_MAX, *top,
                             (adf_total){*adf_lane(x, k), position_of(state, run, k), 1});
    }
  }
}

static int64_t count_ties(const adf_step *step, const adf_interpreter *state, int count,
                          double top) {
  adf_operand x = adf_input(step, state, ADF_VALUE);
  int32_t live = step->inputs[ADF_MASK];
  mask ties = {0};
  for (int k = 0; k < count; k += LANES) {
    mask tied = vector_at(adf_lane(x, k)) == top;
    if (live != ADF_NONE) tied &= vector_at(adf_lane(state->values[live], k)) != 0;
    ties -= tied;
  }
  int64_t total = 0;
  for (int lane = 0; lane < LANES; lane++) total += ties[lane];
  return total;
}

/* Few blocks hold a new winner, and only those are searched. */
static void add_to_max(const adf_step *step, adf_interpreter *state) {
  adf_operand x = adf_input(step, state, ADF_VALUE);
  int count = state->count, live = step->inputs[ADF_MASK];
  adf_total *best = &state->totals[step->instruction->detail];
  bool has_nan;
  double top = live == ADF_NONE ? largest(x, NULL, count, &has_nan)
                                : largest(x, &state->values[live], count, &has_nan);
  int searched_from = count - count % STRIDE;
  if (!has_nan && top == best->value && best->count > 0 && comes_after(state, best->position))
    best->count += count_ties(step, state, searched_from, top);
  else if (has_nan || top >= best->value)
    searched_from = 0;
  if (searched_from < count) search(step, state, searched_from, searched_from ? best->value : top);
}

static void add_to_digest(const adf_step *step, adf_interpreter *state) {
  const adf_operand x = adf_input(step, state, ADF_VALUE);
  const int32_t live = step->inputs[ADF_MASK];
  const int64_t weight = state->pass->plan->weights[state->pass->column_axis];
  words sum = {0};
  for (int run = 0; run < state->runs; run++) {
    words keys = keys_from(position_of(state, run, state->places[run]), weight);
    int k = state->places[run], end = state->places[run + 1];
    for (; live == ADF_NONE && k + LANES <= end; k += LANES, keys += key_step(LANES * weight))
      sum += hashes(vector_at(adf_lane(x, k)), keys, first_lanes(LANES));
    for (; k < end; k += LANES, keys += key_step(LANES * weight)) {
      int count = end - k < LANES ? end - k : LANES;
      mask counts = first_lanes(count);
      if (live != ADF_NONE) counts &= load_first(adf_lane(state->values[live], k), count) != 0;
      sum += hashes(load_first(adf_lane(x, k), count), keys, counts);
    }
  }
  adf_total *total = &state->totals[step->instruction->detail];
  *total = adf_join_totals(ADF_TOTAL_DIGEST, *total, (adf_total){0, sum_of_words(sum), 0});
}

adf_step_function adf_resolve_total(const adf_step *step) {
  if (step->instruction->code == ADF_TOTAL_DIGEST) return add_to_digest;
  return step->instruction->code == ADF_TOTAL_SUM ? add_to_sum : add_to_max;
}
