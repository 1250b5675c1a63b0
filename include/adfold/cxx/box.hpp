// The points of a loop. Include <adfold/adfold.hpp>.
#ifndef ADFOLD_CXX_BOX_HPP
#define ADFOLD_CXX_BOX_HPP

#include <adfold/cxx/index.hpp>

namespace adfold {

namespace detail {

// An index, or anything that converts to an integer.
struct bound {
  template <class T, std::enable_if_t<std::is_convertible_v<const T &, index> ||
                                          std::is_convertible_v<const T &, int64_t>,
                                      int> = 0>
  bound(const T &given) noexcept {
    if constexpr (std::is_convertible_v<const T &, index>)
      at = given;
    else
      at = static_cast<int64_t>(given);
  }
  index at;
};

}  // namespace detail

// The points from `begin` up to `end`: box(0, n), or box({0, 0}, {rows, columns}). Inside a traced
// body the bounds may be indices.
template <int Rank>
class box {
  static_assert(Rank >= 1 && Rank <= AD_MAX_RANK, "a box has 1 to 6 dimensions");

 public:
  box(detail::bound begin, detail::bound end) noexcept : points_{1, {begin.at}, {end.at}} {
    static_assert(Rank == 1, "give a begin and an end for each dimension");
  }
  template <class Begin = detail::bound, class End = detail::bound>
  box(const Begin (&begin)[Rank], const End (&end)[Rank]) noexcept {
    set(begin, end);
  }
  box(const detail::bound (&begin)[Rank], const detail::bound (&end)[Rank]) noexcept {
    set(begin, end);
  }

  operator const ad_points &() const noexcept { return points_; }
  operator ad_box() const {
    ad_box numbers{Rank, {}, {}, 0};
    for (int d = 0; d < Rank; d++) {
      numbers.begin[d] = index(points_.begin[d]).number();
      numbers.end[d] = index(points_.end[d]).number();
    }
    return numbers;
  }

 private:
  template <class Begin, class End>
  void set(const Begin *begin, const End *end) noexcept {
    for (int d = 0; d < Rank; d++) {
      points_.begin[d] = detail::bound(begin[d]).at;
      points_.end[d] = detail::bound(end[d]).at;
    }
  }

  ad_points points_{Rank, {}, {}};
};

// Two numbers give a box of one dimension.
box(detail::bound, detail::bound)->box<1>;

}  // namespace adfold

#endif
