// The integer adfold::index and its operators. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_INDEX_HPP
#define ADFOLD_CXX_INDEX_HPP

#include <adfold/traced.h>

#include <adfold/cxx/math.hpp>

namespace adfold {

namespace detail {

template <class T>
constexpr bool is_index = std::is_base_of_v<index, T>;

template <class T>
constexpr bool is_integer = std::is_integral_v<T> ||
                            (std::is_enum_v<T> && std::is_convertible_v<T, int>);

// Two of these in braces convert to an index and to nothing else, not even to `auto`.
struct probe {};

}  // namespace detail

// An ad_index with the operators of an integer: a plain number, the index of a traced loop, or a
// kernel's range. It converts to a real, and mixed with a floating-point number it gives a real.
class index : public ad_index {
 public:
  constexpr index() noexcept : ad_index{0, 0} {}
  template <class Integer, std::enable_if_t<detail::is_integer<Integer>, int> = 0>
  constexpr index(Integer number) noexcept : ad_index{static_cast<int64_t>(number), 0} {}
  constexpr index(const ad_index &i) noexcept : ad_index(i) {}
  index(detail::probe, detail::probe);

  // A number, cut towards zero as a cast to an integer does.
  explicit index(real x) noexcept : ad_index(ad_index_trunc(x)) {}

  // The number, as ad_index_number gives it.
  AD_DETAIL_FORCED int64_t number() const {
    if (AD_DETAIL_LIKELY(id == 0)) return offset;
    const int64_t found = ad_index_number(*this);
    detail::leave_if_abandoned();
    return found;
  }

  // A cast to an integer takes the number. One to bool, as in `if (i)`, is the comparison i != 0.
  template <class Integer,
            std::enable_if_t<std::is_integral_v<Integer> || std::is_enum_v<Integer>, int> = 0>
  AD_DETAIL_FORCED explicit operator Integer() const volatile {
    return static_cast<Integer>(const_cast<const index *>(this)->number());
  }
  AD_DETAIL_FORCED explicit operator bool() const noexcept {
    return id == 0 ? offset != 0 : ad_detail_branch(ad_index_value(*this), nullptr, 0);
  }

  // A variable or an element converts with no cast, as in `switch (flag(i))`. The result of
  // arithmetic does not, since `i > 0 ? i - 1 : 0` would then have no one type.
  AD_DETAIL_FORCED operator int64_t() const volatile & {
    return const_cast<const index *>(this)->number();
  }

  // The index as a real, which forks no path.
  real as_real() const noexcept {
    return id == 0 ? real(static_cast<double>(offset)) : real(ad_index_value(*this));
  }

  ad_status status() const noexcept { return ad_index_status(*this); }
};

static_assert(std::is_trivially_copyable_v<index> && sizeof(index) == sizeof(ad_index));

namespace detail {

// A remainder or a masked field has few values, so it converts with no cast: `switch (flags & 7)`.
class small_index : public index {
 public:
  small_index(index i) noexcept : index(i) {}
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it adds the rvalues
  AD_DETAIL_FORCED operator int64_t() const volatile {
    return const_cast<const small_index *>(this)->number();
  }
};

template <class A, class B, class Result>
using if_indices = std::enable_if_t<
    (is_index<A> && (is_index<B> || is_integer<B>)) || (is_integer<A> && is_index<B>), Result>;

template <class A, class B, class Result>
using if_index_and_number = std::enable_if_t<(is_index<A> && std::is_floating_point_v<B>) ||
                                                 (std::is_floating_point_v<A> && is_index<B>),
                                             Result>;

template <class T>
AD_DETAIL_FORCED real real_of(const T &x) noexcept {
  if constexpr (is_index<T>)
    return x.as_real();
  else
    return static_cast<double>(x);
}

}  // namespace detail

// Arithmetic, on any mix of indices and integers, with C's rules. A zero divisor gives an error.
#define AD_DETAIL_INTEGER(symbol, name, result, is_defined)                                 \
  template <class A, class B>                                                               \
  detail::if_indices<A, B, result> operator symbol(const A &a, const B &b) noexcept {       \
    const index i = a, j = b;                                                               \
    if (AD_DETAIL_LIKELY((i.id | j.id) == 0 && (is_defined)))                               \
      return index(i.offset symbol j.offset);                                               \
    return index(ad_index_##name(i, j));                                                    \
  }                                                                                         \
  template <class B>                                                                        \
  detail::if_indices<index, B, index &> operator symbol##=(index &i, const B &j) noexcept { \
    return i = i symbol j;                                                                  \
  }
AD_DETAIL_INTEGER(+, add, index, true)
AD_DETAIL_INTEGER(-, sub, index, true)
AD_DETAIL_INTEGER(*, mul, index, true)
AD_DETAIL_INTEGER(/, quotient, index, j.offset > 0)
AD_DETAIL_INTEGER(%, remainder, detail::small_index, j.offset > 0)
AD_DETAIL_INTEGER(&, and, detail::small_index, true)
AD_DETAIL_INTEGER(|, or, index, true)
AD_DETAIL_INTEGER(^, xor, index, true)
AD_DETAIL_INTEGER(<<, shift_left, index, false)
AD_DETAIL_INTEGER(>>, shift_right, index, j.offset >= 0 && j.offset < 64)
#undef AD_DETAIL_INTEGER

// Signs, the complement, and steps of 1.
inline index operator+(index i) noexcept { return i; }
inline index operator-(index i) noexcept { return 0 - i; }
inline index operator~(index i) noexcept { return -1 - i; }
inline index &operator++(index &i) noexcept { return i += 1; }
inline index &operator--(index &i) noexcept { return i -= 1; }
inline index operator++(index &i, int) noexcept { return (i += 1) - 1; }
inline index operator--(index &i, int) noexcept { return (i -= 1) + 1; }

// With a floating-point number, an index is a real.
#define AD_DETAIL_MIXED(symbol, result)                                       \
  template <class A, class B>                                                 \
  AD_DETAIL_FORCED detail::if_index_and_number<A, B, result> operator symbol( \
      const A &a, const B &b) noexcept {                                      \
    return detail::real_of(a) symbol detail::real_of(b);                      \
  }
AD_DETAIL_MIXED(+, real)
AD_DETAIL_MIXED(-, real)
AD_DETAIL_MIXED(*, real)
AD_DETAIL_MIXED(/, real)

// Comparisons. In a traced body they fork, unless the indices' bounds or the path decide them.
#define AD_DETAIL_ORDER(symbol, name)                                                    \
  AD_DETAIL_MIXED(symbol, bool)                                                          \
  template <class A, class B>                                                            \
  AD_DETAIL_FORCED detail::if_indices<A, B, bool> operator symbol(const A &a,            \
                                                                  const B &b) noexcept { \
    const index i = a, j = b;                                                            \
    if (AD_DETAIL_LIKELY((i.id | j.id) == 0)) return i.offset symbol j.offset;           \
    return ad_detail_compare_indices_v2(AD_DETAIL_OP_##name, i, j);                      \
  }
AD_DETAIL_ORDER(==, equal)
AD_DETAIL_ORDER(!=, not_equal)
AD_DETAIL_ORDER(<, less)
AD_DETAIL_ORDER(<=, less_equal)
AD_DETAIL_ORDER(>, greater)
AD_DETAIL_ORDER(>=, greater_equal)
#undef AD_DETAIL_ORDER
#undef AD_DETAIL_MIXED

// The lesser and the greater of two, the magnitude, and the remainder in [0, period). None forks.
template <class A, class B>
detail::if_indices<A, B, index>(min)(A i, B j) noexcept {
  return ad_index_min(index(i), index(j));
}
template <class A, class B>
detail::if_indices<A, B, index>(max)(A i, B j) noexcept {
  return ad_index_max(index(i), index(j));
}
template <class Index, std::enable_if_t<detail::is_index<Index>, int> = 0>
index abs(const Index &i) noexcept {
  return ad_index_max(i, -i);
}
inline index wrap(index i, int64_t period) noexcept { return ad_wrap(i, period); }

// These take an index as a real, as <cmath>'s take an integer.
#define AD_DETAIL_OF_INDEX(name)                                             \
  template <class Index, std::enable_if_t<detail::is_index<Index>, int> = 0> \
  real name(const Index &i) noexcept {                                       \
    return name(i.as_real());                                                \
  }
AD_DETAIL_STANDARD_FLOATING(AD_DETAIL_OF_INDEX)
#undef AD_DETAIL_OF_INDEX

// Writes the number.
template <class Char, class Traits, class Index, std::enable_if_t<detail::is_index<Index>, int> = 0>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream,
                                             const Index &i) {
  return stream << i.number();
}

}  // namespace adfold

#endif
