/* Adds a block to a sum or a max. */
#include "executors/simd/isa/isa.h"

enum { VECTORS = ADF_GROUP / ADF_VECTOR };

/* Each lane of a group has its own sum, so the order of addition is that of the points alone. */
static void add_to_sum(const adf_step *step, adf_frame *frame) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  double *sums = frame->sums[step->instruction->detail];
  adf_vector even[VECTORS], odd[VECTORS];
  int k = 0, count = frame->count;
  for (int v = 0; v < VECTORS; v++) even[v] = odd[v] = adf_splat(-0.0);
  for (; k + 2 * ADF_GROUP <= count; k += 2 * ADF_GROUP, x.at += 2 * x.advance)
    for (int v = 0; v < VECTORS; v++) {
      even[v] += adf_vector_at(x.at + v * ADF_VECTOR);
      odd[v] += adf_vector_at(x.at + x.advance + v * ADF_VECTOR);
    }
  for (int v = 0; v < VECTORS; v++)
    adf_put_vector(sums + v * ADF_VECTOR,
                   adf_vector_at(sums + v * ADF_VECTOR) + (even[v] + odd[v]));
  for (int rest = 0; rest < count - k; rest++) sums[rest % ADF_GROUP] += *adf_lane(x, rest);
}

/* Not below: so a NaN on either side counts. */
static inline adf_lanes reaches(adf_vector x, adf_vector top) { return ~(x < top); }

static bool can_win(adf_operand x, const adf_operand *mask, int count, double top) {
  adf_vector bar = adf_splat(top);
  adf_lanes any = {0};
  for (int k = 0; k < count; k += ADF_VECTOR) {
    adf_lanes high = reaches(adf_vector_at(adf_lane(x, k)), bar);
    if (mask) high &= adf_vector_at(adf_lane(*mask, k)) != 0;
    any |= high;
  }
  return adf_any(any);
}

static void search(const adf_frame *frame, adf_operand x, const adf_operand *mask, adf_total *top) {
  const adf_program *program = frame->steps->program;
  int64_t first = 0, along_row = frame->rows > 1 ? program->weights[frame->steps->row_axis] : 0;
  for (int axis = 0; axis < program->box.rank; axis++)
    first += frame->point[axis] * program->weights[axis];
  adf_total best = *top;
  for (int row = 0, k = 0; row < frame->rows; row++)
    for (int column = 0; column < frame->width; column++, k++) {
      double value = *adf_lane(x, k);
      if (value < best.value || (mask && *adf_lane(*mask, k) == 0)) continue;
      adf_total point = {value, first + row * along_row + column * program->weights[frame->axis],
                         1};
      best = value > best.value ? point : adf_join_totals(ADF_TOTAL_MAX, best, point);
    }
  *top = best;
}

/* Few blocks hold a new winner, and only those are searched. */
static void add_to_max(const adf_step *step, adf_frame *frame) {
  adf_operand x = adf_input(step, frame, ADF_VALUE);
  adf_total *top = &frame->tops[step->instruction->detail];
  if (step->inputs[ADF_MASK] == ADF_NONE) {
    if (can_win(x, NULL, frame->count, top->value)) search(frame, x, NULL, top);
    return;
  }
  adf_operand mask = adf_input(step, frame, ADF_MASK);
  if (can_win(x, &mask, frame->count, top->value)) search(frame, x, &mask, top);
}

adf_step_function adf_resolve_total(const adf_step *step) {
  return step->instruction->code == ADF_TOTAL_SUM ? add_to_sum : add_to_max;
}
