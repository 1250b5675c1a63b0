/* A loop over a block for each intrinsic, which serves those that chains and SLEEF do not have. */
#include "executors/cpu/isa/isa.h"
#include "math/operations.h"

#define OR_IS(name, operands) || operation == AD_DETAIL_OP_##name
AD_DETAIL_INLINE bool is_chained(int operation) {
  return false OR_IS(strong, 2) ADF_CHAINED(OR_IS);
}

#define DEFINE(name, operands, ...)                                                    \
  static void run_##name(const adf_step *step, adf_interpreter *state) {               \
    if (is_chained(AD_DETAIL_OP_##name)) return;                                       \
    double *z = adf_output(step, state, 0);                                            \
    for (int first = 0; first < state->count; first += LANES) {                        \
      const double *x = adf_lane(adf_input(step, state, 0), first),                    \
                   *y = adf_lane(adf_input(step, state, operands > 1), first),         \
                   *w = adf_lane(adf_input(step, state, operands - 1), first);         \
      (void)y, (void)w;                                                                \
      _Pragma("omp simd") for (int k = 0; k < LANES; k++) {                            \
        z[first + k] = ad_detail_value_##name(ADF_FIRST_##operands(x[k], y[k], w[k])); \
      }                                                                                \
    }                                                                                  \
  }
#define DEFINE_1(name, ...) DEFINE(name, 1, 0)
#define DEFINE_2(name, ...) DEFINE(name, 2, 0)
#define DEFINE_3(name, ...) DEFINE(name, 3, 0)
AD_DETAIL_INTRINSICS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_2, DEFINE, DEFINE)

static void run_sine_cosine(const adf_step *step, adf_interpreter *state) {
  for (int k = 0; k < 2; k++) {
    adf_step one = {.inputs = {step->inputs[0]}, .outputs = {step->outputs[k]}};
    if (step->outputs[k] != ADF_NONE) (k ? run_cos : run_sin)(&one, state);
  }
}

#define ROW(name, ...) run_##name,

adf_step_function adf_resolve_arithmetic(const adf_step *step) {
  static const adf_step_function singles[] = {AD_DETAIL_INTRINSICS(ROW, ROW, ROW, ROW, ROW, ROW)};
  return step->kind == ADF_STEP_SINE_COSINE ? run_sine_cosine : singles[step->instruction->detail];
}
