// Kokkos::complex<adfold::real>. Kokkos's class refuses any but a built-in type, so this one stands
// in for it, and Kokkos's operators and functions work on it. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_COMPLEX_HPP
#define ADFOLD_CXX_KOKKOS_COMPLEX_HPP

#include <adfold/cxx/complex.hpp>
#include <adfold/cxx/kokkos_scalar.hpp>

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

  // The operand is any complex or real number. Kokkos's division calls /= with a real.
  template <class Operand>
  complex &operator+=(const Operand &z) noexcept {
    return *this = *this + complex(z);
  }
  template <class Operand>
  complex &operator-=(const Operand &z) noexcept {
    return *this = *this - complex(z);
  }
  template <class Operand>
  complex &operator*=(const Operand &z) noexcept {
    return *this = *this * complex(z);
  }
  template <class Operand>
  complex &operator/=(const Operand &z) noexcept {
    if constexpr (std::is_convertible_v<Operand, value_type>)
      return *this = complex(x_ / z, y_ / z);
    else
      return *this = *this / complex(z);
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
  value_type x_, y_;
};

// Without this, Kokkos 3 fails to compile any call of pow on such a number.
#if KOKKOS_VERSION < 40000
template <>
struct Impl::promote<adfold::real> {
  using type = adfold::real;
};
#endif

// Kokkos's own take short cuts on the axes, as the standard ones do.
template <>
inline complex<adfold::real> sqrt(const complex<adfold::real> &z) {
  return adfold::detail::complex_sqrt(z);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const complex<adfold::real> &exponent) {
  return adfold::detail::complex_pow(z, exponent);
}

template <>
inline complex<adfold::real> pow<adfold::real>(const complex<adfold::real> &z,
                                               const adfold::real &exponent) {
  return pow(z, complex<adfold::real>(exponent));
}

template <class Real, adfold::detail::if_mixed<Real, double> = 0>
complex<Real> pow(const complex<Real> &z, double exponent) {
  return pow(z, complex<Real>(exponent));
}

}  // namespace Kokkos

#endif
