/* A loop over a block for each intrinsic, and for each pair of the commonest. */
#include "executors/simd/isa/isa.h"

#define FIRST_1(x, y, w) x
#define FIRST_2(x, y, w) x, y
#define FIRST_3(x, y, w) x, y, w

#define DEFINE(name, operands, ...)                                                      \
  static void run_##name(const adf_step *step, adf_frame *frame) {                       \
    adf_operand x = adf_input(step, frame, 0), y = adf_input(step, frame, operands > 1), \
                w = adf_input(step, frame, operands - 1);                                \
    double *z = adf_output(step, frame, 0);                                              \
    for (const double *end = z + frame->count; z < end; z += ADF_GROUP) {                \
      _Pragma("omp simd") for (int k = 0; k < ADF_GROUP; k++) {                          \
        z[k] = ad_detail_value_##name(FIRST_##operands(x.at[k], y.at[k], w.at[k]));      \
      }                                                                                  \
      x.at += x.advance, y.at += y.advance, w.at += w.advance;                           \
    }                                                                                    \
  }
#define DEFINE_1(name, ...) DEFINE(name, 1, 0)
#define DEFINE_2(name, ...) DEFINE(name, 2, 0)
#define DEFINE_3(name, ...) DEFINE(name, 3, 0)
AD_DETAIL_INTRINSICS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_2, DEFINE, DEFINE)

AD_DETAIL_INLINE adf_vector combine(adf_pairable operation, adf_vector x, adf_vector y) {
  if (operation == ADF_STRONG) return (adf_vector)((adf_lanes)(x * y) & (x != 0) & (y != 0));
  return operation == ADF_PLUS    ? x + y
         : operation == ADF_MINUS ? x - y
         : operation == ADF_TIMES ? x * y
                                  : y - x;
}

AD_DETAIL_INLINE void run_pair(const adf_step *step, adf_frame *frame, adf_pairable inner,
                               adf_pairable outer) {
  adf_operand x = adf_input(step, frame, 0), y = adf_input(step, frame, 1),
              w = adf_input(step, frame, 2);
  double *z = adf_output(step, frame, 0);
  for (const double *end = z + frame->count; z < end; z += ADF_GROUP) {
    for (int k = 0; k < ADF_GROUP; k += ADF_VECTOR)
      adf_put_vector(
          z + k, combine(outer, combine(inner, adf_vector_at(x.at + k), adf_vector_at(y.at + k)),
                         adf_vector_at(w.at + k)));
    x.at += x.advance, y.at += y.advance, w.at += w.advance;
  }
}

#define OUTERS(X, inner) \
  X(inner, PLUS) X(inner, MINUS) X(inner, TIMES) X(inner, STRONG) X(inner, FROM)
#define PAIRS(X) OUTERS(X, PLUS) OUTERS(X, MINUS) OUTERS(X, TIMES) OUTERS(X, STRONG)
#define DEFINE_PAIR(inner, outer)                                             \
  static void run_##inner##_##outer(const adf_step *step, adf_frame *frame) { \
    run_pair(step, frame, ADF_##inner, ADF_##outer);                          \
  }
PAIRS(DEFINE_PAIR)

/* Masking the product is cheaper than the select that a compiler makes of the definition. */
static void run_masked_product(const adf_step *step, adf_frame *frame) {
  adf_operand x = adf_input(step, frame, 0), y = adf_input(step, frame, 1);
  double *z = adf_output(step, frame, 0);
  for (const double *end = z + frame->count; z < end; z += ADF_GROUP) {
    for (int k = 0; k < ADF_GROUP; k += ADF_VECTOR)
      adf_put_vector(z + k, combine(ADF_STRONG, adf_vector_at(x.at + k), adf_vector_at(y.at + k)));
    x.at += x.advance, y.at += y.advance;
  }
}

static void run_sine_cosine(const adf_step *step, adf_frame *frame) {
  for (int k = 0; k < 2; k++) {
    adf_step one = {.inputs = step->inputs, .outputs = step->outputs + k};
    if (step->outputs[k] != ADF_NONE) (k ? run_cos : run_sin)(&one, frame);
  }
}

#define ROW(name, ...) run_##name,
#define PAIR_ROW(inner, outer) [ADF_##inner][ADF_##outer] = run_##inner##_##outer,

adf_step_function adf_resolve_arithmetic(const adf_step *step) {
  static const adf_step_function singles[] = {AD_DETAIL_INTRINSICS(ROW, ROW, ROW, ROW, ROW, ROW)};
  static const adf_step_function pairs[ADF_PAIRABLES][ADF_PAIRABLES] = {PAIRS(PAIR_ROW)};
  if (step->kind == ADF_STEP_PAIR) return pairs[step->inner][step->outer];
  if (step->instruction->detail == AD_DETAIL_OP_strong) return run_masked_product;
  return step->kind == ADF_STEP_SINE_COSINE ? run_sine_cosine : singles[step->instruction->detail];
}
