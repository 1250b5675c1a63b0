// The scalar adfold::real and its operators. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_REAL_HPP
#define ADFOLD_CXX_REAL_HPP

#if __cplusplus < 201703L
#error "<adfold/adfold.hpp> needs C++17 or later; <adfold/adfold.h> serves older C++"
#endif

#include <adfold/control.h>
#include <adfold/openmp.h>
#include <adfold/operations.h>

#include <iosfwd>
#include <limits>
#include <type_traits>
#ifdef __cpp_impl_three_way_comparison
#include <compare>
#endif

// As in C, an operation must be inlined to see which of its operands are plain numbers.
#define AD_DETAIL_FORCED inline __attribute__((always_inline))

namespace adfold {

// The integer of traced loops: see index.hpp.
class index;

namespace detail {

// Unwinds a body whose tracing has been given up, before it uses a number that does not exist.
struct abandoned {};

inline void leave_if_abandoned() {
#ifdef __cpp_exceptions
  if (ad_detail_is_abandoned_v2()) throw abandoned{};
#endif
}

__attribute__((cold, noinline)) inline double number_of_node(uint64_t id) {
  const double number = ad_detail_node_value_v2(id);
  leave_if_abandoned();
  return number;
}

}  // namespace detail

// An ad_real with operators. It adds no data, so every C function takes it, and arrays of it.
class real : public ad_real {
 public:
  constexpr real() noexcept : real(0.0) {}
  constexpr real(double number) noexcept : ad_real{number, 0.0, 0} {}
  constexpr real(const ad_real &x) noexcept : ad_real(x) {}
  template <class Index, std::enable_if_t<std::is_base_of_v<index, Index>, int> = 0>
  real(const Index &i) noexcept : real(i.as_real()) {}

  // The number, as ad_value gives it: asking a kernel's node fails its tape. In a traced body it
  // ends the tracing, by an exception that the loop catches.
  AD_DETAIL_FORCED constexpr double value() const {
    if (__builtin_is_constant_evaluated()) return ad_real::value;
    return AD_DETAIL_UNLIKELY(ad_detail_is_node(id)) ? detail::number_of_node(id) : ad_real::value;
  }

  // A cast to an integer takes the number. One to bool, as in `if (x)`, is the comparison x != 0.
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  explicit constexpr operator Integer() const {
    return static_cast<Integer>(value());
  }
  AD_DETAIL_FORCED explicit constexpr operator bool() const noexcept {
    return __builtin_is_constant_evaluated() ? ad_real::value != 0
                                             : ad_detail_branch(*this, nullptr, 0);
  }

  // Even an explicit conversion would drop the derivative with no cast written, as in `double
  // t{x}`.
  template <class Float, std::enable_if_t<std::is_floating_point_v<Float>, int> = 0>
  explicit operator Float() const = delete;  // keep it a real, or write adfold::value(x)

  double tangent() const noexcept { return ad_tangent(*this); }
  ad_status status() const noexcept { return ad_real_status(*this); }

  // Kokkos 3 joins through volatile references. As templates, these leave copying trivial.
  template <class Real, std::enable_if_t<std::is_same_v<Real, real>, int> = 0>
  real(const volatile Real &x) noexcept : real(const_cast<const real &>(x)) {}
  template <class = void>
  void operator=(real x) volatile noexcept {  // NOLINT(misc-unconventional-assign-operator)
    const_cast<real &>(*this) = x;
  }

 private:
  using ad_real::id;
  using ad_real::scale;
};

static_assert(std::is_trivially_copyable_v<real> && sizeof(real) == sizeof(ad_real));

// The number in a real, or a plain number itself: for code that serves both.
AD_DETAIL_FORCED constexpr double value(real x) { return x.value(); }

// A number with a tangent, for forward mode.
inline real dual(double number, double tangent) noexcept { return ad_dual(number, tangent); }

// x, as a variable whose adjoint can be read. See ad_watch.
inline real watch(real x) noexcept { return ad_watch(x); }

// x with no derivative, and `number` with the derivative of x. Both work in kernels too.
inline real stop_derivative(real x) noexcept { return ad_stop_derivative(x); }
inline real replace_value(real x, real number) noexcept { return ad_replace_value(x, number); }

// Signs. On constants these are constexpr, as all the arithmetic is.
AD_DETAIL_FORCED constexpr real operator+(real x) noexcept { return x; }
AD_DETAIL_FORCED constexpr real operator-(real x) noexcept {
  return __builtin_is_constant_evaluated() ? real(-ad_real(x).value) : real(ad_neg(x));
}

// Arithmetic, on any mix of reals and numbers.
#define AD_DETAIL_ARITHMETIC(symbol, name)                                                  \
  AD_DETAIL_FORCED constexpr real operator symbol(real x, real y) noexcept {                \
    if (__builtin_is_constant_evaluated()) return ad_real(x).value symbol ad_real(y).value; \
    return ad_##name(x, y);                                                                 \
  }                                                                                         \
  AD_DETAIL_FORCED constexpr real &operator symbol##=(real &x, real y) noexcept {           \
    return x = x symbol y;                                                                  \
  }                                                                                         \
  inline void operator symbol##=(volatile real &x, real y) noexcept { x = real(x) symbol y; }
AD_DETAIL_ARITHMETIC(+, add)
AD_DETAIL_ARITHMETIC(-, sub)
AD_DETAIL_ARITHMETIC(*, mul)
AD_DETAIL_ARITHMETIC(/, div)
#undef AD_DETAIL_ARITHMETIC

// Adding and subtracting 1.
constexpr real &operator++(real &x) noexcept { return x += 1; }
constexpr real &operator--(real &x) noexcept { return x -= 1; }
constexpr real operator++(real &x, int) noexcept {
  real old = x;
  ++x;
  return old;
}
constexpr real operator--(real &x, int) noexcept {
  real old = x;
  --x;
  return old;
}

namespace detail {

// An operand of a comparison. An operator can have no default arguments, but this constructor can,
// and they give the place where the comparison is written.
struct compared {
  AD_DETAIL_FORCED constexpr compared(double number, const char *caller_file = __builtin_FILE(),
                                      int caller_line = __builtin_LINE()) noexcept
      : x(real(number)), file(caller_file), line(caller_line) {}

  template <class Operand, std::enable_if_t<std::is_class_v<std::remove_reference_t<Operand>> &&
                                                std::is_convertible_v<Operand, real>,
                                            int> = 0>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): no compared converts to a real
  AD_DETAIL_FORCED constexpr compared(Operand &&operand, const char *caller_file = __builtin_FILE(),
                                      int caller_line = __builtin_LINE())
      : x(as_real(static_cast<Operand &&>(operand))), file(caller_file), line(caller_line) {}

  AD_DETAIL_FORCED static constexpr real as_real(real operand) noexcept { return operand; }

  ad_real x;
  const char *file;
  int line;
};

// Whether a comparison may be one of Eigen's short cuts, or its test for convergence. The file is
// known when compiling, so optimised code elsewhere keeps nothing of this.
AD_DETAIL_FORCED bool may_be_short_cut_of_eigen(int operation, const ad_real &x,
                                                const compared &y) noexcept {
  if ((x.id | y.x.id) == 0 || !__builtin_strstr(y.file, AD_DETAIL_EIGEN_FOLDER)) return false;
  if (x.value == y.x.value) return true;
  if (ad_detail_is_equality(operation)) return false;
  return __builtin_strstr(y.file, "src/Iterative") || __builtin_strstr(y.file, "src/Householder") ||
         __builtin_strstr(y.file, "unsupported/Eigen/src/") ||
         (__builtin_islessequal(__builtin_fabs(x.value), AD_DETAIL_EIGEN_TOLERANCE) &&
          __builtin_islessequal(__builtin_fabs(y.x.value), AD_DETAIL_EIGEN_TOLERANCE));
}

AD_DETAIL_FORCED constexpr bool decide(int operation, bool outcome, const ad_real &x,
                                       const compared &y) noexcept {
  if (__builtin_is_constant_evaluated()) return outcome;
  if (may_be_short_cut_of_eigen(operation, x, y))
    return ad_detail_compare_in_eigen_v2(operation, const_cast<ad_real *>(&x), &y.x, y.file,
                                         y.line);
  return ad_detail_compare(operation, outcome, x, y.x, y.file, y.line);
}

// A plain real on the left wins over a user's operator for a class that converts from real. But
// C++20 also tries == with its operands swapped, which would then be ambiguous.
#ifdef __cpp_impl_three_way_comparison
using left_of_equal = compared;
#else
using left_of_equal = real;
#endif

AD_DETAIL_FORCED constexpr const ad_real &operand_of(const real &x) noexcept { return x; }
AD_DETAIL_FORCED constexpr const ad_real &operand_of(const compared &x) noexcept { return x.x; }

}  // namespace detail

// Comparisons are of the numbers, and are decisions as ad_branch's are: == and != are an error
// between equal numbers whose derivatives differ. They fail the tape of a node, so kernels use less
// and select.
#define AD_DETAIL_COMPARISON(symbol, name, left)                                             \
  AD_DETAIL_FORCED constexpr bool operator symbol(left x, detail::compared y) noexcept {     \
    return detail::decide(AD_DETAIL_OP_##name, detail::operand_of(x).value symbol y.x.value, \
                          detail::operand_of(x), y);                                         \
  }
AD_DETAIL_COMPARISON(==, equal, detail::left_of_equal)
AD_DETAIL_COMPARISON(!=, not_equal, real)
AD_DETAIL_COMPARISON(<, less, const real &)  // so that an error can reach a variable of Eigen's
AD_DETAIL_COMPARISON(<=, less_equal, real)
AD_DETAIL_COMPARISON(>, greater, real)
AD_DETAIL_COMPARISON(>=, greater_equal, real)
#undef AD_DETAIL_COMPARISON

// Kokkos 3 compares through volatile references, which that reference does not take.
template <class Real, std::enable_if_t<std::is_same_v<Real, real>, int> = 0>
AD_DETAIL_FORCED bool operator<(const volatile Real &x, detail::compared y) noexcept {
  return real(x) < y;
}

#ifdef __cpp_lib_three_way_comparison
// C++20's ordering. Like <, it goes on at a tie, with a one-sided derivative.
AD_DETAIL_FORCED constexpr std::partial_ordering operator<=>(detail::compared x,
                                                             detail::compared y) noexcept {
  detail::decide(AD_DETAIL_OP_less, x.x.value < y.x.value, x.x, y);
  return x.x.value <=> y.x.value;
}
#endif

// Writes the number alone.
template <class Char, class Traits>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream, real x) {
  return stream << x.value();
}

// Reads a constant. A failed read leaves x as it was.
template <class Char, class Traits>
std::basic_istream<Char, Traits> &operator>>(std::basic_istream<Char, Traits> &stream, real &x) {
  double number = 0;
  if (stream >> number) x = number;
  return stream;
}

#ifdef _OPENMP
// clang-format off
#pragma omp declare reduction(+ : real : omp_out += omp_in) initializer(omp_priv = real(0.0))
#pragma omp declare reduction(- : real : omp_out += omp_in) initializer(omp_priv = real(0.0))
#pragma omp declare reduction(* : real : omp_out *= omp_in) initializer(omp_priv = real(1.0))
#pragma omp declare reduction(max : real : omp_out = (ad_max)(omp_out, omp_in)) \
    initializer(omp_priv = real(-HUGE_VAL))
#pragma omp declare reduction(min : real : omp_out = (ad_min)(omp_out, omp_in)) \
    initializer(omp_priv = real(HUGE_VAL))
// clang-format on
#endif

}  // namespace adfold

// The limits of double, as constants. The bytes are not a double's, so it is no IEC 559 type.
template <>
class std::numeric_limits<adfold::real> : public std::numeric_limits<double> {
  using plain = std::numeric_limits<double>;

 public:
  static constexpr bool is_iec559 = false;
  static constexpr adfold::real(min)() noexcept { return (plain::min)(); }
  static constexpr adfold::real(max)() noexcept { return (plain::max)(); }
  static constexpr adfold::real lowest() noexcept { return plain::lowest(); }
  static constexpr adfold::real epsilon() noexcept { return plain::epsilon(); }
  static constexpr adfold::real round_error() noexcept { return plain::round_error(); }
  static constexpr adfold::real infinity() noexcept { return plain::infinity(); }
  static constexpr adfold::real quiet_NaN() noexcept { return plain::quiet_NaN(); }
  static constexpr adfold::real signaling_NaN() noexcept { return plain::signaling_NaN(); }
  static constexpr adfold::real denorm_min() noexcept { return plain::denorm_min(); }
};

#endif
