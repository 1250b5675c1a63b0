// The operators and functions of std::complex<adfold::real>. Each has the value that
// std::complex<double> gives, and its analytic derivative. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_COMPLEX_HPP
#define ADFOLD_CXX_COMPLEX_HPP

#include <adfold/cxx/complex_class.hpp>

namespace adfold {

namespace detail {

// What an operand of a complex operation is, and the type that it becomes there.
template <class Part, bool IsComplex>
struct operand_of_parts {
  static constexpr bool is_complex = IsComplex, is_plain = std::is_arithmetic_v<Part>,
                        is_ours = std::is_same_v<Part, real>;
  using type = std::conditional_t<IsComplex, complex, real>;
};
template <class Number>
struct complex_operand : operand_of_parts<Number, false> {};
template <class Part>
struct complex_operand<std::complex<Part>> : operand_of_parts<Part, true> {};

template <class Number>
using lifted = typename complex_operand<Number>::type;

// One operand is made of reals and the other of plain numbers, which the standard library refuses.
template <class A, class B>
inline constexpr bool are_mixed = (complex_operand<A>::is_ours && complex_operand<B>::is_plain) ||
                                  (complex_operand<A>::is_plain && complex_operand<B>::is_ours);

template <class A, class B>
using if_mixed = std::enable_if_t<
    are_mixed<A, B> && (complex_operand<A>::is_complex || complex_operand<B>::is_complex), int>;

// A real base or exponent takes the overload for a double. 0 to the power 0 is 1, as for reals.
template <bool HasRealBase, bool HasRealExponent>
complex power(const complex &z, const complex &exponent) noexcept {
  return call_complex(AD_DETAIL_COMPLEX_pow, z, exponent, [](auto x, auto y) {
    if (x == 0.0 && y == 0.0) return std::complex<double>(1);
    if (HasRealBase) return std::pow(x.real(), y);
    return HasRealExponent ? std::pow(x, y.real()) : std::pow(x, y);
  });
}

// One decision, made in the caller's own code. A tie in one part is harmless if the other differs.
AD_DETAIL_FORCED constexpr bool are_equal(const complex &a, const complex &b) noexcept {
  if ((__builtin_is_constant_evaluated() || !(has_node(a) || has_node(b))) &&
      numbers_of(a) != numbers_of(b))
    return false;
  return __builtin_is_constant_evaluated() ||
         static_cast<bool>(logical_and(equal(a.real(), b.real()), equal(a.imag(), b.imag())));
}

}  // namespace detail

// A real or a complex of reals, with a plain number or a complex of those: 2 * z, or x * 1i.
#define AD_DETAIL_MIXED(symbol)                                                      \
  template <class A, class B, detail::if_mixed<A, B> = 0>                            \
  AD_DETAIL_FORCED constexpr auto operator symbol(const A &a, const B &b) noexcept { \
    return detail::lifted<A>(a) symbol detail::lifted<B>(b);                         \
  }
AD_DETAIL_MIXED(+)
AD_DETAIL_MIXED(-)
AD_DETAIL_MIXED(*)
AD_DETAIL_MIXED(/)
AD_DETAIL_MIXED(==)
AD_DETAIL_MIXED(!=)
#undef AD_DETAIL_MIXED

}  // namespace adfold

// These specialise the templates as libstdc++ declares them.
#ifdef __GLIBCXX__
namespace std {

#define AD_DETAIL_SPECIALIZE(name)                                                       \
  template <>                                                                            \
  inline complex<adfold::real> name(const complex<adfold::real> &z) {                    \
    return adfold::detail::call_complex(AD_DETAIL_COMPLEX_##name, z, {},                 \
                                        [](auto number, auto) { return name(number); }); \
  }
AD_DETAIL_COMPLEX_UNARY(AD_DETAIL_SPECIALIZE)
#undef AD_DETAIL_SPECIALIZE

#define AD_DETAIL_EQUALITY(symbol, A, B)                                    \
  template <>                                                               \
  AD_DETAIL_FORCED constexpr bool operator symbol(const A &a, const B &b) { \
    return adfold::detail::are_equal(a, b) symbol true;                     \
  }
AD_DETAIL_EQUALITY(==, complex<adfold::real>, complex<adfold::real>)
AD_DETAIL_EQUALITY(==, complex<adfold::real>, adfold::real)
#ifndef __cpp_impl_three_way_comparison
AD_DETAIL_EQUALITY(==, adfold::real, complex<adfold::real>)
AD_DETAIL_EQUALITY(!=, complex<adfold::real>, complex<adfold::real>)
AD_DETAIL_EQUALITY(!=, complex<adfold::real>, adfold::real)
AD_DETAIL_EQUALITY(!=, adfold::real, complex<adfold::real>)
#endif
#undef AD_DETAIL_EQUALITY

template <>
inline adfold::real abs(const complex<adfold::real> &z) {
  return adfold::hypot(z.real(), z.imag());
}

template <>
inline adfold::real arg(const complex<adfold::real> &z) {
  return adfold::atan2(z.imag(), z.real());
}

template <>
inline complex<adfold::real> proj(const complex<adfold::real> &z) {
  const adfold::real x = z.real(), y = z.imag();
  const adfold::real is_infinite = adfold::equal(adfold::fmax(abs(x), abs(y)), HUGE_VAL);
  return {select(is_infinite, HUGE_VAL, x), select(is_infinite, adfold::copysign(0, y), y)};
}

template <class A, class B, enable_if_t<adfold::detail::are_mixed<A, B>, int> = 0>
complex<adfold::real> polar(const A &radius, const B &angle) {
  return polar<adfold::real>(radius, angle);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const complex<adfold::real> &exponent) {
  return adfold::detail::power<false, false>(z, exponent);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const adfold::real &exponent) {
  return adfold::detail::power<false, true>(z, exponent);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const adfold::real &x,
                                               const complex<adfold::real> &exponent) {
  return adfold::detail::power<true, false>(x, exponent);
}

// A negative power takes the reciprocal first, so that no partial on the way leaves the range.
template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z, int exponent) {
  unsigned rest = exponent < 0 ? 0U - static_cast<unsigned>(exponent) : exponent;
  complex<adfold::real> factor = exponent < 0 ? adfold::detail::quotient(1, z) : z;
  complex<adfold::real> w = rest % 2 ? factor : 1;
  while (rest /= 2) {
    factor *= factor;
    if (rest % 2) w *= factor;
  }
  if (exponent >= 0 || adfold::detail::has_node(z)) return w;
  return adfold::detail::with_value(w, pow(adfold::detail::numbers_of(z), exponent));
}

// Without this, pow(z, 2.5) would call the overload for an int, and give the square.
template <class A, class B, adfold::detail::if_mixed<A, B> = 0>
complex<adfold::real> pow(const A &z, const B &exponent) {
  return pow<adfold::real>(adfold::detail::lifted<A>(z), adfold::detail::lifted<B>(exponent));
}

}  // namespace std
#endif

#endif
