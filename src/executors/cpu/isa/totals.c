/* Adds a block to a sum or a max. */
#include "executors/cpu/isa/isa.h"

/* So many running results hide an instruction's latency. */
enum { VECTORS = 4, STRIDE = VECTORS * ADF_VECTOR };

static double *sums_of(const adf_frame *frame, int total) {
  return frame->sums + total * ADF_GROUP;
}

void adf_clear_sums(adf_frame *frame) {
  for (int total = 0; total < frame->steps->pass.plan->total_count; total++) {
    for (int lane = 0; lane < STRIDE; lane++) sums_of(frame, total)[lane] = -0.0;
  }
}

void adf_report_sums(const adf_frame *frame) {
  for (int32_t k = frame->steps->first_for_block; k < frame->steps->step_count; k++) {
    const adf_instruction *i = frame->steps->steps[k].instruction;
    if (i->code != ADF_TOTAL_SUM) continue;
    double sum = -0.0;
    for (int lane = 0; lane < STRIDE; lane++) sum += sums_of(frame, i->detail)[lane];
    frame->totals[i->detail].value += sum;
  }
}

/* Each lane has its own sum, so the order of addition is that of the points alone. */
static void add_to_sum(const adf_step *step, adf_frame *frame) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  double *sums = sums_of(frame, step->instruction->detail);
  adf_vector block[VECTORS];
  int k = 0, count = frame->count;
  for (int v = 0; v < VECTORS; v++) block[v] = adf_splat(-0.0);
  for (; k + STRIDE <= count; k += STRIDE)
    for (int v = 0; v < VECTORS; v++) block[v] += adf_vector_at(adf_lane(x, k) + v * ADF_VECTOR);
  for (int v = 0; v < VECTORS; v++)
    adf_put_vector(sums + v * ADF_VECTOR, adf_vector_at(sums + v * ADF_VECTOR) + block[v]);
  for (int lane = 0; lane < count - k; lane++) sums[lane] += adf_lane(x, k)[lane];
}

/* The largest number in the block's whole strides, and in `*has_nan` whether it missed a NaN. */
AD_DETAIL_INLINE double largest(adf_operand x, const adf_operand *mask, int count, bool *has_nan) {
  adf_vector lowest = adf_splat(-HUGE_VAL), tops[VECTORS];
  adf_lanes nans = {0};
  for (int v = 0; v < VECTORS; v++) tops[v] = lowest;
  for (int k = 0; k + STRIDE <= count; k += STRIDE)
    for (int v = 0; v < VECTORS; v++) {
      adf_vector values = adf_vector_at(adf_lane(x, k) + v * ADF_VECTOR);
      if (mask) {
        adf_lanes live = adf_vector_at(adf_lane(*mask, k) + v * ADF_VECTOR) != 0;
        values = (adf_vector)(((adf_lanes)values & live) | ((adf_lanes)lowest & ~live));
      }
      tops[v] = adf_larger(values, tops[v]);
      nans |= adf_is_nan(values);
    }
  *has_nan = adf_any(nans);
  for (int v = 1; v < VECTORS; v++) tops[0] = adf_larger(tops[v], tops[0]);
  double top = -HUGE_VAL;
  for (int lane = 0; lane < ADF_VECTOR; lane++) top = tops[0][lane] > top ? tops[0][lane] : top;
  return top;
}

static int64_t position_at(const adf_frame *frame, int row, int column) {
  const adf_plan *plan = frame->steps->pass.plan;
  int64_t position = column * plan->weights[frame->axis];
  if (row > 0) position += row * plan->weights[frame->steps->row_axis];
  for (int axis = 0; axis < plan->box.rank; axis++)
    position += frame->point[axis] * plan->weights[axis];
  return position;
}

static int64_t position_of(const adf_frame *frame, int point) {
  if (!frame->is_in_pieces) return position_at(frame, 0, point);
  int piece = point / frame->width;
  return position_at(frame, frame->rows[piece], frame->columns[piece] + point % frame->width);
}

/* No point of the block comes before this. */
static int64_t lowest_position(const adf_frame *frame) {
  return position_at(frame, frame->is_in_pieces ? frame->rows[0] : 0, 0);
}

/* Offers every point from `first` on that is not below the bar. */
static void search(const adf_step *step, const adf_frame *frame, int first, double bar) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  const adf_operand *mask =
      step->inputs[ADF_MASK] == ADF_NONE ? NULL : &frame->values[step->inputs[ADF_MASK]];
  adf_total *top = &frame->totals[step->instruction->detail];
  for (int start = first; start < frame->count; start += ADF_VECTOR) {
    if (!adf_any(~(adf_vector_at(adf_lane(x, start)) < bar))) continue;
    for (int k = start; k < start + ADF_VECTOR && k < frame->count; k++)
      if (!(*adf_lane(x, k) < bar) && (!mask || *adf_lane(*mask, k) != 0))
        *top = adf_join_totals(ADF_TOTAL_MAX, *top,
                               (adf_total){*adf_lane(x, k), position_of(frame, k), 1});
  }
}

static int64_t count_ties(const adf_step *step, const adf_frame *frame, int count, double top) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int32_t mask = step->inputs[ADF_MASK];
  adf_lanes ties = {0};
  for (int k = 0; k < count; k += ADF_VECTOR) {
    adf_lanes tied = adf_vector_at(adf_lane(x, k)) == top;
    if (mask != ADF_NONE) tied &= adf_vector_at(adf_lane(frame->values[mask], k)) != 0;
    ties -= tied;
  }
  int64_t total = 0;
  for (int lane = 0; lane < ADF_VECTOR; lane++) total += ties[lane];
  return total;
}

/* Few blocks hold a new winner, and only those are searched. */
static void add_to_max(const adf_step *step, adf_frame *frame) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  int count = frame->count, mask = step->inputs[ADF_MASK];
  adf_total *best = &frame->totals[step->instruction->detail];
  bool has_nan;
  double top = mask == ADF_NONE ? largest(x, NULL, count, &has_nan)
                                : largest(x, &frame->values[mask], count, &has_nan);
  int searched_from = count - count % STRIDE;
  if (!has_nan && top == best->value && best->count > 0 && lowest_position(frame) > best->position)
    best->count += count_ties(step, frame, searched_from, top);
  else if (has_nan || top >= best->value)
    searched_from = 0;
  if (searched_from < count) search(step, frame, searched_from, searched_from ? best->value : top);
}

adf_step_function adf_resolve_total(const adf_step *step) {
  return step->instruction->code == ADF_TOTAL_SUM ? add_to_sum : add_to_max;
}
