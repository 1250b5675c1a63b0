// What Kokkos asks of a scalar: identities, math, traits and atomics. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_SCALAR_HPP
#define ADFOLD_CXX_KOKKOS_SCALAR_HPP

#include <adfold/traits.h>

#include <Kokkos_Core.hpp>
#include <adfold/cxx/math.hpp>

namespace Kokkos {

// Sums and products need no more: a value that is copied to another thread keeps its derivative.
template <>
struct reduction_identity<adfold::real> {
  static constexpr adfold::real sum() noexcept { return AD_IDENTITY_SUM; }
  static constexpr adfold::real prod() noexcept { return AD_IDENTITY_PROD; }
  static constexpr adfold::real max() noexcept { return AD_IDENTITY_MAX; }
  static constexpr adfold::real min() noexcept { return AD_IDENTITY_MIN; }
};

// The very functions that an unqualified call finds, so that the two never compete. Kokkos 3 also
// has its math in Experimental.
#define AD_DETAIL_USING(name) using adfold::name;
#define AD_DETAIL_USING_MATH                  \
  AD_DETAIL_STANDARD_UNARY(AD_DETAIL_USING)   \
  AD_DETAIL_STANDARD_BINARY(AD_DETAIL_USING)  \
  AD_DETAIL_STANDARD_TERNARY(AD_DETAIL_USING) \
  AD_DETAIL_STANDARD_QUESTIONS(AD_DETAIL_USING)

AD_DETAIL_USING_MATH
#if KOKKOS_VERSION < 40000
namespace Experimental {
AD_DETAIL_USING_MATH
}
#endif

#undef AD_DETAIL_USING_MATH
#undef AD_DETAIL_USING

inline adfold::real rsqrt(adfold::real x) noexcept { return 1 / adfold::sqrt(x); }

// Kokkos makes no promise to keep these traits and constants as templates of its own.
#if KOKKOS_VERSION < 50000
namespace Experimental {

#define AD_DETAIL_TRAIT(name, limit)                                                  \
  template <>                                                                         \
  struct name<adfold::real> {                                                         \
    static constexpr adfold::real value = std::numeric_limits<adfold::real>::limit(); \
  };
AD_DETAIL_TRAIT(infinity, infinity)
AD_DETAIL_TRAIT(finite_min, lowest)
AD_DETAIL_TRAIT(finite_max, max)
AD_DETAIL_TRAIT(epsilon, epsilon)
AD_DETAIL_TRAIT(round_error, round_error)
AD_DETAIL_TRAIT(norm_min, min)
#if KOKKOS_VERSION >= 30600
AD_DETAIL_TRAIT(denorm_min, denorm_min)
AD_DETAIL_TRAIT(quiet_NaN, quiet_NaN)
AD_DETAIL_TRAIT(signaling_NaN, signaling_NaN)
#endif
#undef AD_DETAIL_TRAIT

}  // namespace Experimental

#if KOKKOS_VERSION >= 40000
#define AD_DETAIL_NUMBER(name) \
  template <>                  \
  inline constexpr auto numbers::name##_v<adfold::real> = adfold::real(numbers::name);
AD_DETAIL_STANDARD_NUMBERS(AD_DETAIL_NUMBER)
#undef AD_DETAIL_NUMBER
#endif
#endif

// Kokkos's atomics lock a type of this size, which is right. Before 4.0 they deduce one type from
// both operands, and so refuse a plain number.
#if KOKKOS_VERSION < 40000
#define AD_DETAIL_ATOMIC(name)                                                       \
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>   \
  auto atomic_##name(adfold::real *target, Number operand) {                         \
    return atomic_##name(target, std::common_type_t<adfold::real, Number>(operand)); \
  }
#define AD_DETAIL_FETCHES(name) AD_DETAIL_ATOMIC(fetch_##name) AD_DETAIL_ATOMIC(name##_fetch)
#define AD_DETAIL_UPDATES(name) AD_DETAIL_ATOMIC(name) AD_DETAIL_FETCHES(name)
// clang-format off
AD_DETAIL_UPDATES(add) AD_DETAIL_UPDATES(sub) AD_DETAIL_UPDATES(mul) AD_DETAIL_UPDATES(div)
AD_DETAIL_FETCHES(max) AD_DETAIL_FETCHES(min) AD_DETAIL_ATOMIC(exchange)
// clang-format on
#undef AD_DETAIL_UPDATES
#undef AD_DETAIL_FETCHES
#undef AD_DETAIL_ATOMIC
#endif

    // It compares numbers, so it would overwrite another thread's update that changed only the
    // derivative. Use atomic_add, atomic_fetch_max and their kin.
    adfold::real atomic_compare_exchange(adfold::real *, adfold::real, adfold::real) = delete;
bool atomic_compare_exchange_strong(adfold::real *, adfold::real, adfold::real) = delete;

}  // namespace Kokkos

#endif
