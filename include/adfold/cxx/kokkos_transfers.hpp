// From a Kokkos::View to an adfold::view and back, and Kokkos's deep_copy and subview for an
// adfold::view. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_TRANSFERS_HPP
#define ADFOLD_CXX_KOKKOS_TRANSFERS_HPP

#include <adfold/detail/handles.h>

#include <adfold/cxx/kokkos_loops.hpp>
#include <adfold/cxx/kokkos_views.hpp>
#include <adfold/cxx/view.hpp>

namespace adfold {

namespace detail {

template <class T, int Rank>
struct with_rank {
  using type = typename with_rank<T, Rank - 1>::type *;
};
template <class T>
struct with_rank<T, 0> {
  using type = T;
};

// A dense, row-major View of T, with the extents and in the memory of another.
template <class T, class View, int Rank = View::rank>
auto dense_like(const View &view) {
  Kokkos::LayoutRight layout;
  for (int d = 0; d < Rank; d++) layout.dimension[d] = view.extent(d);
  return Kokkos::View<typename with_rank<T, Rank>::type, Kokkos::LayoutRight,
                      typename View::device_type>("adfold", layout);
}

inline bool have_same_extents(const view<real> &to, const view<const real> &from) {
  bool are_same = to.rank() == from.rank();
  for (int d = 0; d < to.rank(); d++) are_same &= to.extent(d) == from.extent(d);
  return are_same;
}

inline ad_status refuse_copy(ad_array array) noexcept {
  return ad_detail_break_v2(ad_detail_tape_of_v2(array), AD_ERROR_SHAPE,
                            "deep_copy: the two views differ in their rank or extents");
}

// A traced loop over a view of any rank, which sets each element to value(point).
template <class Value>
ad_status assign(const view<real> &to, site where, const Value &value) {
  ad_tape *tape = ad_detail_tape_of_v2(to.array());
  if (!tape) return to.status();
  const window &part = window_of(to);
  ad_points points{std::max(part.rank, 1), {}, {index(1)}};
  std::copy_n(part.extents, part.rank, points.end);
  return for_each({tape, where.file, where.line}, points, [&](const ad_index *point) {
    const real element = value(point);
    *part.find(ad_element_n, part.rank, point) = element;
  });
}

}  // namespace detail

// A View of double as a view<real>, which is a constant, or one of integers as a view of those. The
// numbers are lent as by `borrow`, and the integers are copied. A write changes only the result.
template <class View>
auto view_of(ad_tape *tape, const View &values) {
  using element = typename View::non_const_value_type;
  static_assert(std::is_same_v<element, double> || std::is_integral_v<element>,
                "the View must hold double or integers");
  using map = view<std::conditional_t<std::is_integral_v<element>, element, int>>;
  Kokkos::fence();
  if constexpr (std::is_same_v<element, double>) {
    return view<real>::adopt(borrow(tape, values));
  } else if constexpr (std::is_same_v<element, int32_t>) {
    return map::adopt(ad_array_int32(tape, shape_of(values), values.data()));
  } else {
    const auto wide = detail::dense_like<int64_t>(values);
    Kokkos::deep_copy(wide, values);
    return map::adopt(ad_array_int64(tape, shape_of(wide), wide.data()));
  }
}

// An input, for which each sweep overwrites `gradient`, as for `borrow`.
template <class View, class Gradient>
view<real> view_of(ad_tape *tape, const View &values, const Gradient &gradient) {
  return view<real>::adopt(borrow(tape, values, gradient));
}

}  // namespace adfold

namespace Kokkos {

// The part of a view that its member `subview` gives. Kokkos::ALL and Kokkos::pair serve here.
template <class T, class... Parts>
adfold::view<T> subview(const adfold::view<T> &whole, const Parts &...parts) {
  [[maybe_unused]] const auto own = [](const auto &part) {
    if constexpr (std::is_same_v<std::decay_t<decltype(part)>, std::decay_t<decltype(ALL)>>)
      return adfold::all;
    else
      return part;
  };
  return whole.subview(own(parts)...);
}

// Copies to a view of reals, with the derivatives. Extents that differ fail the tape.
inline ad_status deep_copy(const adfold::view<adfold::real> &to,
                           const adfold::view<const adfold::real> &from,
                           adfold::detail::site where = {}) {
  using namespace adfold::detail;
  if (from.status() == AD_OK && to.status() == AD_OK && !have_same_extents(to, from))
    return refuse_copy(to.array());
  const window &source = window_of(from);
  if ((window_of(to).is_whole && source.is_whole) || from.status() != AD_OK)
    return ad_detail_take_over_v2(to.array(), ad_array_copy(from.array()));
  return assign(to, where, [&](const ad_index *point) {
    return *source.find(ad_element_n, source.rank, point);
  });
}

// Sets every element.
inline ad_status deep_copy(const adfold::view<adfold::real> &to, adfold::real value,
                           adfold::detail::site where = {}) {
  return adfold::detail::assign(to, where, [&](const ad_index * /*point*/) { return value; });
}

// Copies a View of double in, as constants.
template <class Data, class... Traits>
ad_status deep_copy(const adfold::view<adfold::real> &to, const View<Data, Traits...> &from,
                    adfold::detail::site where = {}) {
  ad_tape *tape = ad_detail_tape_of_v2(to.array());
  if (!tape) return to.status();
  fence();
  const ad_array copy = ad_array_constant(tape, adfold::shape_of(from), from.data());
  fence();
  return deep_copy(to, adfold::view<adfold::real>::adopt(copy), where);
}

// Copies the numbers out, to a View of double in any layout. After a failure they are NaN.
template <class Data, class... Traits>
ad_status deep_copy(const View<Data, Traits...> &to, const adfold::view<const adfold::real> &from,
                    adfold::detail::site where = {}) {
  using namespace adfold::detail;
  using numbers = adfold::view<adfold::real>;
  const auto dense = dense_like<double>(to);
  ad_shape shape = adfold::shape_of(dense);
  ad_status status = from.status();
  if (status == AD_OK && from.rank() != shape.rank) status = refuse_copy(from.array());
  for (int d = 0; d < shape.rank && status == AD_OK; d++)
    if (from.extent(d) != shape.extents[d]) status = refuse_copy(from.array());

  adfold::view<const adfold::real> whole = from;
  if (status == AD_OK && !window_of(from).is_whole) {
    shape.memory = AD_MEMORY_HOST;
    std::fill_n(shape.strides, AD_MAX_RANK, 0);
    const numbers part =
        numbers::adopt(ad_array_filled(ad_detail_tape_of_v2(from.array()), shape, 0));
    status = deep_copy(part, from, where);
    whole = part;
  }
  fence();
  if (status == AD_OK) status = ad_array_values(whole.array(), dense.data());
  fence();
  if (status != AD_OK) deep_copy(dense, std::numeric_limits<double>::quiet_NaN());
  deep_copy(to, dense);
  return status;
}

}  // namespace Kokkos

#endif
