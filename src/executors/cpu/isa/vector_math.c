/* SLEEF's 1-ULP functions over a block. Several overflow before libm's do, so any result that is
 * not finite is computed again by the intrinsic itself. */
#include "executors/cpu/isa/isa.h"

#ifndef ADF_SLEEF_PREFIX

const adf_any_function adf_vector_functions[AD_DETAIL_OPERATIONS] = {NULL};

adf_step_function adf_resolve_vector_math(const adf_step *step) {
  (void)step;
  return NULL;
}

#else

#include <sleef.h>

#include "math/operations.h"

/* The build has found which of SLEEF's names serve this instruction set. */
#define JOINED(prefix, name, suffix) prefix##name##suffix
#define NAMED(prefix, name, suffix) JOINED(prefix, name, suffix)
#define SLEEF(name) NAMED(ADF_SLEEF_PREFIX, name, ADF_SLEEF_SUFFIX)

static void patch(const adf_step *step, const adf_interpreter *state) {
  adf_operand x = adf_input(step, state, 0), y = adf_input(step, state, step->input_count - 1);
  double *z = adf_output(step, state, 0);
  const adf_operation *operation = adf_operation_at(step->instruction->detail);
  for (int k = 0; k < state->count; k++)
    if (!isfinite(z[k])) z[k] = operation->value(*adf_lane(x, k), *adf_lane(y, k), 0);
}

#define DEFINE(name, ...)                                                                         \
  static void run_##name(const adf_step *step, adf_interpreter *state) {                          \
    adf_operand x = adf_input(step, state, 0), y = adf_input(step, state, step->input_count - 1); \
    double *z = adf_output(step, state, 0);                                                       \
    (void)y;                                                                                      \
    for (int k = 0, count = state->count; k < count; k += LANES)                                  \
      put_vector(z + k, SLEEF(name)(__VA_ARGS__));                                                \
    if (!all_finite(z, state->count)) patch(step, state);                                         \
  }
#define DEFINE_UNARY(name) DEFINE(name, vector_at(adf_lane(x, k)))
#define DEFINE_BINARY(name) DEFINE(name, vector_at(adf_lane(x, k)), vector_at(adf_lane(y, k)))

static bool all_finite(const double *z, int count) {
  mask bad = {0};
  for (int k = 0; k < count; k += LANES) bad |= is_nan(vector_at(z + k) * 0);
  return !any(bad);
}

/* These are ours, made of SLEEF's and named like them. Their edges come out as NaN, and are
 * patched. */
static vector decay(vector x) { return SLEEF(exp)(-adf_larger(x, -x)); }
static vector SLEEF(logistic)(vector x) {
  const vector small = decay(x), is_right = (vector)((x >= 0) & (mask)splat(1));
  return adf_larger(is_right, small) / (1 + small);
}
static vector SLEEF(logaddexp)(vector x, vector y) {
  return adf_larger(x, y) + SLEEF(log1p)(decay(x - y));
}
static vector SLEEF(softplus)(vector x) { return SLEEF(logaddexp)(x, splat(0)); }
static vector SLEEF(xlogy)(vector x, vector y) { return x * SLEEF(log)(y); }

// clang-format off
#define FUNCTIONS(UNARY, BINARY)                                                            \
  UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)      \
  UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh)        \
  UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(cbrt) UNARY(erf) BINARY(pow) BINARY(atan2) \
  UNARY(exp10) UNARY(logistic) UNARY(softplus) BINARY(logaddexp) BINARY(xlogy)
// clang-format on
FUNCTIONS(DEFINE_UNARY, DEFINE_BINARY)

static void run_sine_cosine(const adf_step *step, adf_interpreter *state) {
  double unused[ADF_BLOCK];
  adf_operand x = adf_input(step, state, 0);
  double *sines = step->outputs[0] == ADF_NONE ? unused : adf_output(step, state, 0);
  double *cosines = step->outputs[1] == ADF_NONE ? unused : adf_output(step, state, 1);
  for (int k = 0, count = state->count; k < count; k += LANES) {
    __extension__ __auto_type both = SLEEF(sincos)(vector_at(adf_lane(x, k)));
    put_vector(sines + k, both.x);
    put_vector(cosines + k, both.y);
  }
}

#define SLEEF_ROW(name) [AD_DETAIL_OP_##name] = (adf_any_function)SLEEF(name),

const adf_any_function adf_vector_functions[AD_DETAIL_OPERATIONS] = {
    [AD_DETAIL_OP_sin] = (adf_any_function)SLEEF(sincos),
    [AD_DETAIL_OP_cos] = (adf_any_function)SLEEF(sincos),
    FUNCTIONS(SLEEF_ROW, SLEEF_ROW)};

#define ROW(name) [AD_DETAIL_OP_##name] = run_##name,

adf_step_function adf_resolve_vector_math(const adf_step *step) {
  static const adf_step_function functions[AD_DETAIL_OPERATIONS] = {FUNCTIONS(ROW, ROW)};
  if (step->kind == ADF_STEP_SINE_COSINE) return run_sine_cosine;
  return step->kind == ADF_STEP_INSTRUCTION ? functions[step->instruction->detail] : NULL;
}

#endif
