// Kokkos::complex<adfold::real>. Kokkos's class refuses any but a built-in type, so this one stands
// in for it, with the operators and functions of complex.hpp. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_COMPLEX_HPP
#define ADFOLD_CXX_KOKKOS_COMPLEX_HPP

#include <adfold/cxx/complex.hpp>
#include <adfold/cxx/kokkos_scalar.hpp>

// A specialisation is marked for the device as its template is, though only the host can call it.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 20011, 20013, 20014, 20015
#endif

namespace Kokkos {

template <>
class complex<adfold::real> {
 public:
  using value_type = adfold::real;

  constexpr complex() noexcept = default;
  constexpr complex(value_type x, value_type y = 0) noexcept : x_(x), y_(y) {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  constexpr complex(Number x) noexcept : x_(x) {}
  template <class Part>
  complex(const complex<Part> &z) noexcept : x_(z.real()), y_(z.imag()) {}
  template <class Part>
  complex(const std::complex<Part> &z) noexcept : x_(z.real()), y_(z.imag()) {}

  operator std::complex<value_type>() const noexcept { return {x_, y_}; }

  constexpr value_type &real() noexcept { return x_; }
  constexpr value_type &imag() noexcept { return y_; }
  constexpr value_type real() const noexcept { return x_; }
  constexpr value_type imag() const noexcept { return y_; }
  constexpr void real(value_type x) noexcept { x_ = x; }
  constexpr void imag(value_type y) noexcept { y_ = y; }

  // The operand is any complex or real number.
  template <class Operand>
  complex &operator+=(const Operand &z) noexcept {
    return *this = *this + operand(z);
  }
  template <class Operand>
  complex &operator-=(const Operand &z) noexcept {
    return *this = *this - operand(z);
  }
  template <class Operand>
  complex &operator*=(const Operand &z) noexcept {
    return *this = *this * operand(z);
  }
  template <class Operand>
  complex &operator/=(const Operand &z) noexcept {
    return *this = *this / operand(z);
  }

  // For the joins of Kokkos 3, as in adfold::real.
  template <class Self, std::enable_if_t<std::is_same_v<Self, complex>, int> = 0>
  complex(const volatile Self &z) noexcept : x_(z.x_), y_(z.y_) {}
  template <class = void>
  void operator=(complex z) volatile noexcept {  // NOLINT(misc-unconventional-assign-operator)
    const_cast<complex &>(*this) = z;
  }
  template <class Operand>
  void operator+=(const Operand &z) volatile noexcept {
    const_cast<complex &>(*this) += z;
  }
  template <class Operand>
  void operator*=(const Operand &z) volatile noexcept {
    const_cast<complex &>(*this) *= z;
  }

 private:
  // A real stays one, so that its missing imaginary part cannot meet an infinity.
  template <class Operand>
  static auto operand(const Operand &z) noexcept {
    return std::conditional_t<std::is_convertible_v<const Operand &, value_type>, value_type,
                              complex>(z);
  }

  value_type x_, y_;
};

// Without this, Kokkos 3 fails to compile any call of pow on such a number.
#if KOKKOS_VERSION < 40000
template <>
struct Impl::promote<adfold::real> {
  using type = adfold::real;
};
#endif

// The rest is std::complex's. Kokkos's own formulas overflow, and take short cuts on the axes.
#define AD_DETAIL_STANDARD(z) adfold::detail::complex((z).real(), (z).imag())

// nvcc compiles these for the device too, which has no reals and so never calls them.
#ifdef __CUDA_ARCH__
#define AD_DETAIL_ON_HOST(...) \
  __trap();                    \
  __builtin_unreachable()
#else
#define AD_DETAIL_ON_HOST(...) return __VA_ARGS__
#endif

#define AD_DETAIL_SPECIALIZE(name)                                    \
  template <>                                                         \
  inline complex<adfold::real> name(const complex<adfold::real> &z) { \
    AD_DETAIL_ON_HOST(std::name(AD_DETAIL_STANDARD(z)));              \
  }
AD_DETAIL_COMPLEX_UNARY(AD_DETAIL_SPECIALIZE)
#undef AD_DETAIL_SPECIALIZE

template <>
inline complex<adfold::real> exp(const std::complex<adfold::real> &z) {
  AD_DETAIL_ON_HOST(std::exp(z));
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const complex<adfold::real> &exponent) {
  AD_DETAIL_ON_HOST(std::pow(AD_DETAIL_STANDARD(z), AD_DETAIL_STANDARD(exponent)));
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const adfold::real &exponent) {
  AD_DETAIL_ON_HOST(std::pow(AD_DETAIL_STANDARD(z), exponent));
}
#undef AD_DETAIL_ON_HOST

template <class Real, std::enable_if_t<std::is_same_v<Real, adfold::real>, int> = 0>
complex<Real> pow(const complex<Real> &z, double exponent) {
  return std::pow(AD_DETAIL_STANDARD(z), exponent);
}

template <class Part, std::enable_if_t<std::is_arithmetic_v<Part>, int> = 0>
complex<adfold::real> pow(const complex<Part> &z, const adfold::real &exponent) {
  return std::pow(AD_DETAIL_STANDARD(z), exponent);
}

template <class Part, std::enable_if_t<std::is_arithmetic_v<Part>, int> = 0>
complex<adfold::real> pow(const adfold::real &x, const complex<Part> &exponent) {
  return std::pow(x, AD_DETAIL_STANDARD(exponent));
}

// From 4.0 on, Kokkos's own mixed powers take built-in types alone.
#if KOKKOS_VERSION >= 40000
template <class Real, std::enable_if_t<std::is_same_v<Real, adfold::real>, int> = 0>
complex<Real> pow(double x, const complex<Real> &exponent) {
  return std::pow(x, AD_DETAIL_STANDARD(exponent));
}

template <class A, class B, std::enable_if_t<adfold::detail::are_mixed<A, B>, int> = 0>
complex<adfold::real> pow(const complex<A> &z, const complex<B> &exponent) {
  return std::pow(AD_DETAIL_STANDARD(z), AD_DETAIL_STANDARD(exponent));
}
#endif

template <class A, class B, std::enable_if_t<adfold::detail::are_mixed<A, B>, int> = 0>
complex<adfold::real> polar(const A &radius, const B &angle) {
  return std::polar(radius, angle);
}

// The other operand is a complex of either library, with parts of any type.
#define AD_DETAIL_OPERATOR(symbol, A, B)                                          \
  inline complex<adfold::real> operator symbol(const A &a, const B &b) noexcept { \
    return AD_DETAIL_STANDARD(a) symbol AD_DETAIL_STANDARD(b);                    \
  }
#define AD_DETAIL_OPERATORS(symbol)                                        \
  AD_DETAIL_OPERATOR(symbol, complex<adfold::real>, complex<adfold::real>) \
  template <class Part>                                                    \
  AD_DETAIL_OPERATOR(symbol, complex<adfold::real>, complex<Part>)         \
  template <class Part>                                                    \
  AD_DETAIL_OPERATOR(symbol, complex<Part>, complex<adfold::real>)         \
  template <class Part>                                                    \
  AD_DETAIL_OPERATOR(symbol, complex<adfold::real>, std::complex<Part>)    \
  template <class Part>                                                    \
  AD_DETAIL_OPERATOR(symbol, std::complex<Part>, complex<adfold::real>)
AD_DETAIL_OPERATORS(+)
AD_DETAIL_OPERATORS(-)
AD_DETAIL_OPERATORS(*)
AD_DETAIL_OPERATORS(/)
#undef AD_DETAIL_OPERATORS
#undef AD_DETAIL_OPERATOR
#undef AD_DETAIL_STANDARD

}  // namespace Kokkos

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif

#endif
