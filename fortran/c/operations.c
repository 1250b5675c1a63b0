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

typedef ad_real type_ad;
typedef double type_real64;
typedef float type_real32;
typedef int64_t type_int64;
typedef int32_t type_int32;
typedef int16_t type_int16;
typedef int8_t type_int8;
typedef int32_t logical;

/* Calls X(name, kind) for each plain type, and X(name, kind, kind) for each pair of operands. */
#define PLAIN(X, name) \
  X(name, real64) X(name, real32) X(name, int64) X(name, int32) X(name, int16) X(name, int8)
#define PAIRS_WITH(X_and_name, kind) \
  APPLY(EXPAND X_and_name, ad, kind) APPLY(EXPAND X_and_name, kind, ad)
#define PAIRS(X, name) X(name, ad, ad) PLAIN(PAIRS_WITH, (X, name))
#define EXPAND(...) __VA_ARGS__
#define APPLY(...) APPLY_FIRST(__VA_ARGS__)
#define APPLY_FIRST(X, ...) X(__VA_ARGS__)

AD_DETAIL_INLINE ad_real lift_ad(const ad_real *x) { return *x; }
#define LIFT(name, kind) \
  AD_DETAIL_INLINE ad_real name##_##kind(const type_##kind *x) { return ad_constant((double)*x); }
PLAIN(LIFT, lift)

#define ASSIGN(name, kind) \
  PROCEDURE(void, name##_##kind, ad_real *z, const type_##kind *x) { *z = lift_##kind(x); }
PLAIN(ASSIGN, assign)

/* gfortran copies a result with a load of 16 bytes, which would have to wait for two stores of 8.
 */
AD_DETAIL_INLINE ad_real stored_whole(ad_real z) {
  const double __attribute__((vector_size(16))) front = {z.value, z.scale};
  ad_real whole;
  memcpy(&whole, &front, sizeof front);
  whole.id = z.id;
  return whole;
}

/* The two operations of Fortran's that C lacks. */

/* A small whole power is a few products, as it is for a plain real. */
static ad_real whole_power(ad_real x, ad_real exponent) {
  enum { MOST_BY_PRODUCTS = 16 };
  if (exponent.value < 2 || exponent.value > MOST_BY_PRODUCTS) return (ad_pow)(x, exponent);
  int bits = (int)exponent.value;
  for (; bits % 2 == 0; bits /= 2) x = (ad_square)(x);
  ad_real z = x;
  while (bits /= 2) {
    x = (ad_square)(x);
    if (bits % 2) z = (ad_mul)(z, x);
  }
  return z;
}

#define IS_INTEGER(x) _Generic(x, ad_real : false, double : false, float : false, default : true)
#define POWER(name, first, second)                                                                 \
  PROCEDURE(ad_real, name##_##first##_##second, const type_##first *a1, const type_##second *a2) { \
    const ad_real x = lift_##first(a1), y = lift_##second(a2);                                     \
    if (!IS_INTEGER(*a2)) return (ad_pow)(x, y);                                                   \
    if (y.value == 2) return stored_whole(ad_square(x));                                           \
    return whole_power(x, y);                                                                      \
  }
PAIRS(POWER, power)

/* The remainder that has the divisor's sign. It selects, so that it serves in kernels too. */
static ad_real ad_modulo(ad_real x, ad_real y) {
  const ad_real rest = (ad_fmod)(x, y);
  const ad_real sign = (ad_copysign)(ad_constant(1.0), ad_stop_derivative(y));
  const ad_real wraps = (ad_less)((ad_mul)(ad_stop_derivative(rest), sign), ad_constant(0.0));
  const ad_real z = (ad_select)(wraps, (ad_add)(rest, y), rest);
  return ad_replace_value(z, (ad_copysign)(ad_stop_derivative(z), sign));
}

/* The list's operations. Most call the library, and the commonest are expanded here: their marks
 * below move the inline form into second place. */

#define UNARY(name) \
  PROCEDURE(ad_real, name##_ad, const ad_real *x) { return (ad_##name)(*x); }
#define BINARY(name, first, second)                                                                \
  PROCEDURE(ad_real, name##_##first##_##second, const type_##first *a1, const type_##second *a2) { \
    return (ad_##name)(lift_##first(a1), lift_##second(a2));                                       \
  }
#define INLINED_UNARY(name) \
  PROCEDURE(ad_real, name##_ad, const ad_real *x) { return stored_whole(ad_detail_##name(*x)); }
#define INLINED_BINARY(name, first, second)                                                        \
  PROCEDURE(ad_real, name##_##first##_##second, const type_##first *a1, const type_##second *a2) { \
    return stored_whole(ad_detail_##name(lift_##first(a1), lift_##second(a2)));                    \
  }

#define INLINED_add ~, INLINED_BINARY
#define INLINED_sub ~, INLINED_BINARY
#define INLINED_mul ~, INLINED_BINARY
#define INLINED_div ~, INLINED_BINARY
#define INLINED_max ~, INLINED_BINARY
#define INLINED_min ~, INLINED_BINARY
#define INLINED_neg ~, INLINED_UNARY
#define INLINED_abs ~, INLINED_UNARY
#define INLINED_sqrt ~, INLINED_UNARY

/* modules/several.f90 has those of three operands. */
#define OPERATION_1(name) SECOND_OF(INLINED_##name, UNARY)(name)
#define OPERATION_2(name) PAIRS(SECOND_OF(INLINED_##name, BINARY), name)
#define OPERATION_3(name)
#define SECOND_OF(...) AD_DETAIL_SECOND(__VA_ARGS__, ~)
#define AD_DETAIL_VISIT(name, operands) OPERATION_##operands(name)
AD_DETAIL_PUBLIC_OPERATIONS
PAIRS(BINARY, modulo)

/* A comparison is a decision, which the address of its caller stands for in reports. */
#define DECISION(name, first, second)                                                         \
  PROCEDURE(logical, is_##name##_##first##_##second, const type_##first *a1,                  \
            const type_##second *a2) {                                                        \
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
