// Views: arrays whose elements are ordinary references, in traced loops and outside them. Include
// <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_VIEW_HPP
#define ADFOLD_CXX_VIEW_HPP

#include <adfold/cxx/index.hpp>
#include <memory>
#include <utility>

namespace adfold {

// In a subview, `all` is the whole of a dimension.
struct all_type {};
inline constexpr all_type all{};

namespace detail {

// What all the copies and subviews of a view share, so that a time_loop can rebind them at once.
struct shared_array {
  explicit shared_array(ad_array given) noexcept : array(given) {}
  shared_array(const shared_array &) = delete;
  shared_array &operator=(const shared_array &) = delete;
  ~shared_array() {
    if (is_owned) ad_array_release(array);
  }

  ad_array array;
  bool is_owned = false;
};

// Tells when one variable, whatever is copied to it or from it, has been destroyed.
class lifetime {
 public:
  lifetime() = default;
  lifetime(const lifetime & /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it changes nothing
  lifetime &operator=(const lifetime & /*other*/) noexcept { return *this; }

  std::weak_ptr<const void> watch() const {
    if (!token_) token_ = std::make_shared<char>();
    return token_;
  }

 private:
  mutable std::shared_ptr<const void> token_;
};

// A part of an array.
struct window {
  std::shared_ptr<shared_array> shared;
  lifetime life;
  int rank = 0, array_rank = 0;
  bool is_whole = true;
  unsigned char dimension[AD_MAX_RANK] = {0, 1, 2, 3, 4, 5};  // the array's, for each of its own
  index origin[AD_MAX_RANK], extents[AD_MAX_RANK];

  window() = default;
  explicit window(ad_array whole) : shared(std::make_shared<shared_array>(whole)) {
    const ad_shape shape = ad_array_shape(whole);
    rank = array_rank = shape.rank < 0 ? 0 : shape.rank;
    for (int d = 0; d < rank; d++) extents[d] = shape.extents[d];
  }

  ad_array array() const noexcept { return shared ? shared->array : ad_array{}; }

  // Calls ad_element_n or ad_map_element_n, which refuse the wrong number of indices.
  template <class Element>
  Element *find(Element *(*element)(ad_array, int, const ad_index *), int count,
                const ad_index *indices) const noexcept {
    if (is_whole) return element(array(), count, indices);
    ad_index place[AD_MAX_RANK];
    for (int d = 0; d < array_rank; d++) place[d] = origin[d];
    for (int d = 0; d < count && d < rank; d++)
      place[dimension[d]] = origin[dimension[d]] + index(indices[d]);
    return element(array(), count == rank ? array_rank : -1, place);
  }

  // Each of these takes dimension `d` of `whole` into this window.
  void take(const window &whole, int d, all_type /*all*/) noexcept {
    dimension[rank] = whole.dimension[d];
    extents[rank++] = whole.extents[d];
  }
  void take(const window &whole, int d, index i) noexcept { origin[whole.dimension[d]] += i; }
  template <class Range, class = decltype(Range::first), class = decltype(Range::second)>
  void take(const window &whole, int d, const Range &range) noexcept {
    take(whole, d, all);
    take(whole, d, index(range.first));
    extents[rank - 1] = index(range.second) - index(range.first);
  }
};

}  // namespace detail

// A handle to an array, or to a part of one. A copy shares the elements. view<real> is for an array
// of numbers, and a view of an integer type or of index is for an index map, whose elements are
// indices. With const, they can only be read.
template <class T>
class view {
  using plain = std::remove_const_t<T>;
  static constexpr bool is_map = std::is_integral_v<plain> || std::is_same_v<plain, index>;
  static_assert(is_map || std::is_same_v<plain, real>, "a view holds adfold::real or integers");
  using element = std::conditional_t<is_map, index, real>;

 public:
  using value_type = T;
  using reference = std::conditional_t<std::is_const_v<T>, const element &, element &>;

  view() = default;

  // A view of an array, which stays the caller's to release.
  explicit view(ad_array array) : window_(array) {}

  // A new array of zeros with 1 to 6 extents, which is released with the last view of it.
  template <class... Extents>
  view(ad_tape *tape, index first, const Extents &...rest)
      : view(adopt(filled(tape, 0, first, rest...))) {}

  // The same for numbers that are all written before they are read. They start as NaN.
  template <class... Extents>
  static view unset(ad_tape *tape, index first, const Extents &...rest) {
    static_assert(!is_map, "an index map has no NaN");
    return adopt(filled(tape, std::numeric_limits<double>::quiet_NaN(), first, rest...));
  }

  // A view of an array that is released with the last view of it.
  static view adopt(ad_array array) {
    view adopted(array);
    adopted.window_.shared->is_owned = true;
    return adopted;
  }

  template <class Other, std::enable_if_t<std::is_same_v<const Other, T>, int> = 0>
  view(const view<Other> &other) noexcept : window_(other.window_) {}

  // An element, as ad_element gives it, by one index or integer for each dimension.
  template <class... Indices>
  reference operator()(const Indices &...indices) const noexcept {
    static_assert(sizeof...(indices) <= AD_MAX_RANK, "a view has at most 6 dimensions");
    const ad_index list[] = {index(indices)..., index()};
    if constexpr (is_map)
      return *static_cast<index *>(window_.find(ad_map_element_n, sizeof...(indices), list));
    else
      return *static_cast<real *>(window_.find(ad_element_n, sizeof...(indices), list));
  }
  reference operator[](index i) const noexcept { return (*this)(i); }

  // A part. Each argument is an index, which drops its dimension, `all`, or a std::pair of the
  // begin and the end. Dimensions past the arguments stay whole, so u.subview(c) is a row.
  template <class... Parts>
  view subview(const Parts &...parts) const noexcept {
    static_assert(sizeof...(parts) <= AD_MAX_RANK, "a view has at most 6 dimensions");
    view part = *this;
    part.window_.is_whole = false;
    part.window_.rank = 0;
    int d = 0;
    (part.window_.take(window_, d++, parts), ...);
    if (d > rank()) part.window_.array_rank = -1;
    while (d < rank()) part.window_.take(window_, d++, all);
    return part;
  }

  int rank() const noexcept { return window_.rank; }
  int64_t extent(int d) const { return d >= 0 && d < rank() ? window_.extents[d].number() : 1; }
  int64_t size() const {
    int64_t product = array().id != 0;
    for (int d = 0; d < rank(); d++) product *= extent(d);
    return product;
  }

  // The whole array, of which a subview is a part, and the error that it carries.
  ad_array array() const noexcept { return window_.array(); }
  ad_status status() const noexcept { return ad_array_status(array()); }

  // All the elements of a whole view of numbers, as ad_elements gives them. Null for a subview.
  std::remove_reference_t<reference> *data() const noexcept {
    static_assert(!is_map, "an index map's elements are reached one by one");
    return window_.is_whole ? static_cast<real *>(ad_elements(array())) : nullptr;
  }

 private:
  template <class>
  friend class view;
  friend detail::window &window_of(const view &given) noexcept {
    return const_cast<detail::window &>(given.window_);
  }

  template <class... Extents>
  static ad_array filled(ad_tape *tape, double number, const Extents &...extents) {
    static_assert(sizeof...(extents) <= AD_MAX_RANK, "a view has at most 6 dimensions");
    ad_shape shape{sizeof...(extents), AD_MEMORY_HOST, {index(extents).number()...}, {}};
    if constexpr (is_map) {
      const std::conditional_t<sizeof(plain) <= sizeof(int32_t), int32_t, int64_t> zero = 0;
      shape.strides[0] = AD_DETAIL_REPEATED;
      if constexpr (sizeof zero == sizeof(int32_t))
        return ad_array_int32(tape, shape, &zero);
      else
        return ad_array_int64(tape, shape, &zero);
    } else {
      return ad_array_filled(tape, shape, number);
    }
  }

  detail::window window_;
};

}  // namespace adfold

#endif
