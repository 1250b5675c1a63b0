/* The bodies of the elemental procedures that modules/operations.f90 declares.
 *
 * An elemental procedure cannot be bound to C. Written in Fortran, each would be a second call
 * around the library's, and a comparison would not know which line of the user's had made it. So
 * they are written here, under the symbols that gfortran gives to a module's procedures. */
#include <adfold/control.h>
#include <adfold/detail/public.h>
#include <adfold/special_functions.h>
#include <string.h>

#define PROCEDURE(result, name, ...)                                               \
  AD_API result adf_##name(__VA_ARGS__) __asm__("__adfold_operations_MOD_" #name); \
  result adf_##name(__VA_ARGS__)
#define OF_TWO(result, name, first, second) \
  PROCEDURE(result, name##_##first##_##second, const type_##first *a1, const type_##second *a2)

typedef ad_real type_ad;
typedef double type_real64;
typedef float type_real32;
typedef int64_t type_int64;
typedef int32_t type_int32;
typedef int16_t type_int16;
typedef int8_t type_int8;
typedef int32_t logical;

/* PLAIN calls X(..., kind) for each plain type. PAIRS calls X(name, active, first, second) for each
 * pair of kinds, where `active` says which operands are ad_real: both, the left or the right. */
// clang-format off
#define PLAIN(X, ...)                                                  \
  X(__VA_ARGS__, real64) X(__VA_ARGS__, real32) X(__VA_ARGS__, int64) \
  X(__VA_ARGS__, int32) X(__VA_ARGS__, int16) X(__VA_ARGS__, int8)
#define ON_EITHER_SIDE(X, name, kind) X(name, left, ad, kind) X(name, right, kind, ad)
#define PAIRS(X, name) X(name, both, ad, ad) PLAIN(ON_EITHER_SIDE, X, name)
// clang-format on

/* gfortran copies each result with a load of 16 bytes. If that had to wait for two stores of 8, a
 * model would take more than twice as long. */
AD_DETAIL_INLINE ad_real stored_whole(ad_real z) {
  const double __attribute__((vector_size(16))) front = {z.value, z.scale};
  ad_real whole;
  memcpy(&whole, &front, sizeof front);
  whole.id = z.id;
  return whole;
}

/* An operand as an ad_real, and as what the shared code of an operation takes. */
AD_DETAIL_INLINE ad_real lift_ad(const ad_real *x) {
  return ad_detail_make(x->value, x->scale, x->id);
}
AD_DETAIL_INLINE const ad_real *operand_ad(const ad_real *x) { return x; }
#define CONVERSIONS(assign, kind)                                                     \
  AD_DETAIL_INLINE double operand_##kind(const type_##kind *x) { return (double)*x; } \
  AD_DETAIL_INLINE ad_real lift_##kind(const type_##kind *x) {                        \
    return ad_constant(operand_##kind(x));                                            \
  }                                                                                   \
  PROCEDURE(void, assign##_##kind, ad_real *z, const type_##kind *x) {                \
    *z = stored_whole(lift_##kind(x));                                                \
  }
PLAIN(CONVERSIONS, assign)

/* All the plain types share one expansion of an operation for each side. */
#define SHARED static __attribute__((noinline, unused)) ad_real
#define SHARED_CODE(name, operation)                            \
  SHARED name##_both(const ad_real *x, const ad_real *y) {      \
    return stored_whole(operation(lift_ad(x), lift_ad(y)));     \
  }                                                             \
  SHARED name##_left(const ad_real *x, double y) {              \
    return stored_whole(operation(lift_ad(x), ad_constant(y))); \
  }                                                             \
  SHARED name##_right(double x, const ad_real *y) {             \
    return stored_whole(operation(ad_constant(x), lift_ad(y))); \
  }
#define CALL_SHARED(name, active, first, second) \
  name##_##active(operand_##first(a1), operand_##second(a2))

/* The operations of the list. modules/several.f90 has those of three operands. */

#define BINARY(name, active, first, second) \
  OF_TWO(ad_real, name, first, second) { return CALL_SHARED(name, active, first, second); }

/* The commonest operations are expanded for each pair of types, which saves a call. */
#define EXPANDED(name, active, first, second)                                   \
  OF_TWO(ad_real, name, first, second) {                                        \
    return stored_whole(ad_detail_##name(lift_##first(a1), lift_##second(a2))); \
  }

/* These marks expand to two arguments, which moves their macro into second place. */
#define MARK_OF_add ~, EXPANDED
#define MARK_OF_sub ~, EXPANDED
#define MARK_OF_mul ~, EXPANDED
#define MARK_OF_div ~, EXPANDED
#define MARK_OF_max ~, EXPANDED
#define MARK_OF_min ~, EXPANDED
#define SECOND_OF(...) AD_DETAIL_SECOND(__VA_ARGS__, ~)

#define OPERATION_1(name)                              \
  PROCEDURE(ad_real, name##_ad, const ad_real *x) {    \
    return stored_whole(ad_detail_##name(lift_ad(x))); \
  }
#define OPERATION_2(name) \
  SHARED_CODE(name, ad_detail_##name) PAIRS(SECOND_OF(MARK_OF_##name, BINARY), name)
#define OPERATION_3(name)
#define AD_DETAIL_VISIT(name, operands) OPERATION_##operands(name)
AD_DETAIL_PUBLIC_OPERATIONS

/* The two operations of Fortran's that C lacks. */

/* A small whole power is a few products, as it is for a plain real. */
SHARED whole_power(const ad_real *base, double exponent) {
  enum { MOST_BY_PRODUCTS = 16 };
  if (exponent < 2 || exponent > MOST_BY_PRODUCTS) return pow_left(base, exponent);
  ad_real x = lift_ad(base);
  int bits = (int)exponent;
  for (; bits % 2 == 0; bits /= 2) x = ad_square(x);
  ad_real z = x;
  while (bits /= 2) {
    x = ad_square(x);
    if (bits % 2) z = ad_mul(z, x);
  }
  return stored_whole(z);
}

#define IS_INTEGER(x) _Generic(x, ad_real : false, double : false, float : false, default : true)
#define POWER(name, active, first, second)                                \
  OF_TWO(ad_real, name, first, second) {                                  \
    const ad_real x = lift_##first(a1), y = lift_##second(a2);            \
    if (!IS_INTEGER(*a2)) return CALL_SHARED(pow, active, first, second); \
    if (AD_DETAIL_LIKELY(y.value == 2 && !ad_detail_is_special(x.id)))    \
      return stored_whole(ad_square(x));                                  \
    return whole_power((const void *)a1, y.value);                        \
  }
PAIRS(POWER, power)

/* The remainder that has the divisor's sign. It selects, so that it serves in kernels too. */
static ad_real floored_remainder(ad_real x, ad_real y) {
  const ad_real rest = (ad_fmod)(x, y);
  const ad_real sign = (ad_copysign)(ad_constant(1.0), ad_stop_derivative(y));
  const ad_real wraps = (ad_less)((ad_mul)(ad_stop_derivative(rest), sign), ad_constant(0.0));
  const ad_real z = (ad_select)(wraps, (ad_add)(rest, y), rest);
  return ad_replace_value(z, (ad_copysign)(ad_stop_derivative(z), sign));
}
SHARED_CODE(modulo, floored_remainder)
PAIRS(BINARY, modulo)

/* A comparison is a decision, which the address of its caller stands for in reports. */
#define DECISION(name, active, first, second)                                                 \
  OF_TWO(logical, is_##name, first, second) {                                                 \
    const ad_real x = lift_##first(a1), y = lift_##second(a2);                                \
    if (AD_DETAIL_LIKELY(!ad_detail_comparison_matters(AD_DETAIL_OP_##name, x, y)))           \
      return ad_detail_value_##name(x.value, y.value) != 0;                                   \
    return ad_detail_compare_from_v2(AD_DETAIL_OP_##name, x, y, __builtin_return_address(0)); \
  }
PAIRS(DECISION, less)
PAIRS(DECISION, less_equal)
PAIRS(DECISION, greater)
PAIRS(DECISION, greater_equal)
PAIRS(DECISION, equal)
PAIRS(DECISION, not_equal)
