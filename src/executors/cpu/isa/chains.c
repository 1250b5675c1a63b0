/* Runs a chain of arithmetic, one group at a time. */
#include "executors/cpu/isa/isa.h"

/* So many groups keep their guards after a speculation has failed, since NaNs cluster. */
enum { GUARDED_GROUPS = 2 };

/* A loop over one vector's lanes is what compilers vectorise reliably. */
#define FIRST_1(x, y, w) x
#define FIRST_2(x, y, w) x, y
#define FIRST_3(x, y, w) x, y, w
#define DEFINE(name, operands)                                                         \
  AD_DETAIL_INLINE vector all_##name(FIRST_##operands(vector x, vector y, vector w)) { \
    vector z = {0};                                                                    \
    _Pragma("omp simd") for (int k = 0; k < LANES; k++) z[k] =                         \
        ad_detail_value_##name(FIRST_##operands(x[k], y[k], w[k]));                    \
    return z;                                                                          \
  }
ADF_CHAINED(DEFINE)

#define EACH(statement) \
  _Pragma("GCC unroll 8") for (int v = 0; v < ADF_GROUP_VECTORS; v++) { statement; }
#define GROUP_OF(value) ((vector *)adf_lane(values[value], first))

/* Puts a formula in x, y and w into each vector of the group in hand. */
#define RUN(first_y, next_y, next_w, formula)                                 \
  {                                                                           \
    first_y;                                                                  \
    EACH(const vector x = results[v]; next_y; next_w; results[v] = (formula)) \
  }
#define RUN_1(formula) RUN(, , , formula)
#define RUN_2(formula) \
  RUN(const vector *ys = GROUP_OF(step->inputs[1]), const vector y = ys[v], , formula)
#define RUN_3(formula)                                                                            \
  RUN(const vector *ys = GROUP_OF(step->inputs[1]); const vector *ws = GROUP_OF(step->inputs[2]), \
                                                    const vector y = ys[v],                       \
                                                    const vector w = ws[v], formula)
#define RUN_WITH_NUMBER(formula) \
  RUN(const vector y = splat(*values[step->inputs[1]].at), , , formula)

#define INTRINSIC_CASE(name, operands) \
  case AD_DETAIL_OP_##name:            \
    RUN_##operands(all_##name(FIRST_##operands(x, y, w))) break;
#define FORMULA_CASE(name, operands, formula) \
  case ADF_LINK_##name:                       \
    RUN_##operands(formula) break;
#define NUMBER_CASE(name, operands, formula) \
  case ADF_LINK_##name:                      \
    RUN_WITH_NUMBER(formula) break;

/* Returns false as soon as a speculation fails. The commonest operations are tested for first. */
AD_DETAIL_INLINE bool run_group(const adf_step *step, const adf_operand *values, ptrdiff_t first,
                                bool is_guarded) {
  vector results[ADF_GROUP_VECTORS] = {{0}};
  for (const adf_step *end = step + step->length; step < end; step++) {
    if (step->inputs[0] != ADF_NONE) {
      const vector *xs = GROUP_OF(step->inputs[0]);
      EACH(results[v] = xs[v])
    }
    int operation = step->operations[is_guarded];
    if (operation == AD_DETAIL_OP_mul) {
      RUN_2(x * y)
    } else if (operation == ADF_LINK_MUL_NUMBER) {
      RUN_WITH_NUMBER(x * y)
    } else {
      switch (operation) {
        ADF_CHAINED(INTRINSIC_CASE)
        ADF_FORMULAS(FORMULA_CASE)
        ADF_FORMULAS_OF_A_NUMBER(NUMBER_CASE)
        default:
          __builtin_unreachable();
      }
    }
    if (step->outputs[0] == ADF_NONE) continue;
    vector *z = GROUP_OF(step->outputs[0]);
    EACH(z[v] = results[v])
    if (!step->tests_for_nan || is_guarded) continue;
    const vector *x = results;
    if (any(is_nan(((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7])))))
      return false;
  }
  return true;
}

/* Compiled code has no guards, so a group that needs them is interpreted. */
void adf_run_chain(const adf_step *step, adf_interpreter *state) {
  for (ptrdiff_t first = 0, count = state->count; first < count; first += ADF_GROUP) {
    bool is_guarded = state->guarded_groups > 0;
    state->guarded_groups -= is_guarded;
    if (step->compiled && !is_guarded) {
      first = step->compiled(state->values, first, count);
      if (first >= count) break;
      first -= first % ADF_GROUP;
      is_guarded = true;
    }
    for (int k = 0; k < state->prefetch_count; k++)
      adf_prefetch(state->prefetches[k] + first, ADF_GROUP * sizeof(double));
    for (; !run_group(step, state->values, first, is_guarded); is_guarded = true)
      state->guarded_groups = GUARDED_GROUPS;
  }
  state->prefetch_count = 0;
}
