// The class std::complex<adfold::real>. The standard library's own would neither convert from a
// plain number nor divide without overflow. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_COMPLEX_CLASS_HPP
#define ADFOLD_CXX_COMPLEX_CLASS_HPP

#include <adfold/detail/complex_functions.h>

#include <adfold/cxx/math.hpp>
#include <complex>

template <>
class std::complex<adfold::real> {
  template <class Number>
  using if_number = enable_if_t<is_arithmetic_v<Number>, int>;

 public:
  using value_type = adfold::real;

  constexpr complex(const value_type &x = {}, const value_type &y = {}) noexcept : x_(x), y_(y) {}
  template <class Number, if_number<Number> = 0>
  constexpr complex(Number x) noexcept : x_(x) {}
  template <class Part>
  constexpr complex(const complex<Part> &z) noexcept : x_(z.real()), y_(z.imag()) {}

  constexpr value_type real() const noexcept { return x_; }
  constexpr value_type imag() const noexcept { return y_; }
  constexpr void real(value_type x) noexcept { x_ = x; }
  constexpr void imag(value_type y) noexcept { y_ = y; }

  // As a template, it takes an ad_real too, and does not compete with the copy for a number.
  template <class Number, enable_if_t<is_convertible_v<Number, value_type>, int> = 0>
  constexpr complex &operator=(const Number &x) noexcept {
    return *this = complex(value_type(x));
  }

  constexpr complex &operator+=(value_type x) noexcept { return *this = {x_ + x, y_}; }
  constexpr complex &operator-=(value_type x) noexcept { return *this = {x_ - x, y_}; }
  constexpr complex &operator*=(value_type x) noexcept { return *this = {x_ * x, y_ * x}; }
  constexpr complex &operator/=(value_type x) noexcept { return *this = {x_ / x, y_ / x}; }

  template <class Part>
  constexpr complex &operator+=(const complex<Part> &z) noexcept {
    return *this = {x_ + z.real(), y_ + z.imag()};
  }
  template <class Part>
  constexpr complex &operator-=(const complex<Part> &z) noexcept {
    return *this = {x_ - z.real(), y_ - z.imag()};
  }
  template <class Part>
  constexpr complex &operator*=(const complex<Part> &z) noexcept;
  template <class Part>
  constexpr complex &operator/=(const complex<Part> &z) noexcept;

 private:
  value_type x_, y_;
};

namespace adfold {

// The numbers in a complex.
template <class Part, std::enable_if_t<std::is_same_v<Part, real>, int> = 0>
std::complex<double> value(const std::complex<Part> &z) {
  return {z.real().value(), z.imag().value()};
}

namespace detail {

using complex = std::complex<real>;

inline bool has_node(const complex &z) noexcept {
  return ad_detail_complex_has_node({z.real(), z.imag()});
}

// The numbers in a complex that has no node.
constexpr std::complex<double> numbers_of(const complex &z) noexcept {
  return {ad_real(z.real()).value, ad_real(z.imag()).value};
}

// A function of complex_functions.h, whose value outside a kernel is what `plain` makes of the
// operands' numbers.
template <class Plain>
complex call_complex(int function, const complex &a, const complex &b, Plain plain) noexcept {
  const ad_detail_complex operands[] = {{a.real(), a.imag()}, {b.real(), b.imag()}};
  std::complex<double> number;
  if (!has_node(a) && !has_node(b)) number = plain(numbers_of(a), numbers_of(b));
  const ad_detail_complex w =
      ad_detail_complex_call_v2(function, operands, number.real(), number.imag());
  return {w.x, w.y};
}

inline complex with_value(const complex &z, std::complex<double> number) noexcept {
  return {replace_value(z.real(), number.real()), replace_value(z.imag(), number.imag())};
}

// Where the textbook product of an infinite number is NaN in both parts, C's is infinite.
inline complex recovered(const complex &product, const complex &a, const complex &b) noexcept {
  if (has_node(product) || !isnan(product.real()) || !isnan(product.imag())) return product;
  return with_value(product, numbers_of(a) * numbers_of(b));
}

inline complex quotient(const complex &a, const complex &b) noexcept {
  return call_complex(AD_DETAIL_COMPLEX_div, a, b, [](auto x, auto y) { return x / y; });
}

}  // namespace detail
}  // namespace adfold

template <class Part>
constexpr auto std::complex<adfold::real>::operator*=(const complex<Part> &z) noexcept
    -> complex & {
  const complex product(x_ * z.real() - y_ * z.imag(), x_ * z.imag() + y_ * z.real());
  if (__builtin_is_constant_evaluated()) return *this = product;
  return *this = adfold::detail::recovered(product, *this, z);
}

template <class Part>
constexpr auto std::complex<adfold::real>::operator/=(const complex<Part> &z) noexcept
    -> complex & {
  if (!__builtin_is_constant_evaluated()) return *this = adfold::detail::quotient(*this, z);
  const complex<Part> conjugate(z.real(), -z.imag());
  const value_type squares = z.real() * z.real() + z.imag() * z.imag();
  return (*this *= conjugate) /= squares;
}

#endif
