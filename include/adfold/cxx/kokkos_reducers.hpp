// Kokkos's reducers of extremes, for adfold::real. Their own joins compare with < and >, and so
// would drop the NaN of a thread whose cell blew up. Include <adfold/kokkos.hpp>.
#ifndef ADFOLD_CXX_KOKKOS_REDUCERS_HPP
#define ADFOLD_CXX_KOKKOS_REDUCERS_HPP

#include <adfold/cxx/kokkos_scalar.hpp>

namespace adfold::detail {

enum class extreme { least = -1, greatest = 1 };
enum class tie { to_first, to_last };

// A NaN beats every number. Places settle a tie, so that the order of the joins does not.
template <class Index>
void join_located(extreme wanted, tie rule, real &best, Index &place, real other,
                  const Index &other_place) {
  const double sign = static_cast<int>(wanted), x = sign * value(best), y = sign * value(other);
  bool wins = std::isgreater(y, x) || (std::isnan(y) && !std::isnan(x));
  if constexpr (std::is_arithmetic_v<Index>)
    if (x == y || (std::isnan(x) && std::isnan(y)))
      wins = rule == tie::to_first ? other_place < place : other_place > place;
  if (wins) best = other, place = other_place;
}

inline void join_max(real &best, real other) { best = max(best, other); }
inline void join_min(real &best, real other) { best = min(best, other); }

template <class Span>
void join_span(Span &best, const Span &other) {
  join_min(best.min_val, other.min_val);
  join_max(best.max_val, other.max_val);
}

template <extreme Wanted, class Located>
void join_one_place(Located &best, const Located &other) {
  join_located(Wanted, tie::to_first, best.val, best.loc, other.val, other.loc);
}

template <tie OfGreatest, class Span>
void join_two_places(Span &best, const Span &other) {
  join_located(extreme::least, tie::to_first, best.min_val, best.min_loc, other.min_val,
               other.min_loc);
  join_located(extreme::greatest, OfGreatest, best.max_val, best.max_loc, other.max_val,
               other.max_loc);
}

}  // namespace adfold::detail

namespace Kokkos {

// A reducer ignores the qualifiers of its scalar, so that of a volatile real is Kokkos's own, and
// serves for all but the join. Kokkos 3 joins through volatile references.
#define AD_DETAIL_REDUCER(name, joiner, ...)                                          \
  struct name<adfold::real, __VA_ARGS__> : name<volatile adfold::real, __VA_ARGS__> { \
    using own = name<volatile adfold::real, __VA_ARGS__>;                             \
    using own::own;                                                                   \
    using reducer = name;                                                             \
    using typename own::value_type;                                                   \
    void init(value_type &x) const { own::init(x); }                                  \
    void join(value_type &x, const value_type &y) const {                             \
      using namespace adfold::detail;                                                 \
      joiner(x, y);                                                                   \
    }                                                                                 \
    void join(volatile value_type &x, const volatile value_type &y) const {           \
      join(const_cast<value_type &>(x), const_cast<const value_type &>(y));           \
    }                                                                                 \
  };
#define AD_DETAIL_PLAIN(name, joiner) \
  template <class Space>              \
  AD_DETAIL_REDUCER(name, joiner, Space)
#define AD_DETAIL_LOCATED(name, joiner) \
  template <class Index, class Space>   \
  AD_DETAIL_REDUCER(name, joiner, Index, Space)

AD_DETAIL_PLAIN(Max, join_max)
AD_DETAIL_PLAIN(Min, join_min)
AD_DETAIL_PLAIN(MinMax, join_span)
AD_DETAIL_LOCATED(MaxLoc, join_one_place<extreme::greatest>)
AD_DETAIL_LOCATED(MinLoc, join_one_place<extreme::least>)
AD_DETAIL_LOCATED(MinMaxLoc, join_two_places<tie::to_first>)
#if KOKKOS_VERSION >= 30600
AD_DETAIL_LOCATED(MaxFirstLoc, join_one_place<extreme::greatest>)
AD_DETAIL_LOCATED(MinFirstLoc, join_one_place<extreme::least>)
AD_DETAIL_LOCATED(MinMaxFirstLastLoc, join_two_places<tie::to_last>)
#endif

#undef AD_DETAIL_LOCATED
#undef AD_DETAIL_PLAIN
#undef AD_DETAIL_REDUCER

}  // namespace Kokkos

#endif
