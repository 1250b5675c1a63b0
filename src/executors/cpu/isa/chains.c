/* Runs a chain of arithmetic, one group at a time. */
#include "executors/cpu/isa/isa.h"

/* After a hope has failed, since such failures cluster. */
enum { CAREFUL_GROUPS = 2 };

/* A loop over one vector's lanes is what compilers vectorise reliably. */
#define FIRST_1(x, y, w) x
#define FIRST_2(x, y, w) x, y
#define FIRST_3(x, y, w) x, y, w
#define DEFINE(name, operands)                                      \
  AD_DETAIL_INLINE adf_vector all_##name(                           \
      FIRST_##operands(adf_vector x, adf_vector y, adf_vector w)) { \
    adf_vector z = {0};                                             \
    _Pragma("omp simd") for (int k = 0; k < ADF_VECTOR; k++) z[k] = \
        ad_detail_value_##name(FIRST_##operands(x[k], y[k], w[k])); \
    return z;                                                       \
  }
ADF_CHAINED(DEFINE)

#define EACH(statement) \
  _Pragma("GCC unroll 8") for (int v = 0; v < ADF_GROUP_VECTORS; v++) { statement; }
#define GROUP_OF(value) ((adf_vector *)adf_lane(values[value], first))

#define TAKE_1
#define TAKE_2 y = GROUP_OF(step->inputs[1]);
#define TAKE_3 TAKE_2 w = GROUP_OF(step->inputs[2]);
#define RUN(operands, result) TAKE_##operands EACH(x[v] = result)
#define RUN_WITH_NUMBER(result)                    \
  number = adf_splat(*values[step->inputs[1]].at); \
  EACH(x[v] = result)
#define CASE(name, operands)                                      \
  case AD_DETAIL_OP_##name:                                       \
    RUN(operands, all_##name(FIRST_##operands(x[v], y[v], w[v]))) \
    break;

/* Returns false as soon as a hope fails. The commonest operations are tested for first. */
AD_DETAIL_INLINE bool run_group(const adf_step *step, const adf_operand *values, ptrdiff_t first,
                                bool is_careful) {
  adf_vector x[ADF_GROUP_VECTORS] = {{0}};
  for (const adf_step *end = step + step->length; step < end; step++) {
    const adf_vector *y, *w;
    adf_vector number;
    if (step->inputs[0] != ADF_NONE) {
      y = GROUP_OF(step->inputs[0]);
      EACH(x[v] = y[v])
    }
    int operation = step->operations[is_careful];
    if (operation == AD_DETAIL_OP_mul) {
      RUN(2, x[v] * y[v])
    } else if (operation == ADF_MUL_NUMBER) {
      RUN_WITH_NUMBER(x[v] * number)
    } else {
      switch (operation) {
        ADF_CHAINED(CASE)
        case ADF_SUB_FROM:
          RUN(2, y[v] - x[v])
          break;
        case ADF_DIV_INTO:
          RUN(2, y[v] / x[v])
          break;
        case ADF_CHOOSE_IF:
          RUN(3, all_choose(y[v], x[v], w[v]))
          break;
        case ADF_CHOOSE_UNLESS:
          RUN(3, all_choose(w[v], y[v], x[v]))
          break;
        case ADF_ADD_NUMBER:
          RUN_WITH_NUMBER(x[v] + number) break;
        case ADF_SUB_NUMBER:
          RUN_WITH_NUMBER(x[v] - number) break;
        case ADF_SUB_FROM_NUMBER:
          RUN_WITH_NUMBER(number - x[v]) break;
        case ADF_ADD_PRODUCT:
          RUN(3, x[v] + y[v] * w[v]) break;
        case ADF_SUB_PRODUCT:
          RUN(3, x[v] - y[v] * w[v]) break;
        case ADF_ADD_STRONG:
          RUN(3, x[v] + all_strong(y[v], w[v])) break;
        case ADF_SUB_STRONG:
          RUN(3, x[v] - all_strong(y[v], w[v])) break;
        default:
          __builtin_unreachable();
      }
    }
    if (step->outputs[0] == ADF_NONE) continue;
    adf_vector *z = GROUP_OF(step->outputs[0]);
    EACH(z[v] = x[v])
    if (!step->checks_hope || is_careful) continue;
    adf_vector all = ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
    if (adf_any(adf_is_nan(all))) return false;
  }
  return true;
}

/* A group with leftovers hopes for nothing, so that they can change no bit of a result. */
void adf_run_chain(const adf_step *step, adf_frame *frame) {
  for (ptrdiff_t first = 0, count = frame->count; first < count; first += ADF_GROUP) {
    for (int k = 0; k < frame->prefetch_count; k++)
      adf_prefetch(frame->prefetches[k] + first, ADF_GROUP * sizeof(double));
    bool is_careful = frame->doubt > 0 || first + ADF_GROUP > count;
    frame->doubt -= frame->doubt > 0;
    for (; !run_group(step, frame->values, first, is_careful); is_careful = true)
      frame->doubt = CAREFUL_GROUPS;
  }
  frame->prefetch_count = 0;
}
