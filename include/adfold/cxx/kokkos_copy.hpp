// Kokkos::deep_copy from a View of reals to one of numbers. Include <adfold/kokkos.hpp>.
//
// Kokkos's own casts each element, which a real refuses. These overloads are more specialised, and
// have Kokkos copy from a strided View of the numbers inside the reals.
#ifndef ADFOLD_CXX_KOKKOS_COPY_HPP
#define ADFOLD_CXX_KOKKOS_COPY_HPP

#include <Kokkos_Core.hpp>
#include <adfold/cxx/real.hpp>
#include <cstddef>

namespace adfold::detail {

template <class To, class From>
using if_copy_of_numbers =
    std::enable_if_t<std::is_floating_point_v<typename To::value_type> &&
                     std::is_same_v<typename From::non_const_value_type, real>>;

template <int Rank>
struct numbers_of_rank {
  using type = typename numbers_of_rank<Rank - 1>::type *;
};

template <>
struct numbers_of_rank<0> {
  using type = const double;
};

template <class View>
auto numbers_in(const View &reals) {
  static_assert(offsetof(ad_real, value) == 0 && sizeof(real) % sizeof(double) == 0);
  constexpr int rank = View::rank;
  Kokkos::LayoutStride layout;
  for (int d = 0; d < rank; d++) {
    layout.dimension[d] = reals.extent(d);
    layout.stride[d] = reals.stride(d) * (sizeof(real) / sizeof(double));
  }
  using numbers = Kokkos::View<typename numbers_of_rank<rank>::type, Kokkos::LayoutStride,
                               typename View::device_type, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  return numbers(reinterpret_cast<const double *>(reals.data()), layout);
}

}  // namespace adfold::detail

namespace Kokkos {

// `source` is a pattern for the View's data type, and the rest declares its parameters.
#define AD_DETAIL_DEEP_COPY(source, ...)                                                        \
  template <class To, class... ToTraits, __VA_ARGS__>                                           \
  void deep_copy(                                                                               \
      const View<To, ToTraits...> &to, const View<source, Traits...> &from,                     \
      adfold::detail::if_copy_of_numbers<View<To, ToTraits...>, View<source, Traits...>> * =    \
          nullptr) {                                                                            \
    deep_copy(to, adfold::detail::numbers_in(from));                                            \
  }                                                                                             \
  template <class Space, class To, class... ToTraits, __VA_ARGS__>                              \
  void deep_copy(                                                                               \
      const Space &space, const View<To, ToTraits...> &to, const View<source, Traits...> &from, \
      adfold::detail::if_copy_of_numbers<View<To, ToTraits...>, View<source, Traits...>> * =    \
          nullptr) {                                                                            \
    deep_copy(space, to, adfold::detail::numbers_in(from));                                     \
  }
AD_DETAIL_DEEP_COPY(From *, class From, class... Traits)
AD_DETAIL_DEEP_COPY(From[Extent], class From, size_t Extent, class... Traits)
#undef AD_DETAIL_DEEP_COPY

}  // namespace Kokkos

#endif
